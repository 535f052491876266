package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// pruneResult is what is left of a path's deletions.
type pruneResult struct {
	held     []status.Hold
	failures map[resource.ID]failure
	// early says that other paths have yet to render the commit.
	early bool
	// basis is what the result was reached on, so that it can stand while that does.
	basis   pruneBasis
	expires time.Time
}

// holdRecheck, for each held object, is how long a result stands.
const holdRecheck = 100 * time.Millisecond

type pruneBasis struct {
	wait                            status.Hold
	seq, leaving, request, progress int
}

func (r *pruneResult) complete() bool { return len(r.held) == 0 && len(r.failures) == 0 && !r.early }

func (r *pruneResult) needsApproval() bool {
	return slices.ContainsFunc(r.held, func(hold status.Hold) bool { return hold.Reason != status.WaitingForHealth })
}

func (r *pruneResult) explain(approve string) string {
	ids := make([]resource.ID, len(r.held))
	var reasons []string
	for i, hold := range r.held {
		ids[i] = hold.ID
		if !slices.Contains(reasons, string(hold.Reason)) {
			reasons = append(reasons, string(hold.Reason))
		}
	}
	return fmt.Sprintf("%d held (%s): %s; to delete, run `%s`", len(ids), strings.Join(reasons, ", "), plan.Enumerate(ids), approve)
}

// leavingObjects needs mu.
func (p *path) leavingObjects() []*object {
	var leaving []*object
	for _, obj := range p.objects {
		if obj.leaving {
			leaving = append(leaving, obj)
		}
	}
	slices.SortFunc(leaving, func(a, b *object) int { return resource.Compare(a.id, b.id) })
	return leaving
}

// declaredBy returns a path that is to apply the object, or nil. It needs mu.
func (e *Engine) declaredBy(id resource.ID) *path {
	for _, p := range e.paths {
		if p.declaration.find(id) != nil && !p.observing {
			return p
		}
	}
	return nil
}

// receiverOf is declaredBy without the claims that are void. It needs mu.
func (ps *pass) receiverOf(id resource.ID) *path {
	for _, p := range ps.e.paths {
		if p.declaration.find(id) != nil && !p.observing && !ps.void[claim{p, id}] {
			return p
		}
	}
	return nil
}

// vetClaims comes before the leaving objects are judged. A claim that cannot be vetted stands.
func (ps *pass) vetClaims(ctx context.Context) {
	_ = ps.vet(ctx, ps.claimsOn(func(p *path, id resource.ID) bool {
		return p.declaration.find(id) != nil || p.declaration != nil && p.declaration.undeployed[id] != ""
	}))
}

// sparedBy says why Git still wants a leaving object to exist, or returns "". It needs mu.
func (ps *pass) sparedBy(id resource.ID, live fields.Object) string {
	for _, p := range ps.e.paths {
		inRelease := p.settings.Type == config.TypeHelmRelease && p.settings.Namespace == resource.Annotation(live, "meta.helm.sh/release-namespace")
		switch {
		case ps.void[claim{p, id}]:
		case p.observing && (inRelease || p.declaration.find(id) != nil):
			return "moved to a path that is never applied"
		case p.declaration != nil && p.declaration.undeployed[id] != "":
			return "no longer applied, since it has " + p.declaration.undeployed[id]
		}
	}
	return ""
}

// candidates returns the leaving objects that no path declares. It needs mu.
func (ps *pass) candidates() (candidates []*object) {
	for _, obj := range ps.leavingObjects() {
		obj.unknown = ""
		switch receiver := ps.receiverOf(obj.id); {
		case receiver == nil:
			candidates = append(candidates, obj)
		case ps.settings.Drift == config.DriftOff:
		case receiver.overrideOf(obj.id) != nil:
			obj.unknown = "it has moved to " + receiver.name + ", which is " + receiver.overrideOf(obj.id).String()
		case receiver.frozen:
			obj.unknown = "it has moved to " + receiver.name + ", which is frozen and does not take it; set `apply: always` there, or move it back"
		}
	}
	return candidates
}

