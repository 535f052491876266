package preview

import (
	"context"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/expand"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// configurationToCompare reads the snapshot's, with its children.
func (pl *planner) configurationToCompare(ctx context.Context, snapshot *source.Snapshot) (*config.Config, error) {
	written, err := pl.cluster.ConfigurationToCompare(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	tree, err := pl.renderer.Expand(ctx, expand.Input{Snapshot: snapshot, Config: written})
	return tree.Config, err
}

// isIn reports whether a command that is given the folder or name means the path.
func (ps *pass) isIn(name string) bool {
	return config.Contains(name, ps.Name) || ps.Target.Settings.IsIn(name)
}

// expansions are those that a pull request is judged by. The one in force may hold values from Secrets and from the cluster,
// so both the base and the change are expanded with stand-ins, and only what differs between those two is the change's doing.
type expansions struct {
	base, proposed *config.Config
	// inForce holds the children as they are deployed, and real all paths by name.
	inForce []config.Path
	real    map[string]config.Path
}

func (pl *planner) expandWithStandIns(ctx context.Context, merged *source.Snapshot, written *config.Config) (expansions, error) {
	v := pl.cluster.View()
	x := expansions{base: &config.Config{}, real: map[string]config.Path{}}
	expands := false
	for p := range v.Paths() {
		if p.Target == nil || p.Target.Unlisted {
			continue
		}
		settings := p.Target.PinnedAt("").Settings
		if x.real[p.Name], expands = settings, expands || settings.Expand; settings.IsChild() {
			x.inForce = append(x.inForce, settings)
		}
	}
	tree, err := pl.renderer.Expand(ctx, expand.Input{Snapshot: merged, Config: written})
	if x.proposed = tree.Config; err != nil || !expands || v.Head == nil {
		return x, err
	}
	if x.base, err = pl.renderer.Load(ctx, v.Head); err != nil {
		return x, err
	}
	// Which children there are may depend on what was stood in for.
	x.proposed = new(*x.proposed)
	x.proposed.Paths = slices.DeleteFunc(slices.Clone(x.proposed.Paths), func(p config.Path) bool {
		_, isReal := x.real[p.Path]
		return p.IsChild() && !isReal && x.isAsInBase(p)
	})
	// So may a child's settings, and the account that it acts as.
	for i, child := range x.proposed.Paths {
		deployed, isReal := x.real[child.Path]
		before, inBase := x.base.Find(child.Path)
		switch {
		case !child.IsChild() || !isReal || !inBase:
		case before.Equal(child):
			deployed.Expansion, deployed.Helm.Values = child.Expansion, child.Helm.Values
			x.proposed.Paths[i] = deployed
		case before.User() == child.User():
			x.proposed.Paths[i].ServiceAccount = deployed.ServiceAccount
		}
	}
	for _, child := range x.inForce {
		_, inBase := x.base.Find(child.Path)
		_, inChange := x.proposed.Find(child.Path)
		if _, hasRoot := x.proposed.Find(child.Root()); hasRoot && !inBase && !inChange {
			child.Expansion = &config.Expansion{Error: child.Path + ": a preview cannot tell what declares it"}
			if x.base.Paths = append(x.base.Paths, child); x.editsOriginOf(child) {
				child.Expansion = &config.Expansion{Error: child.Path + ": only the cluster can tell what this makes of " + child.Origin}
			}
			x.proposed.Paths = append(x.proposed.Paths, child)
		}
	}
	return x, nil
}

// editsOriginOf reports whether the change touches the object that declares a child, which must then not pass for unaffected.
func (x expansions) editsOriginOf(child config.Path) bool {
	before, _ := x.base.Find(child.Parent)
	after, _ := x.proposed.Find(child.Parent)
	return before.Found().Declares[child.Origin] != after.Found().Declares[child.Origin]
}

func (x expansions) isAsInBase(proposed config.Path) bool {
	before, found := x.base.Find(proposed.Path)
	return found && before.Expansion.RendersLike(proposed.Expansion)
}

// asInForce gives the paths whose recipes the change leaves alone those that are deployed, so that they count as unaffected.
// None of those recipes must be rendered with the change's files.
func (x expansions) asInForce(trusted *config.Config) *config.Config {
	mixed := *trusted
	mixed.Paths = slices.Clone(trusted.Paths)
	for i, settings := range mixed.Paths {
		if deployed, found := x.real[settings.Path]; found && settings.Expansion != nil && x.isAsInBase(settings) {
			mixed.Paths[i].Expansion = deployed.Expansion
		}
	}
	return &mixed
}

// useStandIns has both sides of an affected path rendered by their recipes with stand-ins.
func (c *proposal) useStandIns(ctx context.Context, pl *planner, ps *pass) {
	with := func(t desired.Target, expanded *config.Config) *desired.Target {
		settings, found := expanded.Find(ps.Name)
		if t.Settings.Expansion = settings.Expansion; !found {
			t.Settings.Expansion = &config.Expansion{Error: ps.Name + ": a preview cannot tell what declares it"}
		}
		t.Request.Recipe = t.Settings.Found().Recipe
		return &t
	}
	if before := ps.Path().Rendered; before != nil && before.Snapshot != nil && !before.Dropped {
		if before.Settings.Expansion != nil {
			before = with(*before, c.children.base)
		}
		c.base[ps.Name], c.withStandIns[ps.Name] = pl.renderer.Declare(ctx, before)
	}
	if !ps.Target.Dropped {
		t := with(*ps.Target, c.children.proposed)
		pl.cluster.Update(func(change *managed.Change) {
			change.Retarget(ps.Name, t)
			change.Edit(ps.Name).Inputs = render.Inputs{}
		})
		ps.Target = t
	}
}
