package tests

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const lookingUpTemplates = `
{{- if not (lookup "v1" "Secret" .Release.Namespace "once") }}
apiVersion: v1
kind: Secret
metadata: {name: once}
stringData: {password: {{ randAlphaNum 20 | quote }}}
{{- end }}
---
{{- $own := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept}
data: {password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $own | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sums}
data:
  own: {{ dig "data" dict $own | toJson | sha256sum | quote }}
  outside: {{ dig "data" "word" "" (lookup "v1" "Secret" .Release.Namespace "outside") | sha256sum | quote }}
  value: {{ .Values.value | quote }}
`

func TestChartIsToldTheSameUntilACommitChangesIt(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "secret", "generic", "outside", "--from-literal", "word=one")
	daemon := e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: app, prune: always"), "app/Chart.yaml": chartFile("app", ""),
		"app/values.yaml": "value: a", "app/templates/all.yaml": lookingUpTemplates,
	})
	once, kept, outside := e.Field("secret/once", ".data"), e.Field("secret/kept", ".data"), e.Field("configmap/sums", ".data.outside")
	daemon.Stop()
	e.Patch("secret/outside", "kubectl-patch", `{"stringData":{"word":"two"}}`)
	e.Patch("secret/kept", "kubectl-patch", `{"stringData":{"password":"by hand"}}`)
	restarted := time.Now()
	daemon = e.Start()
	e.Deploy(Files{"README.md": "A commit that does not touch the chart."})
	e.AwaitDrift("app", "Secret kept: data.password: changed (value hidden)")
	assert.Empty(t, e.Writes(restarted))
	assert.NotContains(t, e.Holdfast("diff").Stdout, "to update")

	// A commit to the chart has it look again, and still neither loses its own object nor takes the edit for its word.
	daemon.Stop()
	revision := e.Commit(Files{"app/values.yaml": "value: b"})
	e.Start()
	e.AwaitReady(revision)
	assert.NotEqual(t, outside, e.Field("configmap/sums", ".data.outside"))
	assert.Equal(t, once, e.Field("secret/once", ".data"))
	e.AwaitDrift("app", "Secret kept: data.password: changed (value hidden)")
	e.Succeed("revert", "app")
	assert.Equal(t, kept, e.Field("secret/kept", ".data"))
}

func TestChartWithoutStoredAnswersChangesNothingWithoutACommit(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "secret", "generic", "outside", "--from-literal", "word=one")
	e.Commit(Files{
		"holdfast.yaml":          Config("path: app"),
		"app/Chart.yaml":         chartFile("app", ""),
		"app/values.yaml":        "value: a",
		"app/templates/all.yaml": lookingUpTemplates,
	})
	require.Zero(t, e.Sync().Code)
	forget := func() {
		onState(e, "patch", "secret", e.Store().GeneratedName("app"), "--patch", `{"data":{"answers.json.zst":null}}`)
	}
	forget()
	restarted := time.Now()
	require.Zero(t, e.Sync().Code)
	forget()
	e.Patch("secret/outside", "kubectl-patch", `{"stringData":{"word":"two"}}`)
	assert.Contains(t, e.Sync().Stdout, "with no new commit, it no longer gives ConfigMap "+e.NS+"/sums as applied")
	assert.Empty(t, e.Writes(restarted))
	e.Commit(nil)
	require.Zero(t, e.Sync().Code)
}

