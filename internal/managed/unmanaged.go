package managed

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Namespaces lists in order those that the path has applied or declares.
func (p *Path) Namespaces() (names []string) {
	for obj := range p.Objects() {
		if obj.ID.GroupKind() == resource.Namespace && p.Guards(obj) {
			names = append(names, obj.ID.Name)
		}
	}
	if p.Declaration != nil {
		for id := range p.Declaration.Objects {
			if id.GroupKind() == resource.Namespace {
				names = append(names, id.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// GuardedNamespaces lists those in which admission hears what people create: those that the path has applied, or shares.
// Holdfast's own must stay open to repair.
func (v *View) GuardedNamespaces(p *Path) []string {
	if !p.Settings.ReportsUnmanaged() {
		return nil
	}
	return slices.DeleteFunc(p.Namespaces(), func(name string) bool {
		id := resource.ID{Kind: resource.Namespace.Kind, Name: name}
		isShared := p.Declares(id) && v.Object(id).IsApplied() && (!p.IsConfined() || p.MayShare[id])
		return v.IsHome(name) || !p.Guards(p.Object(id)) && !isShared
	})
}

// IsHome reports whether the namespace holds the state. No member's does.
func (v *View) IsHome(namespace string) bool {
	return !v.Cluster.Member && namespace == v.Instance.Namespace
}

// Knows reports whether any path owns the object or has it in Git, whether or not it applies it. The word of a confined
// path counts for another only where it has shown a right to the object, or it could hide what people create elsewhere.
func (v *View) Knows(asking string, id resource.ID) bool {
	for p := range v.Paths() {
		switch obj, d := p.Object(id), p.Declaration; {
		case obj.IsApplied():
			return true
		case !obj.Exists() && d.Find(id) == nil && d.UndeployedBy(id) == "" && !d.HasHook(id):
		case p.Name == asking || !p.IsConfined() || p.hasCompared(id):
			return true
		}
	}
	return false
}

func (p *Path) hasCompared(id resource.ID) bool {
	return p.Observed && p.Declaration.Find(id) != nil &&
		!slices.ContainsFunc(p.Observation.Unknown, func(unknown status.Unknown) bool { return unknown.ID == id })
}

// KnowsAllPaths is false after a start until each path that is only compared has rendered, since no inventory lists its objects.
func (v *View) KnowsAllPaths() bool {
	for p := range v.Paths() {
		if p.Observed && !p.hasCurrentSettings() {
			return false
		}
	}
	return true
}

// SetUnmanaged replaces what was found for a path. Blind findings are those of an earlier process.
func (c *Change) SetUnmanaged(path string, found Findings) {
	c.Touch()
	all := map[string]Findings{}
	maps.Copy(all, c.Unmanaged)
	all[path], c.Unmanaged = found, all
}

func (v *View) addUnmanaged(p *Path, out *status.Path) {
	if p.Settings.Unmanaged == "" {
		return
	}
	note := func(text string) {
		out.Notes = append(out.Notes, "`unmanaged: "+string(p.Settings.Unmanaged)+"` "+text)
	}
	guarded, blocks := v.GuardedNamespaces(p), p.Settings.Unmanaged == config.UnmanagedBlock
	switch {
	case p.Settings.Drift == config.DriftOff:
		note("has no effect under `drift: off`")
		return
	case p.Declaration != nil && len(p.Namespaces()) == 0:
		note("has no effect, since the path declares no Namespace; add the manifest of each that it is to cover")
	case blocks && p.Observed:
		note("only reports, because " + v.WhyObserved(p.Settings))
	case blocks && v.whyNoAdmission() != "":
		note("only reports: " + v.whyNoAdmission())
	case blocks && !v.Admission.CoversNamespaces(guarded):
		note("is being set up")
	}
	found, looked := v.Unmanaged[p.Name]
	out.Checked = out.Checked && (looked && !found.Blind || !v.Polling)
	out.Unknown = append(out.Unknown, found.Unknown...)
	for _, drifted := range found.Drifted {
		if !v.Object(drifted.ID).IsApplied() {
			out.Drifted = append(out.Drifted, drifted)
		}
	}
}
