package pathplan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
)

// An object that leaves one path may be on its way to another. It is handed over, and never deleted and made again.

// RefuseHandover returns why the owner, which has rendered the commit, does not give the object to p, or nil.
func RefuseHandover(v *managed.View, p *managed.Path, wanted *desired.Manifest) error {
	owner, obj := v.Find(wanted.ID)
	m := owner.Declaration.Find(obj.ID)
	switch override := v.OverrideOf(owner, obj.ID); {
	case obj.Leaving && override != nil:
		return fmt.Errorf("path %s has it, and is %s", owner.Name, override)
	case obj.Leaving:
		return nil
	case owner.RenderErr != nil:
		return fmt.Errorf("path %s has it, and fails to render; mend that path first", owner.Name)
	case owner.Observed:
		return nil
	case m == nil:
		return fmt.Errorf("path %s has it, and is frozen by `apply: once`; set `apply: always` there to let it go", owner.Name)
	case m.Digest == wanted.Digest:
		return share(v, p, owner, wanted)
	case owner.Target.Pin != "":
		return fmt.Errorf("path %s has it, and is pinned to a commit that declares it otherwise", owner.Name)
	}
	return &desired.ConflictError{Holder: owner.Name, File: m.File}
}

// Rendering names a path that has yet to render its target, or returns "".
func Rendering(v *managed.View) (name string) {
	for p := range v.Paths() {
		if !isTerraform(p) && (p.Rendered == nil || p.Rendered.Seq < v.Seq || p.Rendered.Pin != p.Target.Pin) {
			name = p.Name
		}
	}
	return name
}

// isTerraform is true for a path that declares no object, and may be busy with a long plan.
func isTerraform(p *managed.Path) bool {
	return p.Target != nil && p.Target.Settings.Type == config.TypeTerraform
}

// Uncertain is a path whose render may not be its last word on the commit.
type Uncertain struct {
	Name string
	// Inputs is set where it fails to render.
	Inputs render.Inputs
	// Coming is the target to render instead: that without its pin or, with AwaitsAPIs, the same once the commit's CRDs are applied.
	Coming     *desired.Target
	AwaitsAPIs bool
	// Provisional says that it is a chart which has yet to see what its dependencies bring.
	Provisional bool
}

// UncertainRenders lists such paths, once all have rendered.
func UncertainRenders(v *managed.View) (paths []Uncertain) {
	coming := v.CRDs(true)
	for p := range v.Paths() {
		switch declared := p.Declaration; {
		case isTerraform(p), p.Rendered == nil, p.Settings.Type == config.TypeHelmRelease, p.Frozen:
		case p.Rendered.Pin != "":
			paths = append(paths, Uncertain{Name: p.Name, Coming: p.Target.PinnedAt("")})
		case p.RenderErr != nil || declared == nil || declared.Unresolved:
			paths = append(paths, Uncertain{Name: p.Name, Inputs: p.Inputs})
		case declared.Provisional && coming.AreIn(declared.APIs):
			paths = append(paths, Uncertain{Name: p.Name, Provisional: true})
		case declared.Charted && !p.Observed && !coming.AreIn(declared.APIs):
			paths = append(paths, Uncertain{Name: p.Name, Coming: p.Target, AwaitsAPIs: true})
		}
	}
	return paths
}

// AwaitsRoles reports whether a path with the daemon's own rights has yet to render, or to apply a role or a binding.
func AwaitsRoles(v *managed.View) bool {
	for p := range v.Paths() {
		if p.RenderedSeq() < v.Seq && !p.IsConfined() {
			return true
		} else if p.IsConfined() || p.Observed || p.Frozen || p.Declaration == nil {
			continue
		}
		for id, m := range p.Declaration.Objects {
			if id.Group == resource.ClusterRole.Group && !p.Object(id).Holds(m) {
				return true
			}
		}
	}
	return false
}

// UnselectedHold holds under any prune setting, since a label can change without a review.
// It is no hold where only Git removed the objects.
func UnselectedHold(v *managed.View, p *managed.Path, t *desired.Target) status.Hold {
	if t.Dropped && t.Unselected {
		return status.Hold{Reason: status.NotSelected, Message: "the path no longer selects this cluster"}
	} else if v.LabelsChanged(p) {
		return status.Hold{Reason: status.NotSelected, Message: "the cluster's labels have changed"}
	}
	return status.Hold{}
}

// StillDeclared lists the matching objects that some path declares. Those of a
// confined path count once it has shown that it may touch them.
func StillDeclared(v *managed.View, matches func(resource.ID) bool) []resource.ID {
	found := map[resource.ID]bool{}
	for p := range v.Paths() {
		for obj := range p.Objects() {
			if !obj.Leaving && (obj.IsApplied() || !p.IsConfined()) && matches(obj.ID) {
				found[obj.ID] = true
			}
		}
		declared := p.Declaration
		if p.Observed {
			declared = cmp.Or(p.Observation.Compared, declared)
		}
		if declared == nil || p.Frozen || p.IsConfined() && !p.Observed {
			continue
		}
		unseen := map[resource.ID]bool{}
		for _, unknown := range p.Observation.Unknown {
			unseen[unknown.ID] = p.IsConfined()
		}
		for id := range declared.Objects {
			if !unseen[id] && matches(id) {
				found[id] = true
			}
		}
	}
	return slices.Collect(maps.Keys(found))
}
