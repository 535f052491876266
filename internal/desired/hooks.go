package desired

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Hook is an object that is created around a change. As in Helm and Argo CD, it is in no inventory.
type Hook struct {
	*Manifest
	*helm.Hook
	// Unnamed says that it has a generateName, which its ID has for a name.
	Unnamed bool
}

// Key tells the hook from the others of its release.
func (h Hook) Key() string {
	if h.Unnamed {
		return h.ID.Key() + " " + h.Digest
	}
	return h.ID.Key()
}

// IsTask reports whether the hook runs and ends, and is not only there for those that do.
func (h Hook) IsTask() bool {
	return h.ID.GroupKind() == resource.Job || h.ID.Group == "" && h.ID.Kind == "Pod" || h.IsWorkflow()
}

// IsWorkflow reports whether the hook is one of Argo Workflows.
func (h Hook) IsWorkflow() bool { return h.ID.Group == "argoproj.io" && h.ID.Kind == "Workflow" }

// Step shows that the hook runs for the event.
func (h Hook) Step(event string) plan.Step {
	return plan.Step{Path: h.Path, ID: h.ID, Action: plan.Run, File: h.File, Reason: event + " hook"}
}

// ArgoRelease names the release that all of a path's objects form with Argo CD's hooks. That of a chart has a slash.
const ArgoRelease = "argo-cd"

// Release is what one chart of a path gave, or the whole path as Argo CD sees it.
type Release struct {
	Name    string
	Objects []*Manifest
	// Hooks are in the order in which they run.
	Hooks []Hook
	// Change is a digest of both. It leaves out the hooks of a rollback, a failure or a removal, which are no reason for an upgrade.
	Change string

	digests []string
}

// IsArgo is false for a chart's.
func (r *Release) IsArgo() bool { return r.Name == ArgoRelease }

// HooksFor returns those of one event.
func (r *Release) HooksFor(event string) []Hook {
	return slices.DeleteFunc(slices.Clone(r.Hooks), func(h Hook) bool { return !slices.Contains(h.Events, event) })
}

// Batches groups the hooks of an event that start together: those of one wave for Argo CD, and none for Helm.
func (r *Release) Batches(event string) (batches [][]Hook) {
	for _, h := range r.HooksFor(event) {
		if last := len(batches) - 1; r.IsArgo() && last >= 0 && batches[last][0].Weight == h.Weight {
			batches[last] = append(batches[last], h)
		} else {
			batches = append(batches, []Hook{h})
		}
	}
	return batches
}

// Steps shows the hooks of the phases.
func (r *Release) Steps(on Occasion, phases ...Phase) (steps []plan.Step) {
	for _, phase := range phases {
		for _, h := range r.HooksFor(r.Event(phase, on)) {
			steps = append(steps, h.Step(r.Event(phase, on)))
		}
	}
	return steps
}

// ChangeOf is "" for a release without hooks.
func (d *Declaration) ChangeOf(release string) string {
	if d != nil {
		if i := slices.IndexFunc(d.Releases, func(r *Release) bool { return r.Name == release }); i >= 0 {
			return d.Releases[i].Change
		}
	}
	return ""
}

// HasHook reports whether a hook of a change or a removal has the ID.
func (d *Declaration) HasHook(id resource.ID) bool {
	return d != nil && slices.ContainsFunc(slices.Concat(d.Releases, d.Farewells), func(r *Release) bool {
		return slices.ContainsFunc(r.Hooks, func(h Hook) bool { return h.ID == id })
	})
}

// WithHooks lists the objects and then the hooks, in order.
func (d *Declaration) WithHooks() []*Manifest {
	all := slices.SortedFunc(maps.Values(d.Objects), func(a, b *Manifest) int { return resource.Compare(a.ID, b.ID) })
	for _, release := range d.Releases {
		for _, h := range release.Hooks {
			all = append(all, h.Manifest)
		}
	}
	return all
}

// Phase is a moment at which hooks run.
type Phase string

// The phases. Helm has no hooks for DuringApply and AfterFailure.
const (
	BeforeApply  Phase = "pre"
	DuringApply  Phase = "during"
	AfterApply   Phase = "post"
	AfterFailure Phase = "failed"
	BeforeDelete Phase = "pre-delete"
	AfterDelete  Phase = "post-delete"
)

// ChangePhases are those of a change that succeeds.
var ChangePhases = []Phase{BeforeApply, DuringApply, AfterApply}

var argoEvents = map[Phase]string{
	BeforeApply: "PreSync", DuringApply: "Sync", AfterApply: "PostSync",
	AfterFailure: "SyncFail", BeforeDelete: "PreDelete", AfterDelete: "PostDelete",
}

