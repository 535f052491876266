// Package prune removes what no path declares any more. It gathers the facts
// that plan.Prune judges by, from the cluster, the other paths and Git's history.
package prune

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// holdRecheck, for each held object, is how long a result stands.
const holdRecheck = 100 * time.Millisecond

// Pruner prunes one path. It is not safe for concurrent use.
type Pruner struct {
	// Gate, if not nil, is shown all planned removals before any is carried out, and returns holds for some of the deletions.
	Gate     func(steps []plan.Step) map[resource.ID]status.Hold
	renderer *prepare.Renderer
	// last stands until it expires, for as long as its basis does. It is nil while nothing has been judged.
	last *result
	// cleared says which uncertain paths cannot have taken what leaves this one at the target clearedFor.
	cleared    map[string]bool
	clearedFor *desired.Target
	// deleted is when it last removed something, or was made.
	deleted time.Time
}

type result struct {
	pathplan.Pruned
	basis   basis
	expires time.Time
}

type basis struct {
	wait                                   status.Hold
	dependant                              string
	stuck                                  bool
	seq, leaving, demand, progress, shared int
}

// New returns a pruner that uses the renderer for other paths and earlier commits.
func New(renderer *prepare.Renderer) *Pruner { return &Pruner{renderer: renderer, deleted: time.Now()} }

// HasJudged reports whether the objects that are leaving have been looked at.
func (p *Pruner) HasJudged() bool { return p.last != nil }

// Forget has the next prune judge all anew.
func (p *Pruner) Forget() { p.last = nil }

type pass struct {
	*apply.Pass
	*Pruner
}

// Prune removes the leaving objects, as far as nothing holds them.
func (p *Pruner) Prune(ctx context.Context, of *apply.Pass, next pathplan.Steps, healthy bool) pathplan.Pruned {
	ps := pass{of, p}
	candidates := ps.candidates(ctx, next.Leaving)
	if len(candidates) == 0 {
		setBase(of, 0)
		p.last = nil
		return pathplan.Pruned{}
	} else if !healthy {
		return ps.prune(ctx, candidates, status.Hold{Reason: status.WaitingForHealth, Message: "the path is not healthy yet"})
	}
	return ps.prune(ctx, candidates, status.Hold{})
}

// prune puts the wait, if its reason is set, on all that nothing else holds.
func (ps pass) prune(ctx context.Context, candidates []managed.Object, wait status.Hold) pathplan.Pruned {
	v := ps.View()
	if rendering := pathplan.Rendering(v); rendering != "" {
		return ps.tooEarly(candidates, rendering)
	}
	now := basis{seq: ps.Target.Seq, leaving: len(candidates), demand: ps.Demand, wait: cmp.Or(ps.wait(ctx, v, candidates), wait)}
	now.shared = len(pathplan.StillShared(v))
	// Dependants wait for this path to apply, so what keeps it from that cannot wait for them.
	if wait.Reason != status.InTheWay {
		now.dependant, now.stuck = pathplan.LeavingDependant(v, ps.Name)
	}
	// What other paths delete can empty a Namespace.
	if slices.ContainsFunc(candidates, func(obj managed.Object) bool { return plan.IsContainer(obj.ID) }) {
		now.progress = ps.Progress
	}
	if last := ps.last; last != nil && last.basis == now && time.Now().Before(last.expires) && (len(last.Failures) == 0 || !ps.Fresh) {
		ps.RunAgainIn(time.Until(last.expires))
		return last.Pruned
	}
	judged := ps.judge(ctx, candidates, now.wait)
	ps.heedSkippedMarks(ctx, judged)
	pruned := pathplan.Pruned{Failures: judged.failures, Overdue: now.stuck}
	if len(pruned.Failures) == 0 && ctx.Err() == nil {
		ps.carryOut(ctx, ps.inOrder(judged, now.dependant), &pruned)
	}
	if len(pruned.Failures) == 0 && !pruned.Early && !slices.ContainsFunc(pruned.Held, dependsOnBase) {
		judged.Base = 0
	}
	setBase(ps.Pass, judged.Base)
	now.leaving = len(pruned.Held) + len(pruned.Failures)
	if ps.last = (&result{Pruned: pruned, basis: now}); pruned.Early {
		ps.last = nil
	} else if !pruned.IsComplete() {
		pause := ps.pause(pruned.Held, len(candidates))
		ps.last.expires = time.Now().Add(pause)
		ps.RunAgainIn(pause)
	}
	return pruned
}

