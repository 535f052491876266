package audit

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestDeployments(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(1e9+second), 0) }
	result := func(second int, revision string, fetched int, reason status.Reason) Entry {
		return Entry{
			Time: at(second), Type: Sync, Path: "web", Revision: "head", Reason: reason,
			Failed:  reason != status.Applied && reason != status.WaitingForHealth && reason != status.Paused,
			Rollout: &Rollout{Revision: revision, Started: at(fetched), Ready: reason == status.Applied},
		}
	}
	override := func(second int, kind Type, user string) Entry {
		return Entry{Time: at(second), Type: kind, Path: "web", User: user}
	}
	first := result(2, "a", 0, status.Applied)
	for name, c := range map[string]struct {
		entries []Entry
		want    []string
	}{
		"a wait for health counts": {
			[]Entry{result(1, "a", 0, status.WaitingForHealth), result(30, "a", 0, status.Applied)}, []string{"a deployed 30s"},
		},
		"other paths and single writes do not": {
			[]Entry{
				first,
				{Type: Sync, Path: "web2", Revision: "b", Reason: status.Applied},
				{Type: Sync, Path: "web", Revision: "b", Object: resource.ID{Kind: "Job"}},
			},
			[]string{"a deployed 2s"},
		},
		"a later failure is no deployment": {[]Entry{first, result(99, "a", 0, status.Unhealthy)}, []string{"a deployed 2s relapsed"}},
		"nor is its end": {
			[]Entry{first, result(99, "a", 0, status.Unhealthy), result(120, "a", 0, status.Applied)}, []string{"a deployed 2s"},
		},
		"a retry that works": {
			[]Entry{result(1, "a", 0, status.ApplyFailed), result(9, "a", 0, status.Applied)}, []string{"a deployed 9s"},
		},
		"overtaken": {
			[]Entry{result(1, "a", 0, status.WaitingForHealth), result(5, "b", 4, status.WaitingForHealth)},
			[]string{"b deploying", "a replaced"},
		},
		"a pause is not timed": {
			[]Entry{result(1, "a", 0, status.Paused), result(900, "a", 0, status.WaitingForHealth), result(910, "a", 0, status.Applied)},
			[]string{"a deployed 10s"},
		},
		"a rollback, and its end": {
			[]Entry{
				first, result(20, "b", 10, status.Unhealthy), override(30, Rollback, "bob"), result(31, "a", 31, status.RollingBack),
				result(35, "a", 31, status.RolledBack), override(60, Resume, "eve"), result(63, "b", 10, status.Applied),
			},
			[]string{"b deployed 3s resume eve", "a deployed 5s rollback bob", "b failed 10s rolled back", "a deployed 2s"},
		},
		"a resume that deployed nothing": {
			[]Entry{first, override(9, Resume, "eve"), result(52, "b", 50, status.Applied)}, []string{"b deployed 2s", "a deployed 2s"},
		},
		"from an earlier version": {
			[]Entry{{Time: at(1), Type: Sync, Path: "web", Revision: "a", Reason: status.Applied}}, []string{"a deployed 0s"},
		},
	} {
		var got []string
		for _, d := range Deployments(c.entries, "web") {
			line := fmt.Sprint(d.Revision, " ", d.Result)
			if !d.Ended.IsZero() {
				line += " " + d.Ended.Sub(d.Started).String()
			}
			if d.Cause != nil {
				line += fmt.Sprint(" ", d.Cause.Type, " ", d.Cause.User)
			}
			if d.Relapsed {
				line += " relapsed"
			}
			if d.RolledBack {
				line += " rolled back"
			}
			got = append(got, line)
		}
		assert.Equal(t, c.want, got, name)
	}
}
