package trouble

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const timeout = 5 * time.Minute

// daemon keeps what a judge rules in the status of one path, as a Tracker does.
type daemon struct {
	judge   judge
	cluster status.Cluster
	mayPass bool
	now     time.Time
	due     time.Time
	entries []audit.Entry
}

func newDaemon() *daemon {
	return &daemon{now: time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC), cluster: status.Cluster{Revision: "c1", Paths: []status.Path{{
		Path: "web", Revision: "c1", AttemptedRevision: "c1", ChangedRevision: "c1", Checked: true, ShowValues: config.ShowAuto,
		Notify: []config.Channel{config.ChannelChat}, Conditions: []status.Condition{status.Succeeding(status.Applied, "")},
	}}}}
}

func (d *daemon) path() *status.Path { return &d.cluster.Paths[0] }

// take rules after each step, and returns the messages of all entries so far.
func (d *daemon) take(steps ...step) (told []string) {
	for _, change := range steps {
		change(d)
		ruled := d.judge.rule(d.cluster, func(string) pathFacts { return pathFacts{d.mayPass, timeout} }, d.now)
		d.cluster.Failure, d.due, d.entries = ruled.cluster, ruled.due, append(d.entries, ruled.news...)
		if troubles, changed := ruled.changed["web"]; changed {
			d.path().Troubles = troubles
		}
	}
	for _, entry := range d.entries {
		told = append(told, fields.Withhold(entry.Message))
	}
	return told
}

type step func(*daemon)

func is(ready status.Condition) step {
	return func(d *daemon) { d.path().Conditions = []status.Condition{ready} }
}

func fails(reason status.Reason) step { return is(status.Failing(reason, "why")) }
func after(pause time.Duration) step  { return func(d *daemon) { d.now = d.now.Add(pause) } }

func commit(revision string) step {
	return func(d *daemon) {
		d.path().ChangedRevision, d.path().AttemptedRevision = revision, revision
		is(status.Progressing(status.Applying, ""))(d)
	}
}

func recovers(d *daemon) { is(status.Succeeding(status.Applied, ""))(d) }
func restarts(d *daemon) { d.judge, d.path().Unknown, d.path().Checked = judge{}, nil, false }
func outage(d *daemon)   { d.mayPass = true }
func blinded(d *daemon) {
	d.path().Unknown, d.path().Checked = []status.Unknown{{Message: "forbidden"}}, true
}
func sees(d *daemon)        { d.path().Unknown, d.path().Checked = nil, true }
func removed(d *daemon)     { d.cluster.Paths = nil }
func unreachable(d *daemon) { d.cluster.Unreachable = "dial 10.1.2.3" }
func reachable(d *daemon)   { d.cluster.Unreachable = "" }

func configError(text string) step {
	return func(d *daemon) {
		d.cluster.ConfigError = text
		fails(status.ConfigInvalid)(d)
	}
}

func TestWhatIsTold(t *testing.T) {
	const failed, ready = "failed at commit c1 (ApplyFailed): why", "ready again at commit c1 (Applied)"
	const unchecked = "cannot be checked: forbidden"
	refused := fails(status.ApplyFailed)
	for name, test := range map[string]struct {
		steps []step
		want  []string
	}{
		"a failure and its end": {[]step{refused, recovers, recovers}, []string{failed, ready}},
		"no retry, restart or further commit": {
			[]step{refused, refused, restarts, sees, commit("c2"), fails(status.Unhealthy), commit("c3")}, []string{failed},
		},
		"a rollback, once": {
			[]step{refused, fails(status.RolledBack), restarts, fails(status.RolledBack)},
			[]string{failed, "failed at commit c1 (RolledBack): why"},
		},
		"the start and the end of a rollback, but no later wait": {
			[]step{fails(status.RollingBack), fails(status.RolledBack), fails(status.RollingBack), fails(status.RolledBack)},
			[]string{"failed at commit c1 (RollingBack): why", "failed at commit c1 (RolledBack): why"},
		},
		"a rollback that fails": {
			[]step{fails(status.Unhealthy), fails(status.RollingBack), refused, refused},
			[]string{"failed at commit c1 (Unhealthy): why", failed},
		},
		"no wait, and no failure of another": {steps: []step{
			fails(status.PruneHeld), fails(status.WaitingForDependency), fails(status.WaitingForWave),
			is(status.Progressing(status.Paused, "until noon")), after(time.Hour),
		}},
		"a removal":             {[]step{refused, removed, removed}, []string{failed, "Holdfast no longer manages this path"}},
		"no short outage":       {steps: []step{outage, refused, after(blip - 1), recovers, refused, after(blip - 1)}},
		"a long outage":         {[]step{outage, refused, after(blip)}, []string{failed}},
		"no short blindness":    {steps: []step{blinded, after(blip - 1), sees, blinded, after(blip - 1)}},
		"a long one, once":      {[]step{blinded, after(blip), restarts, after(time.Hour), blinded}, []string{unchecked}},
		"its end":               {[]step{blinded, after(blip), sees}, []string{unchecked, "no longer unchecked"}},
		"no slow first check":   {steps: []step{restarts, after(timeout), sees}},
		"one that never ends":   {[]step{restarts, after(timeout + blip)}, []string{"cannot be checked: it has not been compared yet"}},
		"none under drift: off": {steps: []step{func(d *daemon) { d.path().Drift = config.DriftOff }, restarts, after(time.Hour)}},
		"nothing until the settings are known": {
			steps: []step{func(d *daemon) { d.path().Notify, d.path().ShowValues = nil, "" }, refused},
		},
		"a broken configuration, for all paths": {
			[]step{configError("line 3"), restarts, configError("line 4"), configError("")},
			[]string{"commit c1 deploys nothing: line 3", "commits are deployed again"},
		},
		"no member that is back at once": {steps: []step{unreachable, after(blip - 1), reachable}},
		"a member that is away, and nothing that follows from it": {
			[]step{unreachable, blinded, refused, after(time.Hour), reachable, after(blip - 1), sees, recovers},
			[]string{"the cluster cannot be reached: (hidden)", "the cluster answers again"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDaemon()
			assert.Equal(t, test.want, d.take(test.steps...))
			for _, entry := range d.entries {
				assert.Contains(t, entry.Notify, config.ChannelChat, entry.Message)
			}
		})
	}
}

func TestARulingIsDueOnlyWhileABlipLasts(t *testing.T) {
	d := newDaemon()
	start := d.now
	d.take(blinded, after(time.Second))
	assert.Equal(t, start.Add(blip), d.due)
	d.take(after(blip))
	assert.Zero(t, d.due)
	assert.Equal(t, start, d.path().Unchecked.Since)
}

func TestAFailureFollowsItsCauseAndKnowsWhetherItsCommitWorked(t *testing.T) {
	d := newDaemon()
	start := d.now
	d.path().LastHealthyRevision, d.path().AttemptedRevision = "c2", "c2"
	elsewhere := func(d *daemon) { d.path().AttemptedRevision = "c3" }
	d.take(fails(status.Unhealthy), elsewhere)
	require.Equal(t, &status.Trouble{Reason: status.Unhealthy, Message: "why", Since: start, Revision: "c1", WasHealthy: true},
		d.path().Failure)

	d.take(after(time.Hour), commit("c4"), fails(status.RenderFailed))
	assert.Equal(t, &status.Trouble{Reason: status.RenderFailed, Message: "why", Since: start, Revision: "c4"}, d.path().Failure)
	assert.True(t, slices.ContainsFunc(d.entries, func(entry audit.Entry) bool { return entry.Failed && entry.Path == "web" }))
}
