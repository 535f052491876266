package dashboard

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestOnlyAPathThatIsLiveHealthyAndCheckedIsSynced(t *testing.T) {
	with := func(ready status.Condition) status.Path {
		return status.Path{Checked: true, Conditions: []status.Condition{ready}}
	}
	first := with(status.Succeeding(status.Applied, ""))
	first.Checked = false
	never := first
	never.Unchecked = &status.Trouble{Message: "not compared"}
	for _, test := range []struct {
		path status.Path
		want State
		why  string
	}{
		{with(status.Succeeding(status.Applied, "")), synced, ""},
		{with(status.Failing(status.Unhealthy, "0 of 2")), failed, "0 of 2"},
		{with(status.Failing(status.RolledBack, "rolled back")), failed, "rolled back"},
		{with(status.Progressing(status.Paused, "until Monday")), paused, "until Monday"},
		{with(status.Progressing(status.OutsideWindow, "until Friday")), paused, "until Friday"},
		{first, working, "Applied"},
		{never, unknown, "not compared"},
	} {
		states := StatesOf(status.Cluster{}, test.path)
		assert.Equal(t, []State{test.want}, states, test.why)
		assert.Equal(t, test.why, cell{States: states, Path: &test.path}.Why())
	}
}
