package tests

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// layout is a repository, as a set of choices that any change leaves valid.
type layout map[string]int

var layoutChoices = []string{
	"base value", "base file", "base of one", "base of two", "component", "component label", "generator input",
	"app folder", "plain file", "plain count", "plain namespace", "nested path", "unrelated",
}

func (l layout) files() Files {
	either := func(choice, a, b string) string { return []string{a, b}[l[choice]%2] }
	baseFile := either("base file", "a.yaml", "renamed.yaml")
	files := Files{
		"base/kustomization.yaml":  "resources: [" + baseFile + "]",
		"base/" + baseFile:         ConfigMap("shared", fmt.Sprint(l["base value"])),
		"other/kustomization.yaml": "resources: [a.yaml]",
		"other/a.yaml":             ConfigMap("other", "1"),
		"extra/kustomization.yaml": fmt.Sprintf("{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, "+
			"labels: [{pairs: {extra: v%d}}]}", l["component label"]),
		"plain/nested/a.yaml": ConfigMap("nested", "1"),
		"notes.txt":           fmt.Sprint(l["unrelated"]),

		"plain/" + either("plain file", "a.yaml", "deep/b.yml"): ConfigMaps("plain", 1+l["plain count"]%3),
	}
	for name, folder := range map[string]string{"one": "apps/one", "two": "apps/" + either("app folder", "two", "moved")} {
		files[folder+"/app.env"] = fmt.Sprint("LEVEL=", l["generator input"])
		files[folder+"/kustomization.yaml"] = fmt.Sprintf("{namePrefix: %s-, resources: [../../%s], components: [%s], "+
			"configMapGenerator: [{name: env, envs: [app.env]}]}",
			name, either("base of "+name, "base", "other"), either("component", "", "../../extra"))
	}
	paths := []string{"path: apps/*, prune: always", "path: plain, prune: always, namespace: " + either("plain namespace", "$NS", "$NS-b")}
	if l["nested path"]%2 == 1 {
		paths = append(paths, "path: plain/nested, prune: always")
	}
	files["holdfast.yaml"] = Config(paths...)
	return files
}

// The daemon renders only what it thinks a commit changed. `holdfast diff`, a new process, renders all.
func TestIncrementalSyncEqualsARenderFromScratch(t *testing.T) {
	e := New(t)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("HOLDFAST_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	random, l := rand.New(rand.NewPCG(seed, 0)), layout{}
	e.Kubectl("create", "namespace", "$NS-b")
	e.Commit(l.files())
	e.Start("--poll", "100ms")
	for _, i := range slices.Concat(random.Perm(len(layoutChoices)), random.Perm(len(layoutChoices))) {
		before := l.files()
		changed := []string{layoutChoices[i], layoutChoices[random.IntN(len(layoutChoices))]}[:1+random.IntN(2)]
		for _, choice := range changed {
			l[choice]++
		}
		after := l.files()
		e.Deploy(after, slices.DeleteFunc(slices.Collect(maps.Keys(before)), func(name string) bool { return after[name] != "" })...)
		_, err := e.Repo.Git("clean", "-d", "--force")
		require.NoError(t, err)
		result := e.Holdfast("diff")
		require.Zero(t, result.Code, "HOLDFAST_SEED=%d, after a change of %s:\n%s%s", seed,
			strings.Join(changed, " and "), result.Stdout, result.Stderr)
	}
}
