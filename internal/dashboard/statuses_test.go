package dashboard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestAStandbyMarksWhatItLastReadAsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withPaths("apps/web")
		d := serving(t, Cluster{Name: "a", Store: f})
		assert.NotContains(t, get(d, "/").Body.String(), "stale")
		f.dead = true
		for range 4 {
			time.Sleep(10 * time.Second)
			get(d, "/")
		}
		page := get(d, "/").Body.String()
		assert.Regexp(t, `(?s)last known state, from 4\d s ago.*apps/web.*stale.*synced`, page)
	})
}

func TestAWriterThatLostItsLeaseGivesWayToTheStoredStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := withPaths("stored")
		stored.dead = true
		d := serving(t, Cluster{Name: "a", Store: stored, Writer: withPaths("remembered"), LostAt: time.Now().Add(-5 * time.Minute)})
		assert.Regexp(t, `(?s)last known state, from 5 min 1 s ago.*remembered.*stale`, get(d, "/").Body.String())
		time.Sleep(readTimeout)
		synctest.Wait()
		stored.dead = false
		time.Sleep(longestPause)
		assert.NotRegexp(t, "remembered|stale", get(d, "/").Body.String())
	})
}

func TestALastKnownStateLeavesOutWhatTheOutageMadeUnknown(t *testing.T) {
	cluster := clusterStatus{Cluster: withPaths("app").status, KnownAt: time.Now()}
	cluster.Unreachable = "connection refused"
	path := &cluster.Paths[0]
	path.Unknown = []status.Unknown{{Message: "cannot watch configmaps"}}
	assert.Equal(t, []State{synced}, cellOf(cluster, path).States)
	path.Unchecked = &status.Trouble{Since: time.Now().Add(-time.Hour)}
	assert.Equal(t, []State{unknown}, cellOf(cluster, path).States)
}
