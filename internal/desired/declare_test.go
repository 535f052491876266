package desired_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

const cartCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: carts.shop.io},
  spec: {group: shop.io, scope: Cluster, names: {kind: Cart}, versions: [{name: v1, served: true}]}}`

func object(apiVersion, kind, name, annotations string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, annotations: {%s}}}", apiVersion, kind, name, annotations)
}

// after is the annotation that has an object wait for a ConfigMap.
func after(name string) string {
	return "config.kubernetes.io/depends-on: /namespaces/default/ConfigMap/" + name
}

func declare(t *testing.T, manifests ...string) (*desired.Declaration, error) {
	return memstate.Declarer.Declare(t.Context(), config.Defaults("app"), memstate.Rendered(t, manifests...))
}

func TestScopeComesFromThePathsOwnCRDAndIsOtherwiseAGuess(t *testing.T) {
	cart := object("shop.io/v1", "Cart", "one", "")
	d, err := declare(t, cart, cartCRD)
	require.NoError(t, err)
	assert.NotNil(t, d.Find(resource.ID{Group: "shop.io", Kind: "Cart", Name: "one"}))
	assert.False(t, d.Unresolved)

	d, err = declare(t, cart)
	require.NoError(t, err)
	assert.ErrorIs(t, d.Find(resource.ID{Group: "shop.io", Kind: "Cart", Namespace: "default", Name: "one"}).UnknownKind,
		kube.ErrUnknownKind)
	assert.True(t, d.Unresolved)
}

func TestDiscoveryOutageGivesNoDeclaration(t *testing.T) {
	outage := errors.New("no answer")
	declarer := desired.Declarer{Resolve: func(context.Context, schema.GroupVersionKind) (kube.Kind, error) { return kube.Kind{}, outage }}
	d, err := declarer.Declare(t.Context(), config.Defaults("app"), memstate.Rendered(t, memstate.ConfigMap("a", "a")))
	assert.ErrorIs(t, err, outage)
	assert.Nil(t, d)
}

func TestFaultsOfADeclarationNameTheFile(t *testing.T) {
	configMap := func(name, annotations string) string { return object("v1", "ConfigMap", name, annotations) }
	for want, manifests := range map[string][]string{
		"a.yaml: ConfigMap default/a: a.yaml declares it too":        {configMap("a", ""), configMap("a", "x: other")},
		"a.yaml: ConfigMap default/a depends on ConfigMap default/b": {configMap("a", after("b"))},
		"a.yaml: depends-on forms a cycle":                           {configMap("a", after("b")), configMap("b", after("a"))},
		"write GROUP/namespaces/NAMESPACE/KIND/NAME":                 {configMap("a", "config.kubernetes.io/depends-on: b")},
		"a.yaml: ConfigMap default/a: labels is not a map": {
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: [x]}}",
		},
	} {
		_, err := declare(t, manifests...)
		assert.ErrorContains(t, err, want)
	}
}

func TestBatchesKeepEveryOrderWhateverTheOrderOfTheFiles(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		manifests := []string{
			object("v1", "Namespace", "default", ""), cartCRD, object("v1", "Secret", "login", ""),
			object("apps/v1", "Deployment", "web", ""),
			object("shop.io/v1", "Cart", "one", ""), object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration",
				"check", ""),
			object("v1", "ConfigMap", "c0", ""),
		}
		dependencies := map[string]string{}
		for i := range random.IntN(8) {
			name := fmt.Sprint("c", i+1)
			dependencies[name] = fmt.Sprint("c", random.IntN(i+1))
			manifests = append(manifests, object("v1", "ConfigMap", name, after(dependencies[name])))
		}
		random.Shuffle(len(manifests), func(i, j int) { manifests[i], manifests[j] = manifests[j], manifests[i] })
		d, err := declare(t, manifests...)
		require.NoError(t, err)

		batchOf := writeInBatches(d, nil)
		require.Len(t, batchOf, len(manifests), "seed %d", seed)
		maps.Copy(dependencies, map[string]string{"c0": "default", "login": "carts.shop.io", "web": "login", "one": "web", "check": "one"})
		for later, earlier := range dependencies {
			assert.Less(t, batchOf[earlier], batchOf[later], "seed %d: %s before %s", seed, earlier, later)
		}
	}
}

func TestUnhealthyDependencyKeepsBackOnlyItsDependants(t *testing.T) {
	d, err := declare(t, object("v1", "ConfigMap", "a", ""), object("v1", "ConfigMap", "b", after("a")),
		object("v1", "ConfigMap", "c", after("b")), object("apps/v1", "Deployment", "web", ""))
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"a": 1, "web": 2}, writeInBatches(d, health.Unhealthy{memstate.ID("a"): {}}))
}

// writeInBatches returns, by name, the number of the batch of each object that gets its turn.
func writeInBatches(d *desired.Declaration, unhealthy health.Unhealthy) map[string]int {
	queue, unwritten, batchOf := slices.Collect(maps.Values(d.Objects)), map[resource.ID]bool{}, map[string]int{}
	for id := range d.Objects {
		unwritten[id] = true
	}
	for number := 1; ; number++ {
		batch := desired.NextBatch(queue, unwritten, unhealthy)
		if len(batch) == 0 {
			return batchOf
		}
		for _, m := range batch {
			batchOf[m.ID.Name], unwritten[m.ID] = number, false
		}
		queue = slices.DeleteFunc(queue, func(m *desired.Manifest) bool { return !unwritten[m.ID] })
	}
}

func TestHooksRunByWeightAndNameAndAreNoObjectsOfThePath(t *testing.T) {
	hook := func(name, events, weight string) string {
		return object("batch/v1", "Job", name, fmt.Sprintf("helm.sh/hook: %q, helm.sh/hook-weight: %q", events, weight))
	}
	release := func(value string) *desired.Release {
		chart := memstate.Rendered(t, memstate.ConfigMap("web", value), hook("c", "pre-install", "0"), hook("a", "pre-install", "10"),
			hook("b", "pre-install,post-upgrade", "0"), hook("d", "pre-install", "-1"), hook("e", "pre-delete", "0"),
			hook("f", "test", "0"))
		chart.Details.Charted, chart.Details.Releases = true, slices.Repeat([]string{"shop"}, len(chart.Objects))
		d, err := memstate.Declarer.Declare(t.Context(), config.Defaults("app"), chart)
		require.NoError(t, err)
		assert.Equal(t, []resource.ID{memstate.ID("web")}, slices.Collect(maps.Keys(d.Objects)))
		require.Len(t, d.Releases, 1)
		return d.Releases[0]
	}
	for event, want := range map[string]string{"pre-install": "dbca", "post-upgrade": "b", "pre-upgrade": "", "pre-delete": ""} {
		var names string
		for _, h := range release("a").HooksFor(event) {
			names += h.ID.Name
		}
		assert.Equal(t, want, names, event)
	}
	assert.Equal(t, release("a").Change, release("a").Change)
	assert.NotEqual(t, release("a").Change, release("b").Change)
}

func TestGeneratedConfigMapIsKnownUnderItsNewName(t *testing.T) {
	d, err := declare(t, memstate.ConfigMap("settings-7bh4g9m2kt", "a"))
	require.NoError(t, err)
	for old, want := range map[string]bool{"settings-5cd8f6t2hm": true, "settings": false, "other-5cd8f6t2hm": false} {
		assert.Equal(t, want, d.Renames(memstate.ID(old)), old)
	}
}