// inOrder returns the removals in batches, with holds on those that the gate or an earlier deletion keeps waiting.
func (ps pass) inOrder(judged *judgement, dependant string) [][]removal {
	p := ps.Path()
	removals := judged.removals(p.Declaration)
	if ps.Gate != nil {
		steps := make([]plan.Step, len(removals))
		for i, r := range removals {
			steps[i] = r.Step
		}
		holds := ps.Gate(steps)
		for i := range removals {
			if hold, held := holds[steps[i].ID]; held && steps[i].Action == plan.Delete {
				removals[i].Step.Action, removals[i].Held, removals[i].Step.Reason = plan.Hold, hold.Reason, hold.Message
			}
		}
	}
	batches := inBatches(removals)
	sequenceOf(ps.View(), p, dependant).order(batches)
	return batches
}

// pause is how long holds stand. No watch tells when a Namespace is emptied or a held object gone, and a trailer may have been missed.
func (ps pass) pause(held []status.Hold, candidates int) time.Duration {
	perObject := time.Duration(candidates) * holdRecheck
	pause := max(retry.Default.Last, perObject)
	holds := func(reason status.Reason) bool {
		return slices.ContainsFunc(held, func(hold status.Hold) bool { return hold.Reason == reason })
	}
	switch {
	case holds(status.Finalizing):
		return min(max(time.Since(ps.deleted)/4, perObject), pause)
	case holds(status.WaitingForHistory):
		return min(max(time.Since(ps.Target.Fetched)/2, retry.Default.First), pause)
	}
	return pause
}

// wait returns the hold that is on all the path's deletions for reasons outside it, if there is one.
func (ps pass) wait(ctx context.Context, v *managed.View, candidates []managed.Object) status.Hold {
	if hold := pathplan.UnselectedHold(v, v.Path(ps.Name), ps.Target); hold.Reason != "" {
		return hold
	}
	if other := ps.mayHaveTaken(ctx, pathplan.UncertainRenders(v), candidates); other != "" {
		return status.Hold{
			Reason: status.WaitingForRender,
			Message: "it may have moved to " + other + ", which fails to render, is pinned, " +
				"or is a chart that waits for a CRD or a dependency",
		}
	}
	return status.Hold{}
}

// tooEarly keeps the reasons that are known, so that a commit elsewhere does not blur them.
func (ps pass) tooEarly(candidates []managed.Object, rendering string) pathplan.Pruned {
	known := map[resource.ID]status.Hold{}
	for _, hold := range ps.Path().Outcome.Held {
		known[hold.ID] = hold
	}
	pruned := pathplan.Pruned{Early: true}
	for _, obj := range candidates {
		hold := status.Hold{
			ID: obj.ID, Reason: status.WaitingForRender, Message: "no longer in Git, but " + rendering + " has yet to render",
		}
		pruned.Held = append(pruned.Held, cmp.Or(known[obj.ID], hold))
	}
	return pruned
}

// NoteSize comes before a path's writes. It keeps the size that the prune limit measures against
// for as long as objects are leaving, so that new ones cannot water a deletion down.
func NoteSize(ps *apply.Pass, next pathplan.Steps) {
	if p := ps.Path(); len(next.Leaving) == 0 {
		setBase(ps, 0)
	} else if p.Notes.Base == 0 && len(next.Changed) > 0 {
		setBase(ps, p.Count(managed.Object.IsApplied))
	}
}

func setBase(ps *apply.Pass, base int) {
	if ps.Path().Notes.Base != base {
		ps.EditPath(ps.Name, func(p *managed.Path) { p.Notes.Base = base })
	}
}

// dependsOnBase is false for an object that is held for its own sake.
func dependsOnBase(hold status.Hold) bool {
	return hold.Reason != status.HoldsData && hold.Reason != status.NotEmpty && hold.Reason != status.NeedsConfirmation
}
