package faults

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// chaosTemplates has an object for each way in which a chart can depend on its cluster.
const chaosTemplates = `
{{- if not (lookup "v1" "Secret" .Release.Namespace "once") }}
{apiVersion: v1, kind: Secret, metadata: {name: once}, stringData: {password: {{ randAlphaNum 20 | quote }}}}
{{- end }}
---
{{- $password := dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "kept") }}
{apiVersion: v1, kind: Secret, metadata: {name: kept}, data: {password: {{ $password | quote }}}}
---
{{- if .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: conditional}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 0
  selector: {matchLabels: {app: app}}
  template:
    metadata:
      labels: {app: app}
      annotations:
        value: {{ .Values.value | quote }}
        own: {{ $password | sha256sum | quote }}
        outside: {{ (lookup "v1" "Secret" .Release.Namespace "outside").data.word | sha256sum | quote }}
    spec: {containers: [{name: app, image: app}]}
`

func (c *chaos) setUp() {
	c.Kubectl("create", "namespace", c.NS)
	c.Kubectl("create", "secret", "generic", "outside", "--from-literal", "word=first")
	installWidgets(c.Env, "")
}

// awaitAnswer waits until a daemon that has just started has stored what it makes of a fault.
func (c *chaos) awaitAnswer(shows func(status.Cluster) bool) {
	c.AwaitStatus(func(collect *assert.CollectT, cluster status.Cluster) {
		assert.True(collect, shows(cluster), "%+v", cluster)
		assert.False(collect, slices.ContainsFunc(cluster.Paths, func(path status.Path) bool { return !path.Checked }), "%+v", cluster)
	})
}

func (c *chaos) killWithGitDown() {
	c.interrupt()
	c.daemon.Kill()
	c.Git.SetFault(gitserver.Fault{Status: http.StatusBadGateway})
	expireLease(c.Env)
	c.start()
	c.awaitAnswer(func(cluster status.Cluster) bool { return cluster.FetchError != "" })
}

// editAndCommit gives the objects of the path that reverts new values, which it returns as manifests.
func (c *chaos) editAndCommit() string {
	var manifests []string
	for _, name := range slices.Sorted(maps.Keys(c.model)) {
		if c.model[name].path == "reverted" {
			c.model[name] = entry{"reverted", fmt.Sprint("edit-", c.random.Uint32())}
			manifests = append(manifests, ConfigMap(name, c.model[name].value))
		}
	}
	c.commit()
	return Documents(manifests...)
}

// takeOver makes the same edits in Git and by hand.
func (c *chaos) takeOver() {
	if manifests := c.editAndCommit(); manifests != Documents() {
		c.KubectlWith("---\n"+manifests, "apply", "--server-side", "--force-conflicts", "--field-manager", "by-hand", "-f", "-")
	}
	c.history.know()
}

func (c *chaos) takeOverWhileDown() {
	c.daemon.Stop()
	c.takeOver()
	c.start()
}

func (c *chaos) takeOverInAnUnlock() {
	c.Succeed("unlock", "reverted", "--for", "1h", "--reason", "an incident")
	c.takeOver()
	c.Succeed("lock", "reverted")
}

func (c *chaos) pinAndResume() {
	pinned, before := c.revision, maps.Clone(c.model)
	c.editAndCommit()
	c.check(c.history.round)
	c.history.add(before, c.chartValue)
	c.Succeed("pin", "reverted", "--revision", pinned)
	c.AwaitPath("reverted", func(collect *assert.CollectT, path status.Path) { assert.Equal(collect, pinned, path.Revision) })
	c.history.know()
	c.daemon.Stop()
	c.start()
	c.history.add(c.model, c.chartValue)
	c.Succeed("resume", "reverted")
	c.AwaitPath("reverted", func(collect *assert.CollectT, path status.Path) { assert.Equal(collect, c.revision, path.Revision) })
}

func (c *chaos) restartWithAPIDown() {
	c.daemon.Stop()
	defer takeAPIDown(c.Env)()
	c.start()
	c.awaitAnswer(func(cluster status.Cluster) bool {
		return slices.ContainsFunc(cluster.Paths, func(path status.Path) bool { return path.Path == "owners" && !path.Clean() })
	})
}

func (c *chaos) restartAfterSecretsChange() {
	c.daemon.Stop()
	password := c.Field("secret/kept", ".data.password")
	c.Patch("secret/outside", "kubectl-patch", fmt.Sprintf(`{"stringData":{"word":"%d"}}`, c.random.Uint32()))
	c.Patch("secret/kept", "kubectl-patch", `{"stringData":{"password":"by hand"}}`)
	c.start()
	c.AwaitField("secret/kept", ".data.password", password)
}

// renameOwnerDuring has Git rename the owner of the volume while the fault strikes, and take that back once it is held.
func (c *chaos) renameOwnerDuring(fault func()) {
	c.owner = "renamed"
	fault()
	c.AwaitReason("owners", c.revision, status.PruneHeld)
	c.owner = "db"
	c.commit()
}