// prune removes what no path declares any more, as far as nothing holds it.
func (ps *pass) prune(ctx context.Context, unhealthy map[resource.ID]health) *pruneResult {
	ps.vetClaims(ctx)
	ps.e.mu.Lock()
	candidates := ps.candidates()
	if len(candidates) == 0 {
		ps.e.mu.Unlock()
		ps.setBase(0)
		ps.lastPrune = nil
		return &pruneResult{}
	}
	rendering, broken := ps.e.otherRenders()
	ps.e.mu.Unlock()
	if rendering != "" {
		return ps.earlyPrune(candidates, rendering)
	}
	basis := pruneBasis{seq: ps.t.seq, leaving: len(candidates), request: ps.request, wait: waitForRender(ps.mayHaveTaken(ctx, broken, candidates))}
	if hold := ps.unselectedHold(); hold.Reason != "" {
		basis.wait = hold
	} else if basis.wait.Reason == "" && len(unhealthy) > 0 {
		basis.wait = status.Hold{Reason: status.WaitingForHealth, Message: "the path is not healthy yet"}
	}
	// What other paths delete can empty a Namespace.
	if slices.ContainsFunc(candidates, func(obj *object) bool { return plan.IsContainer(obj.id) }) {
		basis.progress = ps.progress
	}
	if last := ps.lastPrune; last != nil && last.basis == basis && time.Now().Before(last.expires) && (len(last.failures) == 0 || !ps.fresh) {
		ps.runAgainIn(time.Until(last.expires))
		return last
	}

	result := &pruneResult{failures: map[resource.ID]failure{}, basis: basis}
	removals, base := ps.planPrune(ctx, candidates, basis.wait, result.failures)
	if len(result.failures) == 0 && ctx.Err() == nil {
		ps.carryOut(ctx, removals, result)
	}
	result.basis.leaving = len(result.held) + len(result.failures)
	if len(result.failures) == 0 && !result.early && !slices.ContainsFunc(result.held, func(hold status.Hold) bool {
		return hold.Reason != status.HoldsData && hold.Reason != status.NotEmpty && hold.Reason != status.NeedsConfirmation
	}) {
		base = 0
	}
	ps.setBase(base)
	if ps.lastPrune = result; result.early {
		ps.lastPrune = nil
	} else if !result.complete() {
		// No watch tells when a Namespace is emptied or a held object deleted, and a trailer may have been missed.
		pause := max(lastRetry, time.Duration(len(candidates))*holdRecheck)
		if slices.ContainsFunc(result.held, func(hold status.Hold) bool { return hold.Reason == status.WaitingForHistory }) {
			pause = min(max(time.Since(ps.t.fetched)/2, firstRetry), pause)
		}
		result.expires = time.Now().Add(pause)
		ps.runAgainIn(pause)
	}
	return result
}

// setBase sets the size that the prune guard measures against. It is kept only
// while objects are leaving, so that new ones cannot water a deletion down.
func (ps *pass) setBase(base int) {
	if ps.notes.Base != base {
		ps.notes.Base, ps.stored = base, false
	}
}

// countApplied needs mu.
func (p *path) countApplied(which func(*object) bool) (count int) {
	for _, obj := range p.objects {
		if obj.record != nil && which(obj) {
			count++
		}
	}
	return count
}

// unselectedHold holds under any prune setting, since a label can change without a review. It is no hold where only Git removed the objects.
func (ps *pass) unselectedHold() status.Hold {
	if ps.t.dropped && ps.t.unselected {
		return status.Hold{Reason: status.NotSelected, Message: "the path no longer selects this cluster"}
	} else if ps.notes.Labels != labels.Set(ps.e.Labels).String() {
		return status.Hold{Reason: status.NotSelected, Message: "the cluster's labels have changed"}
	}
	return status.Hold{}
}

// waitForRender is no hold where no path is broken.
func waitForRender(broken string) status.Hold {
	if broken == "" {
		return status.Hold{}
	}
	return status.Hold{Reason: status.WaitingForRender, Message: "it may have moved to " + broken + ", which fails to render, is pinned, or is a chart that waits for a CRD or a dependency"}
}

// earlyPrune keeps the reasons that are known, so that a commit elsewhere does not blur them.
func (ps *pass) earlyPrune(candidates []*object, rendering string) *pruneResult {
	known := map[resource.ID]status.Hold{}
	for _, hold := range ps.outcome.held {
		known[hold.ID] = hold
	}
	result := &pruneResult{early: true}
	for _, obj := range candidates {
		hold, found := known[obj.id]
		if !found {
			hold = status.Hold{ID: obj.id, Reason: status.WaitingForRender, Message: "no longer in Git, but " + rendering + " has yet to render"}
		}
		result.held = append(result.held, hold)
	}
	return result
}
