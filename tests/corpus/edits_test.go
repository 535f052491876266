package corpus

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// The test finds and names fields with code of its own, so that it does not
// share a mistake with the code under test.

// spot is a place in an object: a key of a map, or an item of a list.
type spot struct {
	// pattern matches the path that drift must be reported at.
	pattern string
	value   any
	set     func(any)
	remove  func()
}

var (
	plainKey = regexp.MustCompile(`^[\w-]+$`)
	itemKey  = regexp.MustCompile(`\\\](\\\.\?(containerPort|port|mountPath))$`)
)

func keyPattern(parent, key string) string {
	if plainKey.MatchString(key) {
		return parent + `\.?` + key
	}
	return parent + regexp.QuoteMeta("["+strconv.Quote(key)+"]")
}

// spotsOf lists the places that are in both the declared and the live value.
func spotsOf(at spot, declared any) []spot {
	spots := []spot{at}
	switch live := at.value.(type) {
	case map[string]any:
		entries, _ := declared.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if value, found := live[key]; found {
				child := spot{keyPattern(at.pattern, key), value, func(v any) { live[key] = v }, func() { delete(live, key) }}
				spots = append(spots, spotsOf(child, entries[key])...)
			}
		}
	case []any:
		items, _ := declared.([]any)
		for i, item := range live[:min(len(live), len(items))] {
			child := spot{at.pattern, item, func(v any) { live[i] = v }, func() { at.set(slices.Delete(slices.Clone(live), i, i+1)) }}
			if len(live) == 1 {
				child.remove = nil // That would be to remove the list, which is a spot of its own.
			}
			// A list of scalars is one field. Other items go by name, key or position.
			if entries, isMap := item.(map[string]any); isMap {
				label := `[^\]]+`
				if name, named := entries["name"].(string); named {
					label = `("?` + regexp.QuoteMeta(name) + `"?|/[^\]]*|\d+)`
				}
				child.pattern += `\[` + label + `\]`
			}
			spots = append(spots, spotsOf(child, items[i])...)
		}
	}
	return spots
}

// mutate makes one random change, and returns a description and the pattern of its path.
func mutate(random *rand.Rand, live, declared map[string]any) (what, pattern string) {
	spots := slices.DeleteFunc(spotsOf(spot{pattern: "^", value: live}, declared)[1:], func(s spot) bool {
		return regexp.MustCompile(`^\^\\\.\?(apiVersion|kind|status.*|metadata|metadata\\\.\?name.*)$`).MatchString(s.pattern) ||
			strings.HasSuffix(s.pattern, `\]\.?name`)
	})
	s := spots[random.IntN(len(spots))]
	if random.IntN(3) == 0 && s.remove != nil {
		s.remove()
		// What is removed shows as a whole, or entry by entry, or as the default that replaced it.
		return "remove", s.pattern + `($|[.\[])`
	}
	switch value := s.value.(type) {
	case string:
		s.set(value + "x")
	case int64:
		s.set(value + 1)
	case bool:
		s.set(!value)
	case map[string]any:
		value["added"] = "x"
		return "add a key", keyPattern(s.pattern, "added") + "$"
	case []any:
		if len(value) == 0 {
			return "", ""
		}
		item := any("added")
		if model, isMap := value[len(value)-1].(map[string]any); isMap {
			entries := maps.Clone(model)
			if item = entries; entries["name"] != nil {
				entries["name"] = "added"
			}
		}
		s.set(append(value, item))
		return "add an item", s.pattern + `($|\[[^\]]+\]$)`
	}
	// To change what identifies a list item is to replace the item.
	return "edit", itemKey.ReplaceAllString(s.pattern, `\]($1)?`) + "$"
}

// contentOf is what must be the same again after a revert.
func contentOf(object *unstructured.Unstructured) map[string]any {
	content := object.DeepCopy().Object
	annotations := object.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key == "deployment.kubernetes.io/revision" || strings.HasPrefix(key, "deprecated.daemonset")
	})
	content["metadata"] = []any{object.GetLabels(), annotations}
	delete(content, "status")
	unstructured.RemoveNestedField(content, "spec", "replicas")            // Autoscalers are at work.
	unstructured.RemoveNestedField(content, "spec", "healthCheckNodePort") // An edit can give it back, for good.
	// The server puts these back, in an order of its own that means nothing.
	if types, found, _ := unstructured.NestedStringSlice(content, "spec", "policyTypes"); found {
		_ = unstructured.SetNestedStringSlice(content, slices.Sorted(slices.Values(types)), "spec", "policyTypes")
	}
	return content
}

