package tests

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

var kubectlSeed = flag.Uint64("kubectl-seed", 1, "the seed of the manifests that are compared with kubectl")

// Each object goes through the same manifests under Holdfast and under `kubectl apply`. Where kubectl refuses a step or keeps a
// leftover, as it does with a repeated key, Holdfast may end as a fresh object does instead. It never ends in a third way.
func TestRandomManifestsEndAsTheyDoWithKubectl(t *testing.T) {
	e := New(t)
	const steps, perKind = 4, 9
	byKubectl, admin := e.NS+"-kubectl", e.Person("admin")
	e.Kubectl("create", "namespace", byKubectl)
	e.KubectlWith(WidgetCRD(sampleWidget), "create", "-f", "-")
	e.Kubectl("wait", "--for", "condition=Established", "crd/widgets.$NS.example.com")

	samples := make([]*sample, perKind*len(sampleKinds))
	first, before := map[string][]string{}, map[string]string{}
	for i := range samples {
		// A third of the objects are Holdfast's from the start, and it adopts the others.
		origin := []string{"new", "apply", "create"}[i/len(sampleKinds)%3]
		s := &sample{rand.New(rand.NewPCG(*kubectlSeed, uint64(i))), fmt.Sprint(origin, i), i % len(sampleKinds), map[string]string{}}
		samples[i], before[s.name] = s, s.next()
		first[origin] = append(first[origin], before[s.name])
	}
	for _, namespace := range []string{e.NS, byKubectl} {
		e.KubectlWith(Documents(first["apply"]...), "apply", "-n", namespace, "-f", "-")
		// Only apply takes a null in a custom resource's list.
		admin.Try(Documents(first["create"]...), "", "create", "-n", namespace, "-f", "-")
	}

	e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/all.yaml": ConfigMap("start", "1")})
	e.Start()
	refused := map[string]bool{}
	for step := range steps {
		after := map[string]string{}
		for _, s := range samples {
			after[s.name] = s.next()
		}
		all := Documents(slices.Sorted(maps.Values(after))...)
		revision := e.Commit(Files{"app/all.yaml": all})
		output, _ := admin.Try(all, "", "apply", "-n", byKubectl, "-f", "-")
		for _, s := range samples {
			refused[s.name] = refused[s.name] || !regexp.MustCompile("/"+s.name+" (created|configured|unchanged)").MatchString(output)
		}
		fresh := contents(t, e.KubectlWith(all, "apply", "-n", "default", "--dry-run=server", "-o", "json", "-f", "-"))
		theirs := contents(t, e.KubectlWith(all, "get", "-n", byKubectl, "-o", "json", "-f", "-"))
		if failure := e.AwaitOutcome("app", revision); failure != "" {
			for _, match := range regexp.MustCompile(`(?m)^app/all.yaml: \w+ \w+/(\w+): .*`).FindAllStringSubmatch(failure, -1) {
				name := match[1]
				require.True(t, strings.HasPrefix(name, "create") && refused[name], "%s\nfrom %s\nto   %s", match[0], before[name],
					after[name])
				t.Logf("step %d: kubectl is refused too: %s\nfrom %s\nto   %s", step, match[0], before[name], after[name])
				e.KubectlWith(after[name], "delete", "-f", "-")
			}
			e.Deploy(nil)
		}
		ours := contents(t, e.KubectlWith(all, "get", "-o", "json", "-f", "-"))
		require.Len(t, ours, len(samples))

		alike := 0
		for name, obj := range ours {
			fromKubectl, fromFresh := fields.Differ{}.Diff(theirs[name], obj), fields.Differ{}.Diff(fresh[name], obj)
			if len(fromKubectl) == 0 {
				alike++
			}
			for _, difference := range fromKubectl {
				isThirdWay := slices.ContainsFunc(fromFresh, func(other fields.Difference) bool {
					return other.Path.Within(difference.Path) || difference.Path.Within(other.Path)
				})
				// What the creator set stays, labels under a null too, and kubectl's copy of a list may be mangled or stuck.
				isInherited := strings.HasPrefix(name, "create") &&
					(refused[name] || strings.Contains(difference.Path.String(), "[") || difference.Path.Within(fields.Keys("metadata")))
				assert.False(t, isThirdWay && !isInherited, "step %d: %s: %s is %v, but %v with kubectl\nfrom %s\nto   %s",
					step, name, difference.Path, difference.New, difference.Old, before[name], after[name])
			}
		}
		t.Logf("step %d: %d of %d objects are just as kubectl left them", step, alike, len(ours))
		assert.Greater(t, alike, len(ours)/2)
		e.AwaitDrift("app")
		before = after
	}
}

// contents returns the objects of a list by name, without Holdfast's marks and what the server allots.
func contents(t *testing.T, list string) map[string]fields.Object {
	t.Helper()
	var parsed struct{ Items []fields.Object }
	require.NoError(t, json.NewDecoder(strings.NewReader(list[strings.Index(list, "{\n"):])).Decode(&parsed))
	byName := map[string]fields.Object{}
	for _, obj := range parsed.Items {
		name, spec := resource.Text(obj, "metadata", "name"), resource.Map(obj, "spec")
		for _, marks := range []fields.Object{resource.Labels(obj), resource.Annotations(obj)} {
			maps.DeleteFunc(marks, func(key string, _ any) bool { return strings.Contains(key, ".") })
		}
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
		ports, _ := spec["ports"].([]any)
		for _, port := range ports {
			delete(port.(fields.Object), "nodePort")
		}
		byName[name] = drift.Content(obj)
	}
	return byName
}
