package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	// statusPause, with pausePerObject, bounds the work of assembling the status, which visits every object.
	statusPause    = 25 * time.Millisecond
	pausePerObject = 10 * time.Microsecond
	// statusDelay is how long a change may go untold while work goes on, so that a small commit costs one status.
	statusDelay = time.Second
)

// Status returns the present status. The caller may keep it.
func (e *Engine) Status() status.Cluster {
	e.mu.Lock()
	defer e.mu.Unlock()
	shared := map[string]string{}
	for _, p := range e.paths {
		for _, c := range p.outcome.conflicts {
			if known, found := shared[c.holder]; !found || c.message < known {
				shared[c.holder] = c.message
			}
		}
	}
	cluster := e.cluster
	cluster.Paths = make([]status.Path, 0, len(e.paths))
	for _, name := range slices.Sorted(maps.Keys(e.paths)) {
		path := e.paths[name].status()
		if message, found := shared[name]; found && path.Conditions[0].Status != metav1.ConditionFalse {
			path.Conditions[0] = failing(status.DeclaredTwice, message)
		}
		if cluster.ConfigError != "" {
			path.Conditions[0] = failing(status.ConfigInvalid, cluster.ConfigError)
			path.AttemptedRevision, path.ChangedRevision = cluster.Revision, cluster.Revision
		}
		cluster.Paths = append(cluster.Paths, path)
	}
	return cluster
}

// CheckedStatus returns a path's status once it rests on a comparison, and not on what was stored. It is empty if there is no such path.
func (e *Engine) CheckedStatus(ctx context.Context, name string) (now status.Path, err error) {
	err = e.await(ctx, func() bool {
		p := e.paths[name]
		if now = (status.Path{}); p != nil && p.concluded != nil {
			now = p.status()
		}
		return p == nil || now.Checked
	})
	return now, err
}

// status needs mu.
func (p *path) status() status.Path {
	out := status.Path{
		Cluster: p.e.instance.Cluster, Path: p.name, Drift: p.settings.Drift, Objects: len(p.objects),
		Revision: p.outcome.revision, AttemptedRevision: p.outcome.attempted, ChangedRevision: p.outcome.changed,
		Drifted: []status.Drift{}, Held: append([]status.Hold{}, p.outcome.held...),
		Overrides: p.e.overrides[p.name], LastRevert: p.lastRevert, Overwritten: slices.Clone(p.overwritten),
		Notify: p.settings.Notify, ShowValues: p.settings.ShowValues,
		Checked: p.rendersOrFellBack(), LastScan: p.lastScan, NextScan: p.nextScan, Template: p.settings.Template,
	}
	for id, obj := range p.objects {
		switch {
		case obj.lost && obj.leaving && p.settings.Drift != config.DriftOff:
			out.Drifted = append(out.Drifted, status.Drift{
				ID: id, Cause: status.Lost, Time: p.damagedAt, Reason: status.LostState,
				Message: "it carries the path's marks, but was in no inventory and is not in Git; add it to Git, or run `" + p.e.command("approve", p.name) + "` to delete it",
			})
		case obj.drift != nil:
			out.Drifted = append(out.Drifted, *obj.drift)
		}
		if obj.stale && !obj.leaving && p.settings.Drift != config.DriftOff {
			out.Unknown = append(out.Unknown, status.Unknown{ID: id, Message: "Git has changed it while the path was only compared, and that is not applied yet"})
		} else if obj.doubtful && obj.isWatched() && p.concluded == p.target {
			out.Unknown = append(out.Unknown, status.Unknown{ID: id, Message: "a write to it was cut short, and is finished once its commit can be applied"})
		} else if obj.unknown != "" {
			out.Unknown = append(out.Unknown, status.Unknown{ID: id, Message: obj.unknown})
		}
		out.Checked = out.Checked && (obj.checked || !obj.isWatched())
	}
	if p.observing {
		p.addObservation(&out)
	}
	slices.SortFunc(out.Drifted, func(a, b status.Drift) int { return resource.Compare(a.ID, b.ID) })
	slices.SortFunc(out.Overwritten, func(a, b status.Drift) int { return resource.Compare(a.ID, b.ID) })
	slices.SortFunc(out.Unknown, func(a, b status.Unknown) int { return resource.Compare(a.ID, b.ID) })
	if p.declaration != nil {
		out.Notes = slices.Clone(p.declaration.notes)
	}
	if len(p.settings.Waves) > 0 && p.e.Shared == nil {
		out.Notes = append(out.Notes, "waves have no effect, since only a hub knows of other clusters")
	}
	for _, damage := range []string{p.damage, p.recordDamage} {
		if damage != "" {
			out.Notes = append(out.Notes, damage)
		}
	}
	out.Conditions = []status.Condition{p.outcome.ready, p.synced(out)}
	p.e.maskMessages(&out)
	return out
}

