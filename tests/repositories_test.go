package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestDocumentsThatWereEncryptedOneByOne(t *testing.T) {
	e := New(t)
	key, encrypt := ageKey(e)
	_, encryptForAnother := ageKey(e)
	one := func(name string) string {
		return encrypt("a.yaml", "# a remark\n"+valueMap(name, "plaintext-"+name), onlyData)
	}
	asJSON := func(name string) string {
		return encrypt("a.json",
			`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "`+name+`"}, "data": {"value": "plaintext-`+name+`"}}`,
			onlyData)
	}
	both := encrypt("a.yaml", Documents(valueMap("b", "plaintext-b"), valueMap("c", "plaintext-c")), onlyData)
	first := valueMap("first", "plaintext-first") + "\n---\n"
	e.Commit(Files{
		"holdfast.yaml":            Config("path: '*'"),
		"plain/a.yaml":             Documents(valueMap("open", "plaintext-open"), one("a"), both, asJSON("d"), one("e")),
		"plain/series.json":        asJSON("f") + asJSON("g"),
		"built/kustomization.yaml": "resources: [a.yaml]", "built/a.yaml": "---\n" + one("h") + "---\n" + one("i"),
		"edited/a.yaml":  first + strings.Replace(one("j"), "name: j", "name: edited", 1),
		"foreign/a.yaml": first + encryptForAnother("a.yaml", valueMap("k", "plaintext"), onlyData),
		"half/a.yaml":    first + strings.Split(both, "\n---\n")[0],
	})
	result := e.Sync("--age-key-file", key)
	for _, name := range []string{"open", "a", "b", "c", "d", "e", "f", "g", "h", "i"} {
		assert.Equal(t, "plaintext-"+name, e.Field("configmap/"+name, ".data.value"))
	}
	at := fmt.Sprintf("/a.yaml: the document at line %d: ", strings.Count(first, "\n")+1)
	assertContainsAll(t, result.Stdout, "edited"+at+"the SOPS file is damaged", "half"+at+"the SOPS file is damaged",
		"foreign"+at+"the file is encrypted with SOPS, and none of this path's age keys opens it")
	assert.False(t, e.Exists("configmap/first"))
	assert.NotRegexp(t, "plaintext-[a-i]\\b", storedState(e))
	e.Succeed("validate", "plain", "--no-decrypt")
}

func TestConfinedPathDecryptsNothingOfAnotherThroughAFileOrADocument(t *testing.T) {
	e := New(t)
	key, encrypt := ageKey(e)
	secret := func(namespace string) string {
		return encrypt("a.yaml",
			"{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: "+namespace+"}, stringData: {a: b}}", onlyData)
	}
	const located, copied = "belongs to the path infra", "shares this SOPS file's key"
	files := Files{
		"holdfast.yaml": Config("path: infra, apply: never", "path: 'teams/*', serviceAccount: $NS/team"),
		"infra/a.yaml":  secret("infra"), "infra/wrapped.yaml": wrappedSecret(secret("infra")),
		"shared/a.yaml": secret("infra"), "shared/own.yaml": secret("$NS"), "shared/both.yaml": Documents(secret("$NS"), secret("infra")),
	}
	cases := [][2]string{
		{"resources: [../../shared/own.yaml]", ""},
		{"resources: [../../infra/a.yaml]", located},
		{"resources: [../../infra/wrapped.yaml]", located},
		{"patches: [{path: ../../infra/a.yaml}]", located},
		{"configMapGenerator: [{name: a, files: [../../infra/a.yaml]}]", located},
		{"generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, files: [../../infra/a.yaml]}']", located},
		{"resources: [../../shared/a.yaml]", copied},
		{"resources: [../../shared/both.yaml]", copied},
	}
	for i, c := range cases {
		files[fmt.Sprintf("teams/%d/kustomization.yaml", i)] = c[0]
	}
	e.Commit(files)
	e.Sync("--age-key-file", key)
	for i, c := range cases {
		ready := e.Path(fmt.Sprint("teams/", i)).Condition(status.Ready)
		assert.Equal(t, c[1] != "", ready.Reason == status.RenderFailed, c[0])
		assert.Contains(t, ready.Message, c[1], c[0])
	}
}

func TestBaseInASubmoduleFollowsTheRecordedCommit(t *testing.T) {
	e := New(t)
	git := func(args ...string) {
		_, err := e.Repo.Git(args...)
		require.NoError(t, err)
	}
	library, err := e.Git.NewRepo(e.NS + "-library")
	require.NoError(t, err)
	publish := func(value string) {
		base := Files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": e.Expand(valueMap("a", value))}
		_, err := library.Commit(value, base)
		require.NoError(t, err)
	}
	publish("first")
	git("config", "remote.origin.url", e.Repo.URL())
	git("config", "remote.origin.pushurl", e.Repo.BareDir())
	git("submodule", "add", "../"+e.NS+"-library.git", "vendor/library")
	publish("second")
	allow := "--allow-remote=" + library.URL()
	e.Start(allow)
	e.Deploy(Files{"holdfast.yaml": Config("path: app"), "app/kustomization.yaml": "resources: [../vendor/library/base]"})
	assert.Equal(t, "first", e.Field("configmap/a", ".data.value"))
	assert.Contains(t, e.Succeed("render", allow), "value: first")
	assertRefused(e, 1, "vendor/library is a Git submodule: "+library.URL()+": the URL is not fetched", "validate")

	git("submodule", "update", "--remote")
	git("add", "vendor/library")
	assert.Contains(t, e.Holdfast("diff", allow).Stdout, "first -> second")
	e.Deploy(nil)
	assert.Equal(t, "second", e.Field("configmap/a", ".data.value"))
}