type edit struct {
	path, what, pattern string
	client              dynamic.ResourceInterface
	before              *unstructured.Unstructured
}

func (ed edit) String() string {
	return fmt.Sprintf("%s in %s %s at %s", ed.what, ed.before.GetKind(), ed.before.GetName(), ed.pattern)
}

// tryEdit returns false where the server refuses the change, or takes it back.
func tryEdit(e *Env, random *rand.Rand, ed *edit, declared *unstructured.Unstructured) bool {
	var err error
	ed.before, err = ed.client.Get(e.T.Context(), declared.GetName(), metav1.GetOptions{})
	require.NoError(e.T, err)
	changed := ed.before.DeepCopy()
	if ed.what, ed.pattern = mutate(random, changed.Object, declared.Object); ed.what == "" {
		return false
	}
	manager := []string{"kubectl-edit", "node-fetch", "k9s", "Headlamp 0.30.0 (linux"}[random.IntN(4)]
	options := metav1.UpdateOptions{FieldManager: manager, FieldValidation: metav1.FieldValidationStrict}
	after, err := ed.client.Update(e.T.Context(), changed, options)
	if errors.As(err, new(*apierrors.StatusError)) {
		return false
	}
	require.NoError(e.T, err, ed)
	return !assert.ObjectsAreEqual(contentOf(ed.before), contentOf(after))
}

func checkRandomEdits(e *Env, projects []project) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("HOLDFAST_SEED"), "1"), 10, 64)
	require.NoError(e.T, err)
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("HOLDFAST_EDIT_ROUNDS"), "2"))
	require.NoError(e.T, err)
	e.T.Logf("HOLDFAST_SEED=%d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	client := dynamic.NewForConfigOrDie(Cluster.Config())
	declared := map[string][]*unstructured.Unstructured{}
	for _, p := range projects {
		var list unstructured.UnstructuredList
		require.NoError(e.T, list.UnmarshalJSON([]byte(e.Succeed("render", p.path, "-o", "json"))))
		for i := range list.Items {
			declared[p.path] = append(declared[p.path], &list.Items[i])
		}
	}

	for range rounds {
		e.Deploy(configOf("drift: notify", projects...))
		var edits []edit
		for _, p := range projects {
			for _, object := range declared[p.path] {
				// To edit these would break the API that the other edits need.
				if object.GetKind() == "CustomResourceDefinition" || object.GetKind() == "APIService" {
					continue
				}
				kind, err := Admin().Resolve(e.T.Context(), object.GroupVersionKind())
				require.NoError(e.T, err)
				ed := edit{path: p.path, client: client.Resource(kind.GroupVersion().WithResource(kind.Resource))}
				if kind.Namespaced {
					namespace := cmp.Or(object.GetNamespace(), e.NS)
					ed.client = client.Resource(kind.GroupVersion().WithResource(kind.Resource)).Namespace(namespace)
				}
				unstructured.RemoveNestedField(object.Object, "spec", "replicas") // Autoscalers target some.
				if object.Object["metadata"].(map[string]any)["labels"] == nil {
					object.SetLabels(map[string]string{})
				}
				for range 3 {
					if tryEdit(e, random, &ed, object) {
						edits = append(edits, ed)
						break
					}
				}
			}
		}
		require.Greater(e.T, len(edits), 100)
		e.T.Logf("%d edits", len(edits))
		e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) { assertReported(c, cluster, edits) })

		e.Deploy(configOf("drift: revert", projects...))
		e.Eventually(func(c *assert.CollectT) {
			for _, ed := range edits {
				now, err := ed.client.Get(e.T.Context(), ed.before.GetName(), metav1.GetOptions{})
				require.NoError(c, err)
				require.Equal(c, contentOf(ed.before), contentOf(now), ed)
			}
		})
		for _, p := range projects {
			e.AwaitDrift(p.path)
		}
	}
}

func assertReported(c *assert.CollectT, cluster status.Cluster, edits []edit) {
	reported := map[string][]string{}
	for _, path := range cluster.Paths {
		for _, drift := range path.Drifted {
			for _, change := range drift.Changes {
				key := drift.Kind + drift.Namespace + drift.Name
				reported[key] = append(reported[key], change.Path)
			}
		}
	}
	for _, ed := range edits {
		paths := reported[ed.before.GetKind()+ed.before.GetNamespace()+ed.before.GetName()]
		assert.True(c, slices.ContainsFunc(paths, regexp.MustCompile(ed.pattern).MatchString), "%s is reported as %v", ed, paths)
	}
	assert.Equal(c, len(edits), len(reported), "objects with drift")
}