func TestObjectThatMovesIntoAChartBehindANewCRDKeepsItsUID(t *testing.T) {
	e := New(t)
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml":              Config("path: gate", "path: crds, dependsOn: [gate]", "path: chart", "path: old"),
		"gate/a.yaml":                ConfigMap("gate", "1"),
		"crds/a.yaml":                ConfigMap("crds", "1"),
		"chart/Chart.yaml":           chartFile("chart", ""),
		"chart/templates/stays.yaml": valueMap("stays", "x"),
		"chart/templates/own.yaml":   valueMap("own", "x"),
		"old/a.yaml":                 Documents(ConfigMap("old", "1"), ConfigMap("moves", "1")),
	})
	uids := e.UID("configmap/moves") + e.UID("configmap/own")
	behindTheCRD := func(name string) string {
		return `{{ if .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" }}` + "\n" + valueMap(name, "x") + "{{ end }}"
	}
	revision := e.Commit(Files{
		"gate/a.yaml": "kind: [", "crds/widget.yaml": WidgetCRD(""), "old/a.yaml": ConfigMap("old", "1"),
		"chart/templates/moves.yaml": behindTheCRD("moves"), "chart/templates/own.yaml": behindTheCRD("own"),
	})
	awaitHeld(e, "old", revision, "ConfigMap moves: WaitingForRender")
	awaitHeld(e, "chart", revision, "ConfigMap own: WaitingForRender")
	e.Deploy(Files{"gate/a.yaml": ConfigMap("gate", "1")})
	e.AwaitField("configmap/moves", `.metadata.annotations.holdfast\.dev/path`, "chart")
	assert.Equal(t, uids, e.UID("configmap/moves")+e.UID("configmap/own"))
}

const passwordTemplates = `
{{- $password := randAlphaNum 20 }}
{{- $ca := genCA "ca" 30 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ $password | b64enc | quote }}
  twice: {{ randAlphaNum 12 | b64enc | b64enc | quote }}
  ca.crt: {{ $ca.Cert | b64enc | quote }}
  ca.key: {{ $ca.Key | b64enc | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: client
  annotations: {checksum: {{ $password | sha256sum | quote }}, checksum/secret: {{ randAlphaNum 9 | sha256sum | quote }}}
data: {value: "postgres://app:{{ $password }}@{{ .Values.host }}/shop"}
`

func TestGeneratedValuesInUseOutlastAdoptionAndLostState(t *testing.T) {
	e := New(t)
	e.Commit(Files{
		"holdfast.yaml": Config("path: app, adopt: true"), "app/Chart.yaml": chartFile("app", ""),
		"app/values.yaml": "host: one", "app/templates/all.yaml": passwordTemplates,
	})
	e.Program("helm", "install", "app", "app", "-n", "$NS")
	values := func() string {
		return e.Field("secret/db", ".data") + e.Field("configmap/client", ".data.value") +
			e.Field("configmap/client", ".metadata.annotations.checksum")
	}
	before := values()
	assert.NotContains(t, e.Holdfast("diff").Stdout, "data.password")
	require.Zero(t, e.Sync().Code)
	assert.Equal(t, before, values())

	onState(e, "delete", "configmaps,secrets", "--all")
	e.Commit(Files{"app/values.yaml": "host: two"})
	require.Zero(t, e.Sync().Code)
	assert.Equal(t, strings.Replace(before, "@one", "@two", 1), values())

	e.Commit(Files{"app/templates/all.yaml": strings.Replace(passwordTemplates, `/shop"`, `/shop?id={{ randAlpha 8 }}"`, 1)})
	require.Zero(t, e.Sync().Code, "a new value in a field of ours replaces none")
}

func TestGeneratedValueThatCannotBeReadBackHoldsItsPath(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{
		"holdfast.yaml":          Config("path: app, adopt: true"),
		"app/Chart.yaml":         chartFile("app", ""),
		"app/templates/map.yaml": valueMap("other", "x"),
		"app/templates/db.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n" +
			"stringData: {password: {{ randAlphaNum 20 | sha256sum | quote }}}",
	})
	e.Program("helm", "install", "app", "app", "-n", "$NS")
	before, start := e.Field("secret/db", ".data"), time.Now()
	assert.Contains(t, e.Holdfast("diff").Stdout, "would generate data.password anew")
	for range 2 {
		assert.Equal(t, 1, e.Sync().Code)
		awaitHeld(e, "app", revision, "Secret db: ValueInUse")
	}
	assert.Empty(t, e.Writes(start))
	e.Start()
	e.Succeed("approve", "app")
	e.AwaitReady(revision)
	assert.NotEqual(t, before, e.Field("secret/db", ".data"))
}

func secret(name, stringData string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, stringData: {" + stringData + "}}"
}