// Occasion ends the names of Helm's events for a change.
type Occasion string

// The occasions on which hooks run.
const (
	Install  Occasion = "install"
	Upgrade  Occasion = "upgrade"
	Rollback Occasion = "rollback"
)

// OccasionOf takes a release of which nothing exists for an install, even in a rollback.
func OccasionOf(install, rollback bool) Occasion {
	switch {
	case install:
		return Install
	case rollback:
		return Rollback
	}
	return Upgrade
}

// Event is such as "pre-install", "post-delete" or "PreSync".
func (r *Release) Event(p Phase, on Occasion) string {
	switch {
	case r.IsArgo():
		return argoEvents[p]
	case p == BeforeDelete || p == AfterDelete:
		return string(p)
	}
	return string(p) + "-" + string(on)
}

// RunsIn reports whether the hook runs in one of the phases of an install or an upgrade.
func (r *Release) RunsIn(h Hook, phases ...Phase) bool {
	return r.runsOn(h, Install, phases...) || r.runsOn(h, Upgrade, phases...)
}

func (r *Release) runsOn(h Hook, on Occasion, phases ...Phase) bool {
	return slices.ContainsFunc(phases, func(p Phase) bool { return slices.Contains(h.Events, r.Event(p, on)) })
}

// argoHookOf returns nil unless the object is a hook for an event that comes. Its weight is its wave.
func argoHookOf(content fields.Object, wave int) *helm.Hook {
	role := helm.ArgoHookOf(content)
	if role == nil || resource.LeftAloneBy(content) != "" {
		return nil
	}
	role.Events = slices.DeleteFunc(slices.Sorted(maps.Values(argoEvents)), func(event string) bool {
		return !slices.Contains(role.Events, strings.ToLower(event))
	})
	if len(role.Events) == 0 {
		return nil
	} else if resource.Annotation(content, waveAnnotation) != "" {
		role.Weight = wave
	}
	return role
}

type releases map[string]*Release

func (all releases) named(name string) *Release {
	if all[name] == nil {
		all[name] = &Release{Name: name}
	}
	return all[name]
}

// addObject takes the name of its chart's release, or "".
func (all releases) addObject(chart string, m *Manifest) {
	for _, name := range []string{chart, ArgoRelease} {
		if name != "" {
			r := all.named(name)
			r.Objects, r.digests = append(r.Objects, m), append(r.digests, m.Digest)
		}
	}
}

// addHook counts a hook of Argo CD's as a change to the chart that gives it, too.
func (all releases) addHook(name, chart string, h Hook) {
	r := all.named(name)
	if r.Hooks = append(r.Hooks, h); r.RunsIn(h, ChangePhases...) {
		if r.digests = append(r.digests, h.Digest); chart != "" && chart != name {
			all.named(chart).digests = append(all.named(chart).digests, h.Digest)
		}
	}
}

// declareIn sorts the hooks into those of a change and those of a removal, and drops those of events that never come.
func (all releases) declareIn(d *Declaration, sealer fields.Sealer) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r := all[name]
		slices.SortStableFunc(r.Hooks, func(a, b Hook) int {
			byKind := cmp.Compare(helm.KindOrder(a.ID.Kind), helm.KindOrder(b.ID.Kind))
			if byName := cmp.Compare(a.ID.Name, b.ID.Name); !r.IsArgo() {
				return cmp.Or(cmp.Compare(a.Weight, b.Weight), byName, byKind)
			}
			return cmp.Or(cmp.Compare(a.Weight, b.Weight), byKind, cmp.Compare(a.ID.Name, b.ID.Name))
		})
		ofRemoval := slices.DeleteFunc(slices.Clone(r.Hooks), func(h Hook) bool { return !r.RunsIn(h, BeforeDelete, AfterDelete) })
		if len(ofRemoval) > 0 {
			d.Farewells = append(d.Farewells, &Release{Name: name, Objects: r.Objects, Hooks: ofRemoval})
		}
		r.Hooks = slices.DeleteFunc(r.Hooks, func(h Hook) bool {
			return !r.RunsIn(h, ChangePhases...) && !r.RunsIn(h, AfterFailure) && !r.runsOn(h, Rollback, ChangePhases...)
		})
		if len(r.Hooks) > 0 {
			slices.Sort(r.digests)
			r.Change, d.Releases = sealer.Digest([]byte(strings.Join(r.digests, " "))), append(d.Releases, r)
		}
		if r.digests = nil; !r.IsArgo() {
			d.Charts[name] = r
		}
	}
}
