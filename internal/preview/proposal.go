package preview

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// proposal is a change that is not merged, and so is trusted with nothing. Its maps are keyed by path.
type proposal struct {
	// base holds what each path declares without it.
	base map[string]*desired.Declaration
	// before is the view without it.
	before *managed.View
	// limits holds the paths that do not get the account that the change gives them.
	limits map[string]limit
	// reconfigured is true for the paths whose settings it changes.
	reconfigured map[string]bool
	// withStandIns holds the private paths whose base was rendered as the change is, and why that failed if it did.
	withStandIns map[string]error
	children     expansions
}

func newProposal(before *managed.View, children expansions, limits map[string]limit) *proposal {
	return &proposal{
		base: map[string]*desired.Declaration{}, withStandIns: map[string]error{}, reconfigured: map[string]bool{},
		before: before, children: children, limits: limits,
	}
}

// render brings every path to the merged commit. It returns a pass for each that the change may affect, and names those that it does.
func (c *proposal) render(
	ctx context.Context, pl *planner, merged *source.Snapshot, trusted *config.Config,
) (planned []*pass, affected []string, _ error) {
	passes, err := pl.passesFor(merged, c.children.asInForce(trusted), false)
	for _, ps := range passes {
		p, t := ps.Path(), ps.Target
		c.base[p.Name] = p.Declaration
		// A render that was cut short tells nothing of its inputs, and its failure is not the change's doing.
		if before := p.Rendered; p.RenderErr != nil && before.Snapshot != nil && !t.Dropped && t.Settings.Expansion == nil &&
			!p.ReadsTheSame(before.Snapshot) && reflect.DeepEqual(before.Request, t.Request) &&
			before.Snapshot.Hash(p.Name) == merged.Hash(p.Name) {
			ps.EditPath(p.Name, func(p *managed.Path) { p.Rendered = t })
			continue
		}
		isAffected := ps.preparer.IsAffected(ps.Pass.Pass)
		c.reconfigured[p.Name] = !t.Dropped && !p.Settings.Equal(t.Settings)
		// Both sides get the same stand-ins, so that only what the change does shows.
		if isAffected && (t.Settings.Expansion != nil || p.Settings.Expansion != nil) {
			c.useStandIns(ctx, pl, ps)
		} else if isAffected && p.Declaration != nil && p.Declaration.Private {
			c.base[p.Name], c.withStandIns[p.Name] = pl.renderer.Declare(ctx, p.Rendered)
		}
		if ps.prepare(ctx); ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		switch {
		case isAffected, c.reconfigured[p.Name] && p.RenderErr == nil:
			planned, affected = append(planned, ps), append(affected, ps.Name)
			pl.noteFailure(ps.Path().RenderErr)
		case p.RenderErr == nil && p.HasLeaving():
			planned = append(planned, ps) // A trailer, or a change to another path, may let those objects go.
		}
	}
	return planned, affected, err
}

// edits reports whether the change adds, edits or removes the path's object.
func (c *proposal) edits(p *managed.Path, id resource.ID) bool {
	before, after := c.base[p.Name].Find(id), p.Declaration.Find(id)
	if before == nil || after == nil {
		return before != after || c.base[p.Name] == nil
	}
	return before.Digest != after.Digest
}

// reopens reports whether the change may have the path do what it has left undone so far.
func (c *proposal) reopens(ps *pass) bool {
	p := c.before.Path(ps.Name)
	return c.reconfigured[ps.Name] || ps.unpinned || ps.Target.Dropped && p != nil && !p.IsUnlisted()
}

func (c *proposal) touches(ps *pass, id resource.ID) bool {
	return c.edits(ps.Path(), id) || c.reopens(ps)
}

// causes leaves out what stands without the change too, so that no path's old trouble fails it.
func (c *proposal) causes(ps *pass, step plan.Step) bool {
	p := c.before.Path(ps.Name)
	if p == nil || c.edits(ps.Path(), step.ID) {
		return true
	}
	held := slices.IndexFunc(p.Outcome.Held, func(hold status.Hold) bool { return hold.ID == step.ID })
	isKnown, wasMoving := false, p.Object(step.ID).Leaving && c.before.DeclaredBy(step.ID) != nil
	switch step.Action {
	case plan.Skip:
		return false
	case plan.Delete, plan.Release:
		return c.reopens(ps) || wasMoving || held >= 0 && !p.Outcome.Held[held].Reason.IsOrderly()
	case plan.Fail, plan.Hold:
		isKnown = held >= 0 || p.Outcome.Failures[step.ID].Err != nil || p.Object(step.ID).Unknown != ""
	case plan.Drift:
		isKnown = p.Object(step.ID).HasDrift()
	default:
	}
	return (c.reopens(ps) || wasMoving) && !isKnown
}

