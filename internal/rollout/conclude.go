package rollout

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// conclude publishes the outcome, and reports whether the path has ceased to exist.
func (ps *pass) conclude(ctx context.Context, outcome managed.Outcome) (gone bool) {
	// Reverts may have left new baselines, whatever else the pass did.
	if err := ps.FlushRecords(ctx); err != nil || outcome.Retries {
		ps.retry = ps.retry.Failed(ps.Progress)
		ps.RunAgainIn(time.Until(ps.retry.At))
	} else {
		ps.retry = managed.Retry{Progress: ps.Progress}
	}
	for _, step := range ps.Done {
		if ps.done.Add(plan.Step{Action: step.Action}); !ps.Path().Object(step.ID).Exists() {
			delete(ps.health.readings, step.ID)
		}
	}
	if ps.Target.Snapshot != nil {
		ps.recordHolds(outcome)
		ps.recordResult(outcome)
	}
	isReady := outcome.Ready.Status == metav1.ConditionTrue
	if ps.Target.Dropped && isReady && ps.retire(ctx) {
		return true
	}
	ps.Update(func(c *managed.Change) {
		p := c.Edit(ps.Name)
		if last := p.Outcome; p.Concluded != ps.Target || last.Ready != outcome.Ready ||
			last.Available != outcome.Available || last.Transient != outcome.Transient || last.Behind != outcome.Behind {
			c.WakeOthers(ps.Name)
		}
		p.Outcome, p.Concluded, p.Answered, p.Busy, p.CatchingUp = outcome, ps.Target, ps.Demand, false, false
		if outcome.Ready.IsFinal() && !outcome.Transient {
			p.Begun = time.Time{}
		} else if p.Begun.IsZero() && (len(ps.Done) > 0 || outcome.Ready.Reason == status.WaitingForHook) {
			p.Begun = time.Now()
		}
		shares := p.Declaration != nil && !p.Observed && len(p.Declaration.Objects) > p.ObjectCount()
		c.SetWaitsForOthers(ps.Name, shares || !isReady || outcome.Suspended || len(p.Listed) != p.ObjectCount() || p.HasLeaving())
		c.ResumeChecks(ps.Name)
	})
	return false
}

func holdKeys(held []status.Hold) map[status.Hold]bool {
	keys := make(map[status.Hold]bool, len(held))
	for _, hold := range held {
		keys[status.Hold{ID: hold.ID, Reason: hold.Reason}] = true
	}
	return keys
}

// recordHolds tells of those that are new. A wait for other paths to render is over too soon to count.
func (ps *pass) recordHolds(outcome managed.Outcome) {
	if outcome.Ready.Reason == status.Applying {
		return
	}
	for _, hold := range outcome.Held {
		if !ps.toldHolds[status.Hold{ID: hold.ID, Reason: hold.Reason}] {
			entry := journal.Entry(audit.Hold, ps.Target.Settings, ps.Target.Revision(), hold.Message)
			entry.Object, entry.Reason = hold.ID, hold.Reason
			ps.Journal.Record(entry)
		}
	}
	ps.toldHolds = holdKeys(outcome.Held)
}

// recordResult makes an entry and an Event when the path's condition or its objects have changed.
func (ps *pass) recordResult(outcome managed.Outcome) {
	p, t := ps.Path(), ps.Target
	before, now, written := p.Outcome.Ready, outcome.Ready, len(ps.done.Steps)
	// What a path waits for changes with every step of a rollout.
	isSame := now.Reason == before.Reason &&
		(now.Message == before.Message || now.Reason == status.Unhealthy || now.Reason == status.Missing || !now.IsFinal())
	if now.Reason == status.Applying || written == 0 && isSame {
		return
	}
	message := "commit " + status.Abbreviate(t.Revision())
	if written > 0 && p.Declaration != nil {
		removed := ps.done.Count(plan.Delete) + ps.done.Count(plan.Release)
		ps.done.Unchanged = max(len(p.Declaration.Objects)-(written-removed)-len(outcome.Failures), 0)
		message += ": " + ps.done.Summary(true)
	}
	if ps.done = (plan.Plan{}); now.Message != "" {
		message += ": " + now.Message
	}
	entry, eventType := journal.Entry(audit.Sync, t.Settings, t.Revision(), message), corev1.EventTypeNormal
	if entry.Reason = now.Reason; now.Status == metav1.ConditionFalse {
		entry.Failed, eventType = true, corev1.EventTypeWarning
	}
	if outcome.Changed == t.Revision() {
		entry.Fetched = t.Fetched
	}
	entry.Rollout = ps.describeRollout(outcome, entry.Fetched)
	ps.Journal.Record(entry)
	ps.Journal.PathEvent(ps.Name, eventType, string(now.Reason), message)
}

func (ps *pass) describeRollout(outcome managed.Outcome, fetched time.Time) *audit.Rollout {
	t := ps.Target
	rollout := &audit.Rollout{Revision: cmp.Or(t.Pin, outcome.Changed, t.Revision()), Ready: outcome.Ready.Status == metav1.ConditionTrue}
	if rollout.Started = fetched; fetched.IsZero() || t.Pin != "" {
		rollout.Started = ps.Path().Begun
	}
	rollout.Started = rollout.Started.UTC().Truncate(time.Millisecond)
	if ps.Remote != nil {
		if commit, found := ps.Remote.Describe(rollout.Revision); found {
			rollout.Commit = status.NewCommit(ps.View().Secrets.Mask(commit.Subject), commit.Author, commit.Time)
		}
	}
	return rollout
}
