package tests

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// ageKey returns the file of a new key, and what encrypts for it with the real sops.
func ageKey(e *Env) (file string, encrypt func(name, content string, args ...string) string) {
	identity, err := age.GenerateX25519Identity()
	require.NoError(e.T, err)
	file = filepath.Join(e.T.TempDir(), "key.txt")
	require.NoError(e.T, os.WriteFile(file, []byte("\ufeff# a key\r\n"+identity.String()+"\r\n"), 0o600))
	return file, func(name, content string, args ...string) string {
		plain := filepath.Join(e.T.TempDir(), name)
		require.NoError(e.T, os.WriteFile(plain, []byte(e.Expand(content)), 0o600))
		return e.Program("sops", slices.Concat([]string{"encrypt", "--age", identity.Recipient().String()}, args, []string{plain})...)
	}
}

const onlyData = "--encrypted-regex=^(data|stringData)$"

func TestEncryptedFilesAreDecryptedAndTheirValuesGoNowhereElse(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	key, encrypt := ageKey(e)
	cache := t.TempDir()
	daemon := e.Start("--age-key-file", key, "--cache-dir", cache)
	e.Deploy(Files{
		"holdfast.yaml": Config("path: plain", "path: generated", "path: chart, helm: {valuesFiles: [secret.yaml]}"),
		"plain/maps.yaml": strings.ReplaceAll(
			encrypt("a.yaml", Documents(valueMap("a", "plaintext-1 # a comment"), valueMap("b", "plaintext-2")), onlyData), "\n", "\r\n"),
		"plain/whole.json": encrypt("a.json",
			`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "whole"}, "spec": {"ports": [{"port": 4711}]}}`),
		"generated/kustomization.yaml": "configMapGenerator: [{name: g, envs: [a.env], files: [a.ini, a.bin], " +
			"options: {disableNameSuffixHash: true}}]",
		"generated/a.env":          encrypt("a.env", "value=plaintext-3\n"),
		"generated/a.ini":          encrypt("a.ini", "[s]\nk = plaintext-4\n"),
		"generated/a.bin":          encrypt("a.bin", "plaintext-5\r\n"),
		"chart/Chart.yaml":         chartFile("chart", ""),
		"chart/secret.yaml":        encrypt("a.yaml", "word: plaintext-6"),
		"chart/templates/map.yaml": valueMap("c", `{{ printf "url/%s" .Values.word | b64enc }}`),
	})
	assert.Equal(t, "plaintext-1", e.Field("configmap/a", ".data.value"))
	assert.Equal(t, "4711", e.Field("service/whole", ".spec.ports[0].port"))
	assert.JSONEq(t, `{"value": "plaintext-3", "a.ini": "[s]\nk = plaintext-4\n", "a.bin": "plaintext-5\r\n"}`,
		e.Field("configmap/g", ".data"))
	encoded := base64.StdEncoding.EncodeToString([]byte("url/plaintext-6"))
	assert.Equal(t, encoded, e.Field("configmap/c", ".data.value"))

	for path, name := range map[string]string{"plain": "a", "generated": "g", "chart": "c"} {
		setValue(e, name, "hand")
		e.AwaitDrift(path, "ConfigMap "+name+": data.value: changed (value hidden)")
	}
	assert.Contains(t, e.Holdfast("accept", "generated").Stderr, "decrypted")
	e.Succeed("revert", "plain")
	assert.Equal(t, "plaintext-1", e.Field("configmap/a", ".data.value"))

	proposed := openPull(e, github, githubserver.Issue{}, Files{"generated/a.env": encrypt("a.env", "value=plaintext-7\n")})
	_, comment := proposed.awaitPreview("success")
	assertContainsAll(t, comment, "a preview never sees", "data.value: changed (value hidden)")

	revision := e.Commit(Files{
		"plain/bad.yaml": encrypt("a.yaml", "{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {type: plaintext-8}}",
			"--encrypted-regex=^spec$"),
	})
	assert.Contains(t, e.AwaitReason("plain", revision, status.ApplyFailed).Condition(status.Ready).Message, "(hidden)")
	shown := comment + e.Holdfast("scan", "--repo", e.Repo.URL(), "--age-key-file", key).Stdout +
		daemon.Log() + storedState(e) + e.Kubectl("get", "events", "-o", "yaml")
	for _, content := range filesIn(t, cache) {
		shown += content
	}
	assert.NotContains(t, shown, "plaintext-")
	assert.NotContains(t, shown, encoded)
}

