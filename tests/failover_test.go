package tests

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func standingBy(e *Env, args ...string) *Daemon {
	daemon := e.Start(args...)
	daemon.AwaitLog("standing by")
	return daemon
}

func TestStandbyFinishesTheSyncOfAKilledLeader(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	// The leader's tenth creation hangs until it is killed.
	var creations atomic.Int32
	killed, kill := context.WithCancel(t.Context())
	defer kill()
	e.Mutate(func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
		if strings.HasPrefix(request.Name, "new") && creations.Add(1) == 10 {
			<-killed.Done()
			response.Allowed = false
		}
	})
	first := e.Commit(Files{"holdfast.yaml": Config("path: app", "path: open, drift: revert, notify: []", "path: many"),
		"app/a.yaml": ConfigMap("a", "1"), "open/a.yaml": ConfigMap("open", "1"), "many/all.yaml": ConfigMaps("old", 1)})
	leader := e.Start("--poll", "1h", "--concurrency", "1")
	e.AwaitReady(first)
	standby := standingBy(e, "--poll", "1h")
	setValue(e, "a", "edited")
	awaitIssue(e, github, "open", "data.value")
	e.Succeed("unlock", "open", "--for", "1h", "--reason", "an outage")
	setValue(e, "open", "hotfix")

	second := e.Commit(Files{"many/all.yaml": ConfigMaps("new", 30)})
	assert.Equal(t, http.StatusAccepted, standby.Deliver(WebhookSecret))
	e.Eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, creations.Load(), int32(10)) })
	leader.Kill()
	kill()

	e.AwaitReason("many", second, status.Applied)
	standby.AwaitLog(second[:7] + ": 21 created")
	assert.False(t, e.Exists("configmap/old0"))
	assert.Equal(t, 30, strings.Count(e.Kubectl("get", "configmaps", "-o", "name"), "/new"))
	e.AwaitDrift("open", "ConfigMap open: data.value: 1 -> hotfix")
	setValue(e, "a", "42")
	awaitIssue(e, github, "open", `+ "42"`)
	assert.Equal(t, "hotfix", e.Field("configmap/open", ".data.value"))
	e.Succeed("lock", "open")
	e.AwaitField("configmap/open", ".data.value", "1")
}

func TestStandbyAnswersAdmissionWithAndWithoutTheLeader(t *testing.T) {
	e := New(t)
	withAdmission(e)
	// The API server calls only the standby's address.
	first := e.Commit(Files{
		"holdfast.yaml": Config("path: app, drift: block"),
		"app/a.yaml":    Documents(ConfigMap("a", "1"), ConfigMap("b", "1")),
	})
	leader := e.Start("--admission-listen", "127.0.0.1:0")
	e.AwaitReady(first)
	standingBy(e)
	awaitSynced(e, "app", status.SyncActive)
	user := e.Person("second")
	edit := func(name string) []string {
		return []string{"patch", "configmap/" + name, "--patch", `{"data":{"value":"edited"}}`}
	}
	assert.Contains(t, denial(user, edit("a")...), "holdfast unlock app")
	e.Eventually(func(c *assert.CollectT) { assert.NotEmpty(c, history(e, "--type", "denial", "--user", "second")) })
	e.Deploy(Files{"app/a.yaml": Documents(ConfigMap("a", "2"), ConfigMap("b", "1"))})
	e.Succeed("unlock", "app", "ConfigMap/b", "--for", "1h", "--reason", "an outage")

	leader.Kill()
	assert.Contains(t, denial(user, edit("a")...), "data.value")
	user.Do(edit("b")...)
	e.Commit(Files{"app/a.yaml": Documents(ConfigMap("a", "3"), ConfigMap("b", "1"))})
	e.AwaitField("configmap/a", ".data.value", "3")
	assert.Contains(t, denial(user, edit("a")...), "data.value")
	assert.Equal(t, "edited", e.Field("configmap/b", ".data.value"))
}

func TestLeaderThatWakesWithoutItsLeaseWritesNothing(t *testing.T) {
	e := New(t)
	leader := running(e, "drift: revert", ConfigMap("a", "1"))
	frozen := *e
	var err error
	e.Kubeconfig, err = Cluster.UserKubeconfig(e.User + "-standby")
	require.NoError(t, err)
	standingBy(e)
	leader.Signal(syscall.SIGSTOP)
	// Once awake, the leader takes both for drift.
	setValue(e, "a", "edited")
	e.Deploy(Files{"app/all.yaml": ConfigMap("a", "2")})
	woken := time.Now()
	leader.Signal(syscall.SIGCONT)
	leader.AwaitLog("stopped writing")
	for _, request := range frozen.Requests(woken) {
		assert.Contains(t, []string{"get", "list", "watch"}, request.Verb, "%+v", request)
	}
	assert.Equal(t, "2", e.Field("configmap/a", ".data.value"))
}

func TestStandbyHubTakesOverTheFleet(t *testing.T) {
	e := New(t)
	north, _ := e.Members("north", "south")
	north.Join("")
	first := e.Commit(Files{"holdfast.yaml": Config(`path: app, clusters: "*"`), "app/a.yaml": ConfigMap("a", "1")})
	leader := e.Start("--hub", "--poll", "1h")
	north.AwaitReady(first)
	standby := standingBy(e, "--hub", "--poll", "1h")
	second := e.Commit(Files{"app/a.yaml": ConfigMap("a", "2")})
	standby.Deliver(WebhookSecret)
	north.AwaitReady(second)
	leader.Kill()
	north.AwaitReady(e.Commit(Files{"app/a.yaml": ConfigMap("a", "3")}))
	assert.Equal(t, "3", north.Field("configmap/a", ".data.value"))
}
