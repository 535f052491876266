// Package pathplan makes the decisions about a whole path, as package plan makes those about one
// object: what it does next, what it waits for, and how it stands. Its functions only read a view.
package pathplan

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Course is what a path does with its commit.
type Course int

// The courses. Only Deploy writes.
const (
	Deploy Course = iota
	// Observe compares.
	Observe
	// AwaitCommit is for a path that has had no usable commit since the start.
	AwaitCommit
	// StayFrozen is for one that `apply: once` has applied.
	StayFrozen
	// KeepBack is for one that a pause or a window holds at what it has applied.
	KeepBack
	// FailRender is for one whose commit does not render.
	FailRender
)

// Steps is what stands between a path's last render and what it has applied.
type Steps struct {
	Course Course
	// Changed lists the declared objects that differ from their records, and Leaving those that are no longer declared.
	Changed []*desired.Manifest
	Leaving []managed.Object
	// Releases lists those whose hooks have not been through the present change.
	Releases []*desired.Release
	// Skipped says what of all that a freeze, an unlock, a suspension or another tool's mark keeps
	// back. While it has anything, nothing is pruned, since what is not updated may still need the rest.
	Skipped []plan.Step
	// HookSuspension is the unlock or suspension that keeps the whole path back, since its hooks may touch any object.
	HookSuspension *status.Override

	overrides []status.Override
	freeze    status.Freeze
}

// Next is the one answer to what a path does next. A sync carries the steps out, `diff`
// and a pull request's preview have the server try them, and a scan lists them as pending.
func Next(v *managed.View, p *managed.Path) Steps {
	s := Steps{Course: courseOf(p), overrides: v.Overrides[p.Name], freeze: p.Freeze}
	if s.Course == Observe {
		return s
	}
	s.Leaving = p.Leaving()
	if p.Declaration != nil {
		for id, m := range p.Declaration.Objects {
			if obj := p.Object(id); (!obj.Holds(m) || obj.Doubtful) && !IsShared(v, p, m) {
				s.Changed = append(s.Changed, m)
			}
		}
		slices.SortFunc(s.Changed, func(a, b *desired.Manifest) int { return resource.Compare(a.ID, b.ID) })
		s.Releases = DueReleases(p)
	}
	switch s.Course {
	case StayFrozen:
		s.Skipped = s.frozen(p)
	case KeepBack:
		s.Skipped = s.keptBack(p)
	case Deploy:
		if s.Skipped = s.suspended(v, p); len(s.Releases) > 0 {
			s.HookSuspension = v.SuspensionOf(p.Name)
		}
	case Observe, AwaitCommit, FailRender:
	}
	return s
}

func courseOf(p *managed.Path) Course {
	switch {
	case p.Observed:
		return Observe
	case p.Rendered == nil || p.Rendered.Snapshot == nil:
		return AwaitCommit
	case p.Frozen:
		return StayFrozen
	case p.RenderErr != nil:
		return FailRender
	case p.KeptBack:
		return KeepBack
	}
	return Deploy
}

func (s Steps) frozen(p *managed.Path) (skipped []plan.Step) {
	const reason = "frozen by apply: once"
	if p.RenderErr != nil {
		return []plan.Step{{Path: p.Name, Action: plan.Skip, Reason: reason + ", and fails to render"}}
	}
	for _, m := range s.Changed {
		if record := p.Object(m.ID).Record; record == nil || record.Digest != m.Digest {
			skipped = append(skipped, plan.Step{Path: p.Name, ID: m.ID, Action: plan.Skip, File: m.File, Reason: reason})
		}
	}
	for _, obj := range p.Select(func(obj managed.Object) bool { return p.Declaration.Find(obj.ID) == nil }) {
		skipped = append(skipped, plan.Step{Path: p.Name, ID: obj.ID, Action: plan.Skip, Reason: "no longer in Git, but " + reason})
	}
	return skipped
}

func (s Steps) keptBack(p *managed.Path) (skipped []plan.Step) {
	reason := p.Freeze.String()
	for _, m := range s.Changed {
		skipped = append(skipped, plan.Step{Path: p.Name, ID: m.ID, Action: plan.Skip, File: m.File, Reason: reason})
	}
	for _, obj := range p.Select(func(obj managed.Object) bool { return p.Declaration.Find(obj.ID) == nil }) {
		skipped = append(skipped, plan.Step{Path: p.Name, ID: obj.ID, Action: plan.Skip, Reason: "no longer in Git, but " + reason})
	}
	if len(skipped) == 0 && len(s.Releases) > 0 {
		skipped = append(skipped, plan.Step{Path: p.Name, Action: plan.Skip, Reason: "its hooks would run, but it is " + reason})
	}
	return skipped
}

func (s Steps) suspended(v *managed.View, p *managed.Path) (skipped []plan.Step) {
	for _, m := range s.Changed {
		if o := v.OverrideOf(p, m.ID); o != nil {
			skipped = append(skipped, plan.Step{Path: p.Name, ID: m.ID, Action: plan.Skip, File: m.File, Reason: o.String()})
		}
	}
	for _, obj := range s.Leaving {
		if o := v.OverrideOf(p, obj.ID); o != nil {
			skipped = append(skipped, plan.Step{Path: p.Name, ID: obj.ID, Action: plan.Skip, Reason: "no longer in Git, but " + o.String()})
		}
	}
	return skipped
}

// KeptBack turns a step that was planned as if nothing stood in its way into a skip, if it would not be carried out now.
func (s Steps) KeptBack(step plan.Step) plan.Step {
	if step.Action == plan.Unchanged || step.Action == plan.Fail || step.Action == plan.Drift {
		return step
	}
	own := slices.IndexFunc(s.overrides, func(o status.Override) bool { return o.Pins() || o.Stops(step.ID, o.Since) })
	_, leaves := slices.BinarySearchFunc(s.Leaving, step.ID, func(obj managed.Object, id resource.ID) int {
		return resource.Compare(obj.ID, id)
	})
	var cause string
	switch {
	case own >= 0:
		cause = s.overrides[own].String()
	case step.Action == plan.Revert || step.Action == plan.Skip:
		return step
	case s.freeze.IsInForce():
		cause = s.freeze.String()
	case s.HookSuspension != nil:
		cause = "the path's hooks would run, and it is " + s.HookSuspension.String()
	case leaves && len(s.Skipped) > 0:
		cause = "nothing is pruned while " + s.Skipped[0].String() + " is kept back"
	default:
		return step
	}
	step.Action, step.Reason = plan.Skip, "would "+string(step.Action)+", but "+cause
	return step
}