func TestFileThatCannotBeDecryptedFailsItsPath(t *testing.T) {
	e := New(t)
	key, encrypt := ageKey(e)
	_, encryptForAnother := ageKey(e)
	good := encrypt("a.yaml", valueMap("a", "plaintext"), onlyData)
	bare, _, _ := strings.Cut(good, "sops:")
	e.Commit(Files{
		"holdfast.yaml": Config("path: 'team/*'", "path: other"), "team/good/a.yaml": good, "other/a.yaml": good,
		"team/edited/a.yaml": strings.Replace(good, "name: a", "name: edited", 1), "team/bare/a.yaml": bare,
		"team/foreign/a.yaml":   encryptForAnother("a.yaml", valueMap("foreign", "plaintext"), onlyData),
		"team/chart/Chart.yaml": chartFile("chart", ""), "team/chart/file.yaml": encryptForAnother("a.yaml", "word: plaintext"),
		"team/chart/templates/a.yaml": valueMap("file", `{{ (.Files.Get "file.yaml" | fromYaml).word }}`),
	})
	result := e.Sync("--age-key-file", "team/*="+key)
	assert.Equal(t, 1, result.Code)
	assertContainsAll(t, result.Stdout, "other/a.yaml: the file is encrypted with SOPS, and this path has no key",
		"team/edited/a.yaml: the SOPS file is damaged",
		"team/bare/a.yaml:1: this holds SOPS cipher text", "none of this path's age keys opens it",
		"chart/file.yaml: the file is encrypted", "1 created, 5 failed")
	assert.Equal(t, "plaintext", e.Field("configmap/a", ".data.value"))
	assert.Equal(t, 1, e.Holdfast("validate", "other").Code)
	e.Succeed("validate", "other", "--no-decrypt")
}

func wrappedSecret(file string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(file))
	return "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {plain: YQ==, wrapped: " + encoded + "}}"
}

func TestSOPSFileInASecretsValueIsDecryptedOrRefused(t *testing.T) {
	e := New(t)
	key, encrypt := ageKey(e)
	cipher := encrypt("a.bin", "plaintext")
	e.Commit(Files{
		"holdfast.yaml": Config("path: '*'"), "plain/a.yaml": wrappedSecret(cipher),
		"built/kustomization.yaml": "resources: [a.yaml]", "built/a.yaml": wrappedSecret(cipher),
		"text/a.yaml": fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: %q}}", cipher),
		"kept/a.yaml": strings.Replace(wrappedSecret(cipher), "name: s",
			"name: s, annotations: {kustomize.toolkit.fluxcd.io/decrypt: disabled}", 1),
	})
	for _, name := range []string{"plain", "built"} {
		assertContainsAll(t, e.Succeed("render", name, "--age-key-file", key), "plain: YQ==",
			"wrapped: "+base64.StdEncoding.EncodeToString([]byte("plaintext")))
		assertRefused(e, 1, name+"/a.yaml:1: Secret s, key wrapped: the file is encrypted with SOPS", "render", name)
		e.Succeed("validate", name, "--no-decrypt")
	}
	assert.Contains(t, e.Succeed("render", "text", "--age-key-file", key), "a: plaintext")
	assert.Contains(t, e.Succeed("render", "kept", "--age-key-file", key), base64.StdEncoding.EncodeToString([]byte(cipher)))
}

