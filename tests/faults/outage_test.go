package faults

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

var twoPolicies = Files{
	"holdfast.yaml":   Config("path: reported", "path: reverted, drift: revert"),
	"reported/a.yaml": ConfigMaps("reported", 2), "reverted/a.yaml": ConfigMaps("reverted", 2),
}

func editAndDelete(e *Env) {
	for _, name := range []string{"reported", "reverted"} {
		e.Patch("configmap/"+name+"0", "kubectl-patch", `{"data":{"value":"hand"}}`)
		e.Kubectl("delete", "configmap/"+name+"1")
	}
}

func assertNothingMissed(e *Env) {
	e.T.Helper()
	e.AwaitDrift("reported", "ConfigMap reported0: data.value: 1 -> hand", "ConfigMap reported1: deleted")
	e.AwaitField("configmap/reverted0", ".data.value", "1")
	e.AwaitField("configmap/reverted1", ".data.value", "1")
	e.AwaitDrift("reverted")
}

func TestBrokenWatchIsUnknownAndMissesNothingAfter410(t *testing.T) {
	e := New(t)
	p := interpose(e)
	revision := e.Commit(twoPolicies)
	e.Start()
	e.AwaitReady(revision)
	p.set(func(r *http.Request) verdict {
		if r.URL.Path == "/api/v1/configmaps" {
			return verdict{code: http.StatusServiceUnavailable}
		}
		return verdict{}
	})
	p.cutWatches()
	e.AwaitPath("reported", func(c *assert.CollectT, path status.Path) {
		assert.Len(c, path.Unknown, 2)
		assert.False(c, path.Clean())
		assert.Equal(c, metav1.ConditionUnknown, path.Condition(status.Synced).Status)
	})
	assert.Contains(t, e.Succeed("status"), "2 objects cannot be checked")
	editAndDelete(e)
	expired := false
	p.set(func(r *http.Request) verdict {
		if r.URL.Path == "/api/v1/configmaps" && isWatch(r) && !expired {
			expired = true
			return verdict{code: http.StatusGone}
		}
		return verdict{}
	})
	assertNothingMissed(e)
}

func TestAPIServerRestartMissesNothing(t *testing.T) {
	e := NewSerial(t)
	p := interpose(e)
	revision := e.Commit(twoPolicies)
	daemon := e.Start()
	e.AwaitReady(revision)
	Cluster.StopAPIServer()
	revision = e.Commit(Files{"reverted/b.yaml": ConfigMap("meanwhile", "1")})
	// The edits are made before Holdfast can reach the new server.
	p.set(func(*http.Request) verdict { return verdict{drop: true} })
	require.NoError(t, Cluster.StartAPIServer(t.Context()))
	editAndDelete(e)
	p.set(nil)
	assertNothingMissed(e)
	e.AwaitReason("reverted", revision, status.Applied)
	e.AwaitReason("reported", revision, status.Missing)

	p.set(func(*http.Request) verdict { return verdict{drop: true} })
	daemon.AwaitLog("stopped writing")
	p.set(nil)
	e.AwaitReason("reverted", e.Commit(Files{"reverted/b.yaml": ConfigMap("meanwhile", "2")}), status.Applied)
	assertNothingMissed(e)
}

func TestSuccessorTakesOverWhenAKilledWritersLeaseExpires(t *testing.T) {
	e := New(t)
	revision := e.Commit(twoPolicies)
	daemon := e.Start()
	e.AwaitReady(revision)
	daemon.Kill()
	e.Commit(Files{"reverted/b.yaml": ConfigMap("after", "1")})
	result := e.Sync()
	assert.Zero(t, result.Code, result.Stderr)
	assert.Contains(t, result.Stdout, "1 created, 4 unchanged")
}

// The daemon dies after it has changed the cluster and before it has recorded
// that, and Git then goes back to what the record says.
func TestCommitUndoneAfterACrashIsUndoneInTheCluster(t *testing.T) {
	for _, policy := range []string{"notify", "off"} {
		t.Run(policy, func(t *testing.T) {
			e := New(t)
			p := interpose(e)
			before := Files{
				"holdfast.yaml": Config("path: app, drift: " + policy),
				"app/a.yaml":    Documents(Deployment("web", "web:1"), ConfigMap("pruned", "1")),
			}
			changes := map[string]string{
				"PATCH": Documents(strings.Replace(Deployment("web", "web:2"), "          args: [serve, --fast]\n", "", 1),
					ConfigMap("pruned", "1")),
				"DELETE": Deployment("web", "web:1"),
			}
			for method, after := range changes {
				revision := e.Commit(before)
				daemon := e.Start()
				e.AwaitReady(revision)
				// The first attempt meets a conflict, as it does when a controller has just written.
				conflicted, written := false, false
				p.set(func(r *http.Request) verdict {
					switch {
					case written || r.Method != method:
						return verdict{drop: written && isWrite(r)}
					case !conflicted:
						conflicted = true
						return verdict{code: http.StatusConflict}
					}
					return verdict{accepted: func() { written = true }}
				})
				e.Commit(Files{"app/a.yaml": after})
				e.Eventually(func(c *assert.CollectT) {
					assert.True(c, e.Field("deployment/web", Image) == "web:2" || !e.Exists("configmap/pruned"))
				})
				daemon.Kill()
				p.set(nil)
				expireLease(e)

				revision = e.Commit(before)
				daemon = e.Start()
				e.AwaitReady(revision)
				assert.Equal(t, "web:1", e.Field("deployment/web", Image))
				assert.Equal(t, `["serve","--fast"]`, e.Field("deployment/web", ".spec.template.spec.containers[0].args"))
				assert.True(t, e.Exists("configmap/pruned"))
				e.AwaitDrift("app")
				daemon.Stop()
			}
		})
	}
}

func TestCommitThatUndoesAWriteWithALostReplyDoesNotTrustTheWatch(t *testing.T) {
	e := New(t)
	p := interpose(e)
	first := e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": ConfigMap("a", "1")})
	e.Start()
	e.AwaitReady(first)
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.True(c, path.Checked) })

	isOwnWatch := func(r *http.Request) bool { return r.URL.Path == "/api/v1/configmaps" }
	written := false
	p.set(func(r *http.Request) verdict {
		if strings.HasSuffix(r.URL.Path, "/configmaps/a") && isWrite(r) {
			late := !written
			written = true
			return verdict{drop: true, late: late}
		}
		return verdict{drop: isOwnWatch(r)}
	})
	p.cutWatchesOf("/api/v1/configmaps")
	e.AwaitReason("app", e.Commit(Files{"app/a.yaml": ConfigMap("a", "2")}), status.ApplyFailed)
	require.Equal(t, "2", e.Field("configmap/a", ".data.value"))

	back := e.Commit(Files{"app/a.yaml": ConfigMap("a", "1")})
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.Equal(c, back, path.AttemptedRevision) })
	p.set(func(r *http.Request) verdict { return verdict{drop: isOwnWatch(r)} })
	e.AwaitReason("app", back, status.Applied)
	assert.Equal(t, "1", e.Field("configmap/a", ".data.value"))
}