// synced needs mu.
func (p *path) synced(path status.Path) status.Condition {
	condition := status.Condition{Type: status.Synced, Status: metav1.ConditionFalse}
	stuck := slices.IndexFunc(path.Drifted, func(d status.Drift) bool {
		return d.Reason == status.RevertFailed || d.Reason == status.Fight || d.Reason == status.Forbidden
	})
	paused := slices.IndexFunc(path.Overrides, func(o status.Override) bool { return o.Kind != status.Pinned })
	switch {
	case path.Drift == config.DriftOff:
		condition.Reason, condition.Message = status.DriftOff, "drift is neither watched nor reported"
	case paused >= 0:
		condition.Reason, condition.Message = path.Overrides[paused].Kind, path.Overrides[paused].String()
	case len(path.Unknown) > 0:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, status.DriftUnknown, path.Unknown[0].Message
	case path.Drift == config.DriftNotify:
		condition.Reason, condition.Message = status.NotifyOnly, "drift is reported and left"
	case path.Observed:
		condition.Reason, condition.Message = status.Observed, "drift is reported and left: "+p.e.whyObserved(p.settings)
	case stuck >= 0:
		drift := path.Drifted[stuck]
		condition.Reason, condition.Message = drift.Reason, drift.String()+": "+drift.Message
	case path.Drift == config.DriftBlock:
		condition.Status, condition.Reason, condition.Message = p.blocking()
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, status.SyncActive
	}
	return condition
}

// onEachChange calls act after changes: as soon as the engine rests, or after statusDelay.
func (e *Engine) onEachChange(ctx context.Context, act func()) {
	for ctx.Err() == nil {
		e.mu.Lock()
		changed, objects := e.changed, len(e.objects)
		e.mu.Unlock()
		act()
		sleep(ctx, statusPause+time.Duration(objects)*pausePerObject)
		select {
		case <-changed:
		case <-ctx.Done():
		}
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, statusDelay, true, func(context.Context) (bool, error) { return e.isAtRest(), nil })
	}
}

func (e *Engine) isAtRest() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.paths {
		if p.busy || len(p.wake) > 0 {
			return false
		}
	}
	return e.checks.Len() == 0
}

func (e *Engine) publishStatus() {
	var last status.Cluster
	e.onEachChange(e.ctx, func() {
		current := e.Status()
		if reflect.DeepEqual(current, last) {
			return
		}
		last = current
		if e.OnStatus != nil {
			e.OnStatus(current)
		}
		revisions := make([]string, 0, len(current.Paths))
		for _, path := range current.Paths {
			revisions = append(revisions, cmp.Or(path.Revision, current.Revision))
		}
		slices.Sort(revisions)
		e.Remote.Keep(e.Shared.keep(e.instance.Cluster, slices.Compact(revisions)))
	})
}

func (e *Engine) storeStatus() {
	e.onEachChange(e.ctx, func() {
		for delay := firstRetry; ; delay = min(nextDelay(delay), 5*time.Second) {
			err := e.flushStatus(e.ctx)
			if err == nil || e.ctx.Err() != nil {
				return
			}
			if delay == firstRetry {
				e.Logger.Warn("cannot store the status; trying again", zap.Error(err))
			}
			sleep(e.ctx, wait.Jitter(delay, 0.3))
		}
	})
}

func (e *Engine) flushStatus(ctx context.Context) error {
	e.storing.Lock()
	defer e.storing.Unlock()
	return e.Store.WriteStatus(ctx, e.Status())
}

// Outstanding returns what a settled engine has left undone.
func (e *Engine) Outstanding() (steps []plan.Step) {
	cluster := e.Status()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, path := range cluster.Paths {
		var result outcome
		if p := e.paths[path.Path]; p != nil {
			result = p.outcome
		}
		for id, f := range result.failures {
			if _, held := errors.AsType[*heldError](f.err); !held {
				steps = append(steps, plan.Step{Path: path.Path, ID: id, Action: plan.Fail, File: f.file, Reason: f.err.Error()})
			}
		}
		steps = append(append(steps, result.skipped...), plan.Outstanding(path, len(result.failures) == 0)...)
	}
	e.maskSteps(steps)
	return steps
}
