package preview

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// lifted lists what widens rights or lifts a guard although no path's settings get looser: a new path's account,
// objects that move to a laxer path, and objects' marks. After is the view with the change.
func (c *proposal) lifted(passes []*pass, after *managed.View, proposed *config.Config) (changes []config.Change) {
	where := map[string][]string{}
	for name, limit := range c.limits {
		// The configuration's own list has a path without an account, unless that is a child.
		if settings, _ := proposed.Find(name); limit.kind != kept && (limit.asked.Name != "" || settings.IsChild()) {
			text := "added to act as " + nameOf(limit.asked) + " (the base branch does not give it that account)"
			where[text] = append(where[text], name)
		}
	}
	for _, ps := range passes {
		sources := map[string]bool{}
		for id, m := range declaredBy(ps.Path()) {
			from := ps.Name
			if owner := after.Path(c.before.Object(id).Path); owner != nil && !owner.Declares(id) {
				from, sources[owner.Name] = owner.Name, true
			}
			if old := c.base[from].Find(id); old != nil && old.Digest != m.Digest {
				was, _ := resource.Decode(old.JSON) // Declare encoded both.
				is, _ := resource.Decode(m.JSON)
				for _, text := range resource.LiftedMarks(was, is) {
					where[text] = append(where[text], id.String())
				}
			}
		}
		// The pass has the account that it is planned with, and not the one that it gets.
		to, _ := proposed.Find(ps.Name)
		for name := range sources {
			for _, change := range config.LiftedByMove(c.before.Path(name).Settings, to) {
				where[change.Text] = append(where[change.Text], "objects that move from "+name+" to "+ps.Name)
			}
		}
	}
	for _, text := range slices.Sorted(maps.Keys(where)) {
		changes = append(changes, config.Change{Text: text, Paths: slices.Sorted(slices.Values(where[text]))})
	}
	return changes
}

// declaredBy gives none for a path that applies nothing.
func declaredBy(p *managed.Path) map[resource.ID]*desired.Manifest {
	if p.Declaration == nil || p.Observed || p.Target.Dropped {
		return nil
	}
	return p.Declaration.Objects
}
