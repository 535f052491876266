package pathplan

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Farewell is a release that has left Git, with the hooks for its removal.
type Farewell struct {
	*desired.Release
	// Members lists its objects, and Left those of them that are still in the inventory.
	Members, Left []resource.ID
	// Progress is nil until the removal has begun.
	Progress *state.Hooks

	path string
}

// hasLeft is false while the path still has the release, even if that no longer has delete hooks.
func hasLeft(d *desired.Declaration, release string) bool {
	if release == desired.ArgoRelease {
		return len(d.Objects)+len(d.Releases)+len(d.Farewells) == 0
	}
	return d.Charts[release] == nil
}

// Farewells returns those of the stored releases that the path's declaration no longer has.
func Farewells(p *managed.Path, stored []state.Farewell) (farewells []Farewell) {
	for _, s := range stored {
		if p.Declaration == nil || !hasLeft(p.Declaration, s.Release) {
			continue
		}
		f := Farewell{Release: &desired.Release{Name: s.Release}, Progress: p.Notes.Removals[s.Release], Members: s.Objects, path: p.Name}
		f.Left = slices.DeleteFunc(slices.Clone(s.Objects), func(id resource.ID) bool { return !p.Object(id).Leaving })
		for _, h := range s.Hooks {
			declared := &plan.Declared{
				ID: h.ID, APIVersion: h.APIVersion, Path: p.Name, File: h.File, JSON: h.Manifest, Digest: h.Digest, Hidden: h.Hidden,
			}
			f.Hooks = append(f.Hooks, desired.Hook{Manifest: &desired.Manifest{Declared: declared}, Hook: &h.Hook, Unnamed: h.Unnamed})
		}
		farewells = append(farewells, f)
	}
	return farewells
}

// FarewellsToStore returns those that the path declares, and those of the stored ones whose removal is not over.
func FarewellsToStore(p *managed.Path, stored []state.Farewell) []state.Farewell {
	leaving := Farewells(p, stored)
	kept := slices.DeleteFunc(slices.Clone(stored), func(s state.Farewell) bool {
		return !slices.ContainsFunc(leaving, func(f Farewell) bool { return f.Name == s.Release && !f.isOver() })
	})
	for _, r := range p.Declaration.Farewells {
		s := state.Farewell{Release: r.Name}
		for _, m := range r.Objects {
			s.Objects = append(s.Objects, m.ID)
		}
		for _, h := range r.Hooks {
			s.Hooks = append(s.Hooks, state.FarewellHook{
				Hook: *h.Hook, ID: h.ID, Unnamed: h.Unnamed, APIVersion: h.APIVersion,
				File: h.File, Digest: h.Digest, Manifest: h.JSON, Hidden: h.Hidden,
			})
		}
		kept = append(kept, s)
	}
	return kept
}

func (f Farewell) isOver() bool {
	return len(f.Left) == 0 && (f.Progress == nil || len(f.Awaited()) == 0)
}

func (f Farewell) awaits(phase desired.Phase) bool {
	event := f.Event(phase, "")
	return len(f.HooksFor(event)) > 0 && (f.Progress == nil || !slices.Contains(f.Progress.Done, event))
}

// Awaited lists the phases whose hooks have yet to run.
func (f Farewell) Awaited() []desired.Phase {
	return slices.DeleteFunc([]desired.Phase{desired.BeforeDelete, desired.AfterDelete}, func(p desired.Phase) bool { return !f.awaits(p) })
}

// Due returns the phase whose hooks are to run now, or "". The last ones run before a Namespace goes, since they may need it.
func (f Farewell) Due() desired.Phase {
	switch {
	case f.Progress == nil:
	case f.awaits(desired.BeforeDelete):
		return desired.BeforeDelete
	case f.awaits(desired.AfterDelete) && !slices.ContainsFunc(f.Left, isContent):
		return desired.AfterDelete
	}
	return ""
}

func isContent(id resource.ID) bool { return !plan.IsContainer(id) }

// IsRemoval reports whether the steps of a prune delete the release, at once or after an approval.
// A release is not removed if it only moves, or if some path goes on declaring any of its objects.
func (f Farewell) IsRemoval(v *managed.View, steps []plan.Step) bool {
	for p := range v.Paths() {
		declares := func(id resource.ID) bool { return isContent(id) && p.Declaration.Find(id) != nil }
		if p.Declaration != nil && (p.Declaration.Charts[f.Name] != nil || slices.ContainsFunc(f.Members, declares)) {
			return false
		}
	}
	return len(f.among(steps, plan.Delete))+len(f.among(steps, plan.Hold)) > 0
}

func (f Farewell) among(steps []plan.Step, action plan.Action) (ids []resource.ID) {
	planned := make(map[resource.ID]plan.Action, len(steps))
	for _, step := range steps {
		planned[step.ID] = step.Action
	}
	return slices.DeleteFunc(slices.Clone(f.Left), func(id resource.ID) bool { return planned[id] != action })
}

// Gate returns the deletions of a prune that must wait for the release's hooks, and reports whether its removal
// begins now. A hook may destroy what is held, so none runs until all the release's objects are free to go.
func (f Farewell) Gate(v *managed.View, steps []plan.Step) (waiting []status.Hold, begins bool) {
	if f.Progress == nil && !f.IsRemoval(v, steps) {
		return nil, false
	}
	going, phase := f.among(steps, plan.Delete), desired.BeforeDelete
	held := slices.DeleteFunc(f.among(steps, plan.Hold), plan.IsContainer)
	if f.awaits(phase) {
		begins = len(going) > 0 && len(held) == 0
	} else if begins, phase = len(going) > 0, desired.AfterDelete; f.awaits(phase) {
		going = slices.DeleteFunc(going, isContent)
	} else {
		return nil, false
	}
	hold := status.Hold{Reason: status.WaitingForDeletion}
	hold.Message = "no longer in Git, but it waits for the " + f.Event(phase, "") + " hooks"
	if dependant, _ := LeavingDependant(v, f.path); len(held) > 0 {
		hold.Reason, hold.Message = status.WaitingForHook, hold.Message+", which wait for "+plan.Enumerate(held)
	} else if dependant != "" {
		hold.Message, begins = hold.Message+", which wait until "+dependant+" has deleted what has left it", false
	}
	for _, hold.ID = range going {
		waiting = append(waiting, hold)
	}
	return waiting, begins && f.Progress == nil
}