func TestKeyGroupsNeedAKeyOfEach(t *testing.T) {
	e := New(t)
	dir := t.TempDir()
	rules, keys := "creation_rules:\n  - encrypted_regex: ^data$\n    key_groups:\n", ""
	for _, name := range []string{"one", "both"} {
		identity, err := age.GenerateX25519Identity()
		require.NoError(t, err)
		rules, keys = rules+"      - age: ["+identity.Recipient().String()+"]\n", keys+identity.String()+"\n"
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(keys), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(rules), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(valueMap("a", "plaintext")), 0o600))
	e.Commit(Files{"a.yaml": e.Program("sops", "--config", filepath.Join(dir, "rules.yaml"), "encrypt", filepath.Join(dir, "a.yaml"))})
	assert.Contains(t, e.Holdfast("render", "--age-key-file", filepath.Join(dir, "one")).Stderr, "none of this path's age keys opens it")
	assert.Contains(t, e.Succeed("render", "--age-key-file", filepath.Join(dir, "both")), "value: plaintext")
}

func TestConfinedPathGetsNoPlainTextOfAnother(t *testing.T) {
	e := New(t)
	shared, encrypt := ageKey(e)
	own, encryptForOwn := ageKey(e)
	secret := func(name, namespace string) string {
		return encrypt("a.yaml",
			"{apiVersion: v1, kind: Secret, metadata: {name: "+name+", namespace: "+namespace+"}, stringData: {a: plaintext}}", onlyData)
	}
	foreign, values := secret("db", "infra"), encrypt("a.yaml", "word: plaintext")
	chart := valueMap("a", "{{ .Values.word }}")
	e.Commit(Files{
		"holdfast.yaml": Config("path: infra, apply: never", "path: 'teams/*', serviceAccount: $NS/team",
			"path: teams/values, helm: {valuesFiles: [../../infra/values.yaml]}",
			"path: keyed, serviceAccount: keyed/team"),
		"infra/kustomization.yaml":           "resources: [a.yaml]",
		"infra/a.yaml":                       foreign,
		"infra/values.yaml":                  values,
		"teams/base/kustomization.yaml":      "{namespace: $NS, resources: [../../infra]}",
		"teams/copy/a.yaml":                  foreign,
		"teams/generator/kustomization.yaml": "secretGenerator: [{name: a, files: [a.yaml]}]",
		"teams/generator/a.yaml":             values,
		"teams/values/Chart.yaml":            chartFile("a", ""),
		"teams/values/templates/a.yaml":      chart,
		"teams/files/Chart.yaml":             chartFile("a", ""),
		"teams/files/templates/a.yaml":       valueMap("a", `{{ .Files.Get "a.yaml" | quote }}`),
		"teams/files/a.yaml":                 foreign,
		"teams/inside/a.yaml":                wrappedSecret(values),
		"teams/link/README":                  "",
		"teams/own/a.yaml":                   secret("own", "$NS"),
		"keyed/Chart.yaml":                   chartFile("a", ""),
		"keyed/templates/a.yaml":             chart,
		"keyed/values.yaml":                  encryptForOwn("a.yaml", "word: plaintext"),
	})
	require.NoError(t, os.Symlink("../../infra/a.yaml", filepath.Join(e.Repo.Dir(), "teams/link/a.yaml")))
	keys := "--age-key-file=" + shared + ",keyed=" + own
	for _, name := range []string{"infra", "teams/own", "keyed"} {
		assert.Contains(t, e.Succeed("render", name, keys), "plaintext")
	}
	e.Commit(nil)
	e.Sync(keys)
	const located, copied = "belongs to the path infra", "shares this SOPS file's key"
	for name, want := range map[string]string{
		"base":      located,
		"link":      located,
		"values":    located,
		"copy":      copied,
		"generator": copied,
		"files":     copied,
		"inside":    copied,
	} {
		ready := e.Path("teams/" + name).Condition(status.Ready)
		assert.Equal(t, status.RenderFailed, ready.Reason, name)
		assert.Contains(t, ready.Message, want, name)
	}
	assert.NotEqual(t, status.RenderFailed, e.Path("teams/own").Condition(status.Ready).Reason)
}