func TestSecretInUseIsNotReplacedByWhatGitHasForTheFirstTime(t *testing.T) {
	e := New(t)
	inUse := base64.StdEncoding.EncodeToString([]byte("in-use"))
	for _, name := range []string{"example", "ignored"} {
		e.Kubectl("create", "secret", "generic", name, "--from-literal", "password=in-use")
	}
	e.KubectlWith("---\n"+Documents(secret("flux", "password: in-use"), ConfigMap("flux", "north")), "apply",
		"--server-side", "--field-manager", "kustomize-controller", "-f", "-")
	revision := e.Commit(Files{
		"holdfast.yaml":           Config("path: app, adopt: true, drift: revert, ignoreFields: [{name: ignored, fields: [data]}]"),
		"app/secret.example.yaml": Documents(secret("example", "password: CHANGEME"), secret("ignored", "password: CHANGEME")),
		"app/flux.yaml":           Documents(secret("flux", `password: "${DB_PASSWORD}"`), ConfigMap("flux", "${REGION}")),
	})
	e.Start()
	held := awaitHeld(e, "app", revision, "Secret example: ValueInUse", "Secret flux: ValueInUse", "ConfigMap flux: ValueInUse")
	assert.Contains(t, held.Condition(status.Ready).Message, "which Holdfast does not fill in")
	assert.Contains(t, e.Holdfast("diff").Stdout, "3 held")
	for _, name := range []string{"example", "ignored", "flux"} {
		assert.Equal(t, inUse, e.Field("secret/"+name, ".data.password"), name)
	}

	revision = e.Commit(Files{
		"app/secret.example.yaml": Documents(secret("example", "password: meant"), secret("ignored", "password: CHANGEME, more: x")),
	}, "app/flux.yaml")
	awaitHeld(e, "app", revision, "Secret example: ValueInUse")
	e.Succeed("approve", "app")
	e.AwaitReady(revision)
	assert.Equal(t, "bWVhbnQ=", e.Field("secret/example", ".data.password"))
	assert.Equal(t, inUse, e.Field("secret/ignored", ".data.password"))
	assert.Equal(t, inUse, e.Field("secret/flux", ".data.password"))
}

func TestChartSeesWhatItsDependenciesBring(t *testing.T) {
	e := New(t)
	e.Start()
	revision := e.Commit(Files{
		"holdfast.yaml":        Config("path: base", "path: app, dependsOn: [base]"),
		"base/a.yaml":          "kind: [",
		"app/Chart.yaml":       chartFile("app", ""),
		"app/templates/a.yaml": valueMap("found", `{{ dig "data" "value" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "base") }}`),
	})
	e.AwaitReason("app", revision, status.WaitingForDependency)
	e.Deploy(Files{"base/a.yaml": ConfigMap("base", "there")})
	assert.Equal(t, "there", e.Field("configmap/found", ".data.value"))

	e.AwaitReason("app", e.Commit(Files{"base/a.yaml": "kind: [", "app/values.yaml": "# Look again."}), status.WaitingForDependency)
	e.Deploy(Files{"base/a.yaml": ConfigMap("base", "rotated")})
	assert.Equal(t, "rotated", e.Field("configmap/found", ".data.value"))
}

func TestRestartAppliesNoChangeOfARemoteFile(t *testing.T) {
	e := New(t)
	var value atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, ConfigMap("remote", fmt.Sprint(value.Load())))
	}))
	defer server.Close()
	daemon := e.Start("--allow-remote", server.URL)
	revision := e.Deploy(Files{"holdfast.yaml": Config("path: app"), "app/kustomization.yaml": "resources: [" + server.URL + "/a.yaml]"})
	daemon.Stop()
	value.Store(1)
	e.Start("--allow-remote", server.URL)
	assert.Contains(t, e.AwaitReason("app", revision, status.RenderFailed).Condition(status.Ready).Message, "not pinned has changed")
	assert.Equal(t, "0", e.Field("configmap/remote", ".data.value"))
	e.Deploy(nil)
	assert.Equal(t, "1", e.Field("configmap/remote", ".data.value"))
}