// excuses is true for what fails with stand-ins even without the change.
func (c *proposal) excuses(p *managed.Path) bool { return c.withStandIns[p.Name] != nil }

// unchanged lists none unless the settings change, since only then does a merge act on drift.
func (c *proposal) unchanged(ps *pass, steps []plan.Step) []managed.Object {
	if !c.reconfigured[ps.Name] {
		return nil
	}
	return workTree{}.unchanged(ps, steps)
}

func (c *proposal) runsHooks(ps *pass, r *desired.Release) bool {
	p := c.before.Path(ps.Name)
	return c.base[ps.Name].ChangeOf(r.Name) != r.Change || ps.unpinned || c.reopens(ps) && p != nil && (p.StandsStill() || p.Observed)
}

// publicBase is nil where the path's declaration holds what the repository's readers may not see.
func (c *proposal) publicBase(name string) *desired.Declaration {
	if _, withStandIns := c.withStandIns[name]; c.base[name] != nil && c.base[name].Private && !withStandIns {
		return nil
	}
	return c.base[name]
}

// observed lists what changes in Git.
func (c *proposal) observed(_ context.Context, ps *pass) (steps []plan.Step) {
	declared, reason := ps.Path().Declaration, "not applied: "+ps.View().WhyObserved(ps.Target.Settings)
	switch {
	case ps.Target.Dropped:
		return nil
	case ps.Target.Settings.Type == config.TypeTerraform:
		return []plan.Step{{Path: ps.Name, Action: plan.Skip, Reason: "not planned, since a plan runs the change's code; " + reason}}
	case declared.HelmRelease != nil:
		return []plan.Step{{Path: ps.Name, Action: plan.Skip, Reason: reason}}
	}
	for id, m := range declared.Objects {
		step := plan.Step{Path: ps.Name, ID: id, Action: plan.Skip, File: m.File, Reason: "added to Git, and " + reason}
		if before := c.publicBase(ps.Name).Find(id); before != nil {
			step.Reason, step.Changes = "changed in Git, and "+reason, plan.ChangesBetween(before.Declared, m.Declared, ps.View().Sealer)
		}
		steps = append(steps, step)
	}
	for id := range cmp.Or(c.base[ps.Name], &desired.Declaration{}).Objects {
		if declared.Find(id) == nil {
			steps = append(steps, plan.Step{Path: ps.Name, ID: id, Action: plan.Skip, Reason: "removed from Git, and " + reason})
		}
	}
	return steps
}

func (c *proposal) try(ctx context.Context, ps *pass, m *desired.Manifest) (plan.Step, error) {
	untried := plan.Step{Action: plan.CreateOrUpdate(ps.View().Object(m.ID).Record)}
	limit := c.limits[ps.Name]
	if limit.kind == withheld {
		untried.Reason = plan.NotChecked + ": only rendered, since the base branch gives no path such rights"
		return untried, nil
	} else if len(m.Hidden) > 0 {
		untried.Reason = plan.NotChecked + ": it holds encrypted or generated values, which a preview never sees"
		return untried, nil
	}
	if ps.Target.Settings.Found().StandIns {
		if before := c.publicBase(ps.Name).Find(m.ID); before != nil {
			untried.Changes = plan.ChangesBetween(before.Declared, m.Declared, ps.View().Sealer)
		}
		untried.Reason = plan.NotChecked + ": it is rendered with values from the cluster or from Secrets, which a preview never sees"
		return untried, nil
	}
	step, live, err := ps.DryRun(ctx, m, c.reconfigured[ps.Name])
	right := kube.MissingRight(err)
	if live != nil && ps.Store.Instance.PathOf(m.ID, live) == "" {
		step, err = withoutLiveValues(step, err)
	}
	lack := fmt.Sprintf("forbidden, since %s cannot %s", nameOf(ps.Target.Settings.ServiceAccount), right)
	switch {
	case right == "":
		return step, err
	case limit.kind == borrowed:
		untried.Reason = plan.NotChecked + ": with the base branch's rights it is " + lack
		return untried, nil
	case limit.kind == kept:
		lack += "; change serviceAccount first by itself, since a preview has only the base branch's rights"
	}
	return step, fields.Reword(err, lack)
}
