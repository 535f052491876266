package report_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

func TestDriftFailureFollowsTheHeadAndIsClearedEverywhere(t *testing.T) {
	for name, channels := range map[string][]config.Channel{
		"with an issue": {config.ChannelStatus, config.ChannelIssue},
		"without one":   {config.ChannelStatus},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			path := applied("apps/web", c4)
			path.Notify = channels
			for _, head := range []string{c2, c1, c3} {
				h.report(head, drifted(path, scaledTo(5)))
			}
			assert.Equal(t, "Drift in Deployment shop/web: spec.replicas", h.LatestStatus(c3, webDrift).Description)

			h.restart()
			h.report(c3, path)
			for _, sha := range []string{c1, c2, c3} {
				assert.Equal(t, []string{"failure", "success"}, h.states(sha, webDrift))
			}
		})
	}
}

func TestDriftFailureLinksToTheIssue(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, drifted(web(), scaledTo(5)))
	assert.Equal(t, h.URL()+"/acme/deploy/issues/1", h.LatestStatus(c1, webDrift).TargetURL)
	assert.Equal(t, []string{"failure"}, h.states(c1, webDrift))
}

func TestTheCommitThatEndsDriftPasses(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, drifted(web(), scaledTo(5)))
	h.report(c2, applied("apps/web", c2))
	assert.Equal(t, "success", h.state(c1, webDrift))
	assert.Equal(t, "success", h.state(c2, webDrift))
}

func TestABranchMovedBackIsStillCleared(t *testing.T) {
	h := start(t, githubserver.Options{})
	for _, head := range []string{c2, c3, c2} {
		h.report(head, drifted(web(), scaledTo(5)))
	}
	h.report(c2, web())
	assert.Equal(t, "success", h.state(c2, webDrift))
	assert.Equal(t, "success", h.state(c3, webDrift))
	h.restart()
	assert.Empty(t, writes(h.report(c2, web())))
}

func TestDoubtIsNeverReportedAsClean(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, drifted(web(), scaledTo(5)))
	unchecked, unknown, stored := web(), web(), web()
	unchecked.Checked = false
	unknown.Unknown = []status.Unknown{{ID: deployment("web"), Message: "forbidden"}}
	stored.Notify, stored.ShowValues = nil, ""
	partial := drifted(unchecked, status.Drift{ID: deployment("other"), Deleted: true})
	for _, path := range []status.Path{unchecked, unknown, stored, partial} {
		assert.Empty(t, h.report(c1, path))
	}
	h.restart()
	assert.Empty(t, writes(h.report(c1)), "paths that are not listed yet have not vanished")
}

func TestReportsEndWithTheReason(t *testing.T) {
	off, silenced := web(), drifted(web(), scaledTo(5))
	off.Drift, off.Checked = config.DriftOff, false
	silenced.Notify = []config.Channel{}
	for reason, path := range map[string]status.Path{
		"switched off":           off,
		"notify setting changed": silenced,
		"no longer manages":      applied("apps/db", c2),
	} {
		t.Run(reason, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			h.report(c1, drifted(web(), scaledTo(5)))
			h.report(c2, path)
			assert.Equal(t, "success", h.state(c1, webDrift))
			assert.Contains(t, h.LatestStatus(c1, webDrift).Description, reason)
			assert.Equal(t, "closed", h.onlyIssue().State)
			assert.Contains(t, h.onlyIssue().Body, reason)
		})
	}
}

func TestEachRevertIsAnnouncedOnce(t *testing.T) {
	h := start(t, githubserver.Options{})
	path, first, second := web(), scaledTo(5), scaledTo(5)
	second.Time = noon.Add(time.Minute)
	path.Drift = config.DriftRevert
	h.report(c1, path)
	path.LastRevert = &first
	h.report(c1, path)
	path.LastRevert = &second
	h.report(c1, path)
	assert.Equal(t, []string{"success", "success"}, h.states(c1, webDrift))
	assert.Equal(t, "Reverted drift of 2026-03-04 12:01:00 UTC in Deployment shop/web: spec.replicas",
		h.LatestStatus(c1, webDrift).Description)

	h.report(c2, path)
	h.restart()
	h.report(c2, path)
	assert.Empty(t, h.states(c2, webDrift))
	assert.Empty(t, h.Issues())
}
