package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/source"
)

// proposal is a change that is not merged, and so is trusted with nothing. Its maps are keyed by path.
type proposal struct {
	// base holds what each path declares without it.
	base map[string]*desired.Declaration
	// unknown is true for the paths that only the change's own configuration has.
	unknown map[string]bool
	// withStandIns holds the private paths whose base was rendered as the change is, and why that failed if it did.
	withStandIns map[string]error
	children     expansions
}

// newProposal also returns the proposed paths, with the settings in force for those that have any.
func newProposal(proposed *config.Config, inForce []config.Path) (*proposal, *config.Config) {
	change := &proposal{base: map[string]*desired.Declaration{}, unknown: map[string]bool{}, withStandIns: map[string]error{}}
	known := map[string]config.Path{}
	for _, settings := range inForce {
		known[settings.Path] = settings
	}
	trusted := &config.Config{Paths: slices.Clone(proposed.Paths), Elsewhere: proposed.Elsewhere, Folders: proposed.Folders}
	for i, settings := range trusted.Paths {
		base, found := known[settings.Path]
		if change.unknown[settings.Path] = !found; !found {
			continue
		}
		// Which chart is rendered, and with which values, is content and no right.
		base.Helm, base.Terraform, base.Substitute = settings.Helm, settings.Terraform, settings.Substitute
		if base.ExpandSettings = settings.ExpandSettings; settings.IsChild() {
			base.Namespace = settings.Namespace
		}
		if base.Type == "" && settings.Type == config.TypePlain {
			base.Type = config.TypePlain // That is how a folder stops being a kustomization or chart.
		}
		trusted.Paths[i] = base
	}
	return change, trusted
}

// render brings every path to the merged commit, and returns a pass for each that the change affects.
func (c *proposal) render(ctx context.Context, pl *planner, merged *source.Snapshot, trusted *config.Config) (affected []*pass, _ error) {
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
		// Both sides get the same stand-ins, so that only what the change does shows.
		if isAffected && (t.Settings.Expansion != nil || p.Settings.Expansion != nil) {
			c.useStandIns(ctx, pl, ps)
		} else if isAffected && p.Declaration != nil && p.Declaration.Private {
			c.base[p.Name], c.withStandIns[p.Name] = pl.renderer.Declare(ctx, p.Rendered)
		}
		if ps.prepare(ctx); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if isAffected {
			affected = append(affected, ps)
			pl.noteFailure(ps.Path().RenderErr)
		}
	}
	return affected, err
}

// touches reports whether the change adds, edits or removes the path's object.
func (c *proposal) touches(p *managed.Path, id resource.ID) bool {
	before, after := c.base[p.Name].Find(id), p.Declaration.Find(id)
	if before == nil || after == nil {
		return before != after || c.base[p.Name] == nil
	}
	return before.Digest != after.Digest
}

// excuses is true for what fails with stand-ins even without the change.
func (c *proposal) excuses(p *managed.Path) bool { return c.withStandIns[p.Name] != nil }

func (c *proposal) unchanged(*pass, []plan.Step) []managed.Object { return nil }

func (c *proposal) runsHooks(p *managed.Path, r *desired.Release) bool {
	return c.base[p.Name].ChangeOf(r.Name) != r.Change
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
	if c.unknown[ps.Name] {
		untried.Reason = "only rendered: the base branch does not configure this path"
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
	step, live, err := ps.DryRun(ctx, m, false)
	if live != nil && ps.Store.Instance.PathOf(m.ID, live) == "" {
		return withoutLiveValues(step, err)
	}
	return step, err
}

var quoted = regexp.MustCompile(` "[^"]*"`)

// withoutLiveValues is for an object that exists and is not ours, about which a proposal may learn nothing.
func withoutLiveValues(step plan.Step, err error) (plan.Step, error) {
	hidden := plan.Step{Action: plan.Update, Reason: "adopts an object that exists; its fields are not shown"}
	if strings.HasPrefix(step.Reason, plan.NotChecked) {
		hidden.Reason = plan.NotChecked + "; it " + hidden.Reason
	}
	refusal, byServer := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return hidden, nil
	case !byServer:
		return hidden, fields.Reword(err, quoted.ReplaceAllString(err.Error(), ""))
	}
	reason := cmp.Or(string(refusal.Status().Reason), "no reason given")
	text := fmt.Sprintf("it exists and is not managed, and the server refuses to change it (%s)", reason)
	if details := refusal.Status().Details; details != nil && len(details.Causes) > 0 && details.Causes[0].Field != "" {
		field, _, _ := strings.Cut(details.Causes[0].Field, "[") // A key may follow.
		text += " at " + field
	}
	return hidden, fields.Reword(err, text+"; `holdfast diff` shows why")
}

// addExposure says what may be shown of each step, given the views without the change and with it.
func (c *proposal) addExposure(preview *plan.Preview, before, after *managed.View) {
	preview.InGit, preview.ShowValues = map[resource.ID][]fields.Change{}, map[resource.ID]config.ShowValues{}
	isPrivate := func(declared *desired.Declaration) bool { return declared != nil && declared.Private }
	for _, step := range preview.Steps {
		to := after.Path(step.Path)
		from := cmp.Or(after.Path(before.Object(step.ID).Path), to)
		// What is made from a stand-in, such as a checksum, differs from the live value for no reason.
		if step.Kind != "" && !isPrivate(to.Declaration) && !isPrivate(c.base[from.Name]) {
			// An object that moves is shown only as far as both paths allow.
			preview.ShowValues[step.ID] = slices.MinFunc([]config.ShowValues{from.Settings.ShowValues, to.Settings.ShowValues},
				func(a, b config.ShowValues) int { return cmp.Compare(a.Exposure(true), b.Exposure(true)) })
		}
		if old, next := c.publicBase(from.Name).Find(step.ID), to.Declaration.Find(step.ID); old != nil && next != nil {
			preview.InGit[step.ID] = before.Secrets.MaskChanges(plan.ChangesBetween(old.Declared, next.Declared, before.Sealer))
		}
	}
}
