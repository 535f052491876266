package dashboard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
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
