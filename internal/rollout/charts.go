package rollout

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// beforeApply does what comes before the objects of charts and hooks: the last render, Namespaces and CRDs, and the first hooks.
func (ps *pass) beforeApply(ctx context.Context, next pathplan.Steps) *managed.Outcome {
	if ps.Path().Declaration.Provisional {
		if blocker := ps.Blocker(); blocker != nil {
			return ps.ended(*blocker)
		}
		return ps.startOver()
	}
	if stop := ps.awaitValuesInUse(ctx); stop != nil {
		return stop
	}
	if next.HookSuspension != nil {
		return ps.hooksSuspended(ctx, next.HookSuspension)
	} else if blocker := ps.Blocker(); blocker != nil && len(next.Releases) > 0 {
		return ps.ended(*blocker)
	}
	if stop := ps.noteStandings(next); stop != nil {
		return stop
	} else if stop := ps.apply(ctx, next, plan.IsContainer); stop != nil {
		return stop
	} else if ps.preparer.PredatesAPIs(ps.Pass.Pass) {
		return ps.startOver()
	}
	for _, r := range next.Releases {
		if err := ps.startHooks(ctx, r); err != nil {
			return ps.failed(err)
		}
	}
	for _, r := range next.Releases {
		if stop := ps.hooksOf(r).run(ctx, desired.BeforeApply); stop != nil {
			return stop
		}
	}
	return nil
}

// awaitValuesInUse keeps the whole path back, since its other objects may hold what belongs to the new values.
func (ps *pass) awaitValuesInUse(ctx context.Context) *managed.Outcome {
	held := ps.preparer.Held(ps.Pass.Pass)
	if len(held) == 0 {
		return nil
	}
	var affected []*desired.Manifest
	for id := range held {
		affected = append(affected, ps.Path().Declaration.Find(id))
	}
	ps.failures = managed.Failures{}
	ours, contested := ps.Reserve(ctx, affected, ps.failures)
	for _, m := range ours {
		if !ps.Path().Object(m.ID).Approved {
			ps.failures[m.ID] = held[m.ID]
		}
	}
	if len(ps.failures) > 0 {
		return new(ps.attempt().FailedObjects(status.ApplyFailed, ps.failures))
	} else if contested != "" {
		return ps.unfinished("")
	} else if err := ps.preparer.Release(ctx, ps.Pass.Pass); err != nil {
		return ps.failed(err)
	}
	return nil
}

// noteStandings makes the revisions that the charts were told count, before anything of them is written.
func (ps *pass) noteStandings(next pathplan.Steps) *managed.Outcome {
	p := ps.Path()
	standings := pathplan.Standings(p)
	if reflect.DeepEqual(standings, p.Notes.Releases) {
		return nil
	} else if len(next.Changed)+len(next.Releases) > 0 {
		if p.IsOvertaken() {
			return ps.unfinished("")
		} else if blocker := ps.Blocker(); blocker != nil {
			return ps.ended(*blocker)
		}
	}
	ps.EditPath(ps.Name, func(p *managed.Path) { p.Notes.Releases = standings })
	return nil
}

// noteInstalled comes once all objects are applied and all hooks have run.
func (ps *pass) noteInstalled() {
	ps.editStandings(func(name string, standings map[string]helm.Standing) {
		if standing := standings[name]; ps.Path().Declaration.Charts[name] != nil {
			standing.Installed = true
			standings[name] = standing
		}
	})
}

// forgetRemoved comes once all is pruned, so that a release which comes back is installed anew.
func (ps *pass) forgetRemoved() {
	ps.editStandings(func(name string, standings map[string]helm.Standing) {
		if ps.Path().Declaration.Charts[name] == nil {
			delete(standings, name)
		}
	})
	ps.forgetHooks(func(string) bool { return true })
}

func (ps *pass) editStandings(edit func(name string, standings map[string]helm.Standing)) {
	noted := ps.Path().Notes.Releases
	standings := maps.Clone(noted)
	for name := range noted {
		edit(name, standings)
	}
	if !reflect.DeepEqual(standings, noted) {
		ps.EditPath(ps.Name, func(p *managed.Path) { p.Notes.Releases = standings })
	}
}

// expiredCertificate says so if one that a chart generated has expired, and otherwise has the path looked at again when it will.
func (ps *pass) expiredCertificate() *status.Condition {
	d := ps.Path().Declaration
	if d == nil || d.Expiry.IsZero() {
		return nil
	} else if left := time.Until(d.Expiry); left > 0 {
		ps.RunAgainIn(left)
		return nil
	}
	return new(status.Failing(status.Unhealthy, fmt.Sprintf(
		"%s holds a generated certificate that expired at %s; the chart's next upgrade renews it, such as a new helm.certificateGeneration",
		d.Expiring, d.Expiry.UTC().Format(time.RFC3339))))
}
