package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestConfinedPathHasNoSayOverWhatItsAccountCannotTouch(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "role", "team", "--verb", "*", "--resource", "configmaps")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team")
	e.Start()
	stays := Documents(ConfigMaps("m", 3), Service("taken"))
	e.Deploy(Files{
		"holdfast.yaml": Config("path: infra", "path: team, serviceAccount: $NS/team"), "team/own.yaml": ConfigMap("own", "1"),
		"infra/all.yaml": Documents(stays, Service("goes"), Service("named"), Namespace("$NS-more")),
	})
	infraIsReady := func(revision string) {
		t.Helper()
		e.AwaitPath("team", func(c *assert.CollectT, path status.Path) { assert.True(c, path.IsSettled(revision)) })
		e.AwaitReason("infra", revision, status.Applied)
	}
	revision := e.Commit(Files{
		"team/theirs.yaml": Documents(Service("taken"), Service("goes"), Service("later"),
			inNamespace("$NS-more", ConfigMap("inside", "1"))),
	})
	assert.Contains(t, e.AwaitReason("team", revision, status.ApplyFailed).Condition(status.Ready).Message, "may not write it")
	infraIsReady(revision)

	infraIsReady(e.Commit(Files{"infra/all.yaml": Documents(stays, Service("later"), Service("named"))}))
	assert.False(t, e.Exists("service/goes") || e.Exists("namespace/$NS-more"))
	assert.True(t, e.Exists("service/later"))

	infraIsReady(e.Commit(Files{"infra/all.yaml": stays, "team/theirs.yaml": "kind: [ named later"}))
	assert.False(t, e.Exists("service/named"))
}
