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

// Hook is an object of a chart that is created around a change. As in Helm, it is in no inventory.
type Hook struct {
	*Manifest
	*helm.Hook
}

// Step shows that the hook runs for the event.
func (h Hook) Step(event string) plan.Step {
	return plan.Step{Path: h.Path, ID: h.ID, Action: plan.Run, File: h.File, Reason: event + " hook"}
}

// Release is what one chart of a path gave.
type Release struct {
	Name    string
	Objects []*Manifest
	// Hooks are in the order in which they run.
	Hooks []Hook
	// Change is a digest of both. It leaves out the hooks that only a rollback runs, which are no reason for an upgrade.
	Change string
}

// HooksFor returns those of one of Helm's events.
func (r *Release) HooksFor(event string) []Hook {
	return slices.DeleteFunc(slices.Clone(r.Hooks), func(h Hook) bool { return !slices.Contains(h.Events, event) })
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

// Phase starts the names of Helm's events.
type Phase string

// The phases of a change.
const (
	BeforeApply Phase = "pre"
	AfterApply  Phase = "post"
)

// Occasion ends the names of Helm's events.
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

// Event is such as "pre-install" or "post-upgrade".
func (p Phase) Event(on Occasion) string { return string(p) + "-" + string(on) }

func runsOn(role *helm.Hook, on Occasion) bool {
	return slices.Contains(role.Events, BeforeApply.Event(on)) || slices.Contains(role.Events, AfterApply.Event(on))
}

type releases map[string]*Release

// add reports whether the manifest is a hook. Those of events that never come are dropped.
func (all releases) add(name string, m *Manifest, role *helm.Hook) (isHook bool) {
	if all[name] == nil {
		all[name] = &Release{Name: name}
	}
	if r := all[name]; role == nil {
		r.Objects = append(r.Objects, m)
	} else if runsOn(role, Install) || runsOn(role, Upgrade) || runsOn(role, Rollback) {
		r.Hooks = append(r.Hooks, Hook{m, role})
	}
	return role != nil
}

func (all releases) withHooks(sealer fields.Sealer) (hooked []*Release) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r := all[name]
		if len(r.Hooks) == 0 {
			continue
		}
		slices.SortStableFunc(r.Hooks, func(a, b Hook) int {
			return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.ID.Name, b.ID.Name),
				cmp.Compare(helm.KindOrder(a.ID.Kind), helm.KindOrder(b.ID.Kind)))
		})
		var digests []string
		for _, m := range r.Objects {
			digests = append(digests, m.Digest)
		}
		for _, h := range r.Hooks {
			if runsOn(h.Hook, Install) || runsOn(h.Hook, Upgrade) {
				digests = append(digests, h.Digest)
			}
		}
		slices.Sort(digests)
		r.Change, hooked = sealer.Digest([]byte(strings.Join(digests, " "))), append(hooked, r)
	}
	return hooked
}
