package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

func inDoubt(path status.Path) status.Path {
	path.Unknown = []status.Unknown{{ID: deployment("web"), Message: "forbidden"}}
	return path
}

// unchecked has been in doubt for longer than a blip.
func unchecked(path status.Path) status.Path {
	path.Unchecked = &status.Trouble{Reason: status.DriftUnknown, Message: "forbidden", Since: noon}
	return inDoubt(path)
}

func paused(path status.Path, until string) status.Path {
	return ready(path, metav1.ConditionUnknown, status.Paused, "until "+until+", by alice: "+strings.Repeat("why ", 50))
}

func TestStatusesFollowHealthLongAfterTheRollout(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, web())
	db := applied("apps/db", c2)
	h.report(c2, db, web())
	h.report(c2, applying(db), failing(web(), status.Unhealthy, "0 of 2"))
	h.restart()
	h.report(c2, db, web())
	assert.Equal(t, []string{"success", "failure", "success"}, h.states(c1, webSync))
	assert.Equal(t, []string{"success", "failure", "success"}, h.states(c2, summary))
}

func TestACommitThatWasRolledBackStaysRedAndSaysSo(t *testing.T) {
	h := start(t, githubserver.Options{})
	path := applied("apps/web", c2)
	path.Revision, path.Overwritten = c1, []status.Drift{scaledTo(5)}
	h.report(c2, failing(path, status.Unhealthy, "0 of 2"))
	h.report(c2, failing(path, status.RolledBack, strings.Repeat("why ", 100)))
	assert.Equal(t, "1 of 1 path failed, 1 rolled back: apps/web (RolledBack)", h.LatestStatus(c2, summary).Description)
	rolledBack := h.LatestStatus(c2, webSync)
	assert.Equal(t, "failure", rolledBack.State)
	assert.Contains(t, rolledBack.Description, "RolledBack: rolled back to 1111111; why")

	// Git goes back to what is live, which need not count as a change of the path.
	h.restart()
	path.Revision = c3
	h.report(c3, path)
	h.report(c4, applied("apps/web", c4))
	assert.Equal(t, rolledBack, h.LatestStatus(c2, webSync))
	assert.Equal(t, "failure", h.state(c2, summary))
	assert.Equal(t, "success", h.state(c3, summary))
}

func TestACommitThatIsKeptBackIsPendingAndSaysUntilWhen(t *testing.T) {
	overridden := func(o status.Override) status.Path {
		path := ready(web(), metav1.ConditionTrue, o.Kind, status.GitMovedOn+o.String())
		path.Overrides = []status.Override{o}
		return path
	}
	unlock := status.Override{Kind: status.Unlocked, Until: noon}
	for want, path := range map[string]status.Path{
		"Paused: until Monday":         paused(web(), "Monday"),
		"OutsideWindow: until Tuesday": ready(web(), metav1.ConditionUnknown, status.OutsideWindow, "until Tuesday"),
		"Suspended: Git has changed, and is not applied until it is resumed": overridden(status.Override{Kind: status.Suspended}),
		"Pinned: Git has changed, and is not applied until it is resumed":    overridden(status.Override{Kind: status.Pinned}),
		"until 2026-03-04 12:00:00 UTC":                                      overridden(unlock),
	} {
		t.Run(want, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			h.report(c1, web())
			h.report(c1, path)
			h.restart()
			assert.Empty(t, writes(h.report(c1, path)))
			h.report(c2, path)
			for _, shown := range []githubserver.Status{
				h.LatestStatus(c1, webSync), h.LatestStatus(c1, summary), h.LatestStatus(c2, summary),
			} {
				assert.Equal(t, "pending", shown.State)
				assert.Contains(t, shown.Description, want)
			}
			h.report(c2, web())
			assert.Equal(t, []string{"success", "pending", "success"}, h.states(c1, webSync))
			assert.Equal(t, []string{"success", "success"}, []string{h.state(c1, summary), h.state(c2, summary)})
		})
	}
}

func TestAnOvertakenCommitIsGreenOnlyIfEveryPathGotThere(t *testing.T) {
	for name, test := range map[string]struct {
		// live is the last commit that the path applied, and atHead how it fares with the head, which changes it.
		live   string
		atHead func(status.Path) status.Path
		want   string
	}{
		"it is still kept back":  {c1, func(p status.Path) status.Path { return paused(p, "Monday") }, "error"},
		"it fails with the head": {c1, func(p status.Path) status.Path { return failing(p, status.RenderFailed, "") }, "error"},
		"it is on its way":       {c1, applying, "pending"},
		"it got to the commit":   {c2, func(p status.Path) status.Path { return paused(p, "Monday") }, "success"},
		"it went on to the head": {c3, unchanged, "success"},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			db, path := applied("apps/db", c2), applied("apps/web", c3)
			h.report(c2, db, paused(web(), "Monday"))
			path.Revision = test.live
			h.report(c3, db, test.atHead(path))
			assert.Equal(t, test.want, h.state(c2, summary))
		})
	}
}

