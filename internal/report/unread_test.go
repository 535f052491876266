package report

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// unaskedForge panics at any request.
type unaskedForge struct{ forge.Client }

func (unaskedForge) Host() (host forge.Host) { return host }
func (unaskedForge) Credentials() string     { return "" }

func TestCommitsThatAreNeverReadDoNotPileUp(t *testing.T) {
	w := New(unaskedForge{}, Options{}).worker
	w.pausedUntil = time.Now().Add(time.Hour)
	w.known.track("reported on")
	w.known.commits["reported on"].statuses["sync"] = commitStatus{}
	for i := range 2000 {
		var cluster status.Cluster
		cluster.Revision = strconv.Itoa(i)
		w.step(t.Context(), cluster, nil, false)
		require.NotNil(t, w.known.commits[cluster.Revision])
		require.Less(t, len(w.known.commits), 300)
	}
	require.NotNil(t, w.known.commits["reported on"], "its status may still have to be settled")
}
