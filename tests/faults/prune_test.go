package faults

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestCommitThatCallsOffAPruneStillKnowsWhatWasApplied(t *testing.T) {
	for _, folder := range []string{"app", "other"} {
		t.Run(folder, func(t *testing.T) {
			e := New(t)
			p := interpose(e)
			first := e.Commit(Files{
				"holdfast.yaml": Config("path: app, prune: always", "path: other"),
				"app/a.yaml":    ConfigMap("a", "old"), "app/b.yaml": ConfigMap("b", "1"), "other/c.yaml": ConfigMap("c", "1"),
			})
			e.Start()
			e.AwaitReady(first)
			e.Patch("configmap/a", "by-hand", `{"data":{"value":"hand"}}`)
			e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.Len(c, path.Drifted, 1) })
			uid := e.UID("configmap/a")

			// The prune has read the object by the time that it writes the records.
			var hasRead, reached atomic.Bool
			released := make(chan struct{})
			release := sync.OnceFunc(func() { close(released) })
			defer release()
			p.set(func(r *http.Request) verdict {
				if strings.HasSuffix(r.URL.Path, "/configmaps/a") {
					hasRead.Store(true)
				} else if hasRead.Load() && isWrite(r) && strings.Contains(r.URL.Path, "-applied-") {
					reached.Store(true)
					return verdict{until: released}
				}
				return verdict{}
			})
			e.Commit(nil, "app/a.yaml")
			e.Eventually(func(c *assert.CollectT) { assert.True(c, reached.Load()) })
			back := e.Commit(Files{folder + "/a.yaml": ConfigMap("a", "new")})
			e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) { assert.Equal(c, back, cluster.Revision) })
			release()
			e.AwaitReady(back)
			assert.Equal(t, "new", e.Field("configmap/a", ".data.value"))
			assert.Equal(t, uid, e.UID("configmap/a"))
		})
	}
}