func TestALongerPauseIsPostedAndHidesNoFailure(t *testing.T) {
	h := start(t, githubserver.Options{})
	db := applied("apps/db", c1)
	h.report(c1, db, paused(web(), "Monday"))
	h.report(c1, failing(db, status.Unhealthy, ""), paused(web(), "Friday"))
	h.report(c1, db, paused(web(), "Friday"))
	assert.Contains(t, h.LatestStatus(c1, webSync).Description, "until Friday")
	assert.Equal(t, []string{"pending", "failure", "pending"}, h.states(c1, summary))
}

func TestAnOverrideThatKeepsNothingBackIsGreenAndAPinLeavesAFailureRed(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, ready(web(), metav1.ConditionTrue, status.Suspended, "suspended"))
	assert.Equal(t, "success", h.state(c1, webSync))
	path := applied("apps/web", c2)
	h.report(c2, failing(path, status.Unhealthy, ""))
	h.report(c2, ready(path, metav1.ConditionTrue, status.Pinned, status.GitMovedOn+"pinned"))
	assert.Equal(t, "failure", h.state(c2, webSync))
}

func TestWhatWasNeverCheckedIsNeverGreen(t *testing.T) {
	h := start(t, githubserver.Options{})
	never := web()
	never.Checked = false
	for _, path := range []status.Path{applying(never), never, inDoubt(web()), unchecked(web()), web()} {
		h.report(c1, path)
	}
	assert.Equal(t, []string{"pending", "error", "success"}, h.states(c1, webSync))
	assert.Equal(t, []string{"pending", "error", "success"}, h.states(c1, summary))
}

func TestWhatCannotBeCheckedAnyMoreLosesItsGreen(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, drifted(web(), scaledTo(5)))
	h.report(c1, web())
	assert.Empty(t, h.report(c1, inDoubt(web())), "it may be a blip")

	h.report(c1, unchecked(web()))
	assert.Equal(t, "DriftUnknown: cannot be checked: forbidden", h.LatestStatus(c1, webSync).Description)
	assert.Equal(t, "1 of 1 path cannot be checked: apps/web", h.LatestStatus(c1, summary).Description)
	restored := unchecked(web())
	restored.Unknown, restored.Checked = nil, false
	h.restart()
	assert.Empty(t, writes(h.report(c1, restored)))

	h.report(c1, web())
	assert.Equal(t, []string{"success", "error", "success"}, h.states(c1, webSync))
	assert.Equal(t, []string{"success", "error", "success"}, h.states(c1, summary))
	assert.Equal(t, []string{"failure", "success", "failure", "success"}, h.states(c1, webDrift))
}

func TestAFleetIsGreenOnlyWhileAllOfItIsKnownToWork(t *testing.T) {
	const context = "holdfast/fleet:hub"
	away := at(c1, web())
	away.Unreachable = "timeout"
	for want, test := range map[string]struct {
		cluster status.Cluster
		state   string
	}{
		"1 of 2 failed: prod (Unhealthy)":           {at(c1, failing(web(), status.Unhealthy, "")), "failure"},
		"1 of 2 cannot be checked: prod":            {at(c1, unchecked(web())), "error"},
		"Kept back from prod: Paused: until Monday": {at(c1, paused(web(), "Monday")), "pending"},
		"1 cluster ready; 1 unreachable: prod":      {away, "pending"},
	} {
		t.Run(want, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			h.report(c1, web())
			h.run()
			fleet := report.NewFleet(h.reporter, "hub")
			go fleet.Run(t.Context())
			show := func(cluster status.Cluster, state string) {
				fleet.Update(c1, []status.Cluster{at(c1, web()), cluster})
				h.eventually(func() bool { return h.state(c1, context) == state })
			}
			show(at(c1, inDoubt(web())), "pending")
			show(at(c1, web()), "success")
			show(test.cluster, test.state)
			assert.Contains(t, h.LatestStatus(c1, context).Description, want)
			show(at(c1, web()), "success")
		})
	}
}
