package faults

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestWebhookThatHangsHoldsUpNoOtherPath(t *testing.T) {
	e := New(t)
	var (
		hanging atomic.Bool
		hung    atomic.Int32
	)
	ended := make(chan struct{})
	e.Mutate(func(request *admissionv1.AdmissionRequest, _ *admissionv1.AdmissionResponse) {
		if hanging.Load() && request.UserInfo.Username == e.User && strings.HasPrefix(request.Name, "slow") {
			hung.Add(1)
			<-ended
		}
	})
	t.Cleanup(func() { close(ended) })
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml":   Config("path: '*', drift: revert"),
		"reverted/a.yaml": ConfigMaps("slow-reverted", 40), "one/a.yaml": ConfigMap("one", "git"), "two/a.yaml": ConfigMap("two", "git"),
		"quick/a.yaml": ConfigMaps("quick", 4), "quick/kept.yaml": ConfigMap("kept", "git"), "quick/gone.yaml": ConfigMap("gone", "git"),
	})
	hanging.Store(true)
	e.Commit(Files{"one/more.yaml": ConfigMaps("slow-one", 20), "two/more.yaml": ConfigMaps("slow-two", 20)})
	e.Eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, hung.Load(), int32(16)) })
	e.Kubectl("annotate", "configmaps", "--all", "by=hand")

	// Each write hangs for 30 seconds.
	const soon = 15 * time.Second
	started := time.Now()
	e.Kubectl("delete", "configmap/kept")
	e.AwaitField("configmap/kept", ".metadata.name", "kept")
	assert.Less(t, time.Since(started), soon, "a revert")

	started = time.Now()
	e.Commit(Files{"quick/new.yaml": ConfigMap("new", "git"), "one/a.yaml": ConfigMap("one", "changed")}, "quick/gone.yaml")
	e.AwaitGone("configmap/gone")
	assert.Less(t, time.Since(started), soon, "a write and a prune")

	hanging.Store(false)
	e.Deploy(Files{"README.md": "the webhook answers again"})
	assert.Equal(t, 21, e.Path("one").Objects)
}

// skewLease makes the daemon's clock seem to be off, in the one place where it shows to others.
func skewLease(t *testing.T, by time.Duration) func(*http.Request) verdict {
	return func(r *http.Request) verdict {
		if r.Method == http.MethodGet || r.Method == http.MethodDelete || !strings.Contains(r.URL.Path, "/leases") {
			return verdict{}
		}
		var lease coordinationv1.Lease
		body, err := io.ReadAll(r.Body)
		if err != nil || !assert.NoError(t, runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &lease)) {
			return verdict{drop: true}
		}
		lease.Spec.RenewTime.Time = time.Now().Add(by)
		body, err = runtime.Encode(scheme.Codecs.LegacyCodec(coordinationv1.SchemeGroupVersion), &lease)
		assert.NoError(t, err)
		r.Header.Set("Content-Type", runtime.ContentTypeJSON)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		return verdict{}
	}
}

func TestCommandsTellWhetherADaemonRunsWhateverItsClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{-time.Minute, time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			e := New(t)
			interpose(e).set(skewLease(t, skew))
			daemon := e.Start()
			e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: revert"), "app/a.yaml": ConfigMap("a", "git")})
			assert.NotContains(t, e.Succeed("status", "-o", "json"), status.NotRunning)
			e.Succeed("suspend", "app", "--reason", "a test")
			assert.Contains(t, e.Holdfast("uninstall", "--timeout=1s").Stderr, "holds")

			daemon.Kill()
			e.Eventually(func(c *assert.CollectT) { assert.Contains(c, e.Succeed("status", "-o", "json"), status.NotRunning) })
		})
	}
}

func TestReadersJudgeAnUnlockByTheDaemonsClock(t *testing.T) {
	e := New(t)
	proxy := interpose(e)
	daemon := e.Start()
	e.Deploy(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": ConfigMap("a", "one")})
	e.Succeed("unlock", "app", "--for", "1h", "--reason", "a test")
	e.Commit(Files{"app/a.yaml": ConfigMap("a", "two")})
	assert.Contains(t, e.Holdfast("diff").Stdout, "unlocked")
	proxy.set(skewLease(t, 2*time.Hour))
	e.Eventually(func(c *assert.CollectT) { assert.Contains(c, e.Holdfast("diff").Stdout, "1 to update") })
	daemon.Stop()
}
