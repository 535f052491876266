package preview

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Merge returns what merging the commit head into the one in force would do, under its own settings and the rights
// in force. The remote and the renderer should not be the cluster's, so that no change that is merely proposed delays a sync.
// An error is worth another try; what is wrong with the change is a step that fails.
func Merge(
	ctx context.Context, cluster *installation.Cluster, remote *source.Remote, renderer *render.Renderer, head string,
) (preview plan.Preview, err error) {
	base, err := cluster.Await(ctx, func(v *managed.View) bool {
		return v.Head != nil && pathplan.Rendering(v) == "" || v.Head == nil && v.Cluster.ConfigError != ""
	})
	if err != nil {
		return preview, err
	}
	refuse := func(cause error) (plan.Preview, error) {
		preview.Add(plan.Step{Action: plan.Fail, Reason: cause.Error()})
		return preview, nil
	}
	preview.Base = cmp.Or(base.Head.Revision(), base.Cluster.Revision)
	merged, conflicts, err := remote.Merge(ctx, preview.Base, head)
	if errors.Is(err, source.ErrNoMergeBase) {
		return refuse(source.ErrNoMergeBase)
	} else if err != nil {
		return preview, err
	}
	proposed, err := cluster.Configuration(merged)
	if preview.Conflicts = conflicts; err != nil {
		return refuse(err)
	}
	pl := newPlanner(cluster.Fork(base, remote, renderer), prepare.Untrusted)
	children, err := pl.expandWithStandIns(ctx, merged, proposed)
	if err != nil {
		return preview, err
	}
	inForce := settingsInForce(base, cluster.Identity(), merged)
	inForce.Paths = append(inForce.Paths, children.inForce...)
	preview.Policy, preview.Lifted = policyOf(inForce, children.proposed)
	if err := pl.standAt(ctx, preview.Base); err != nil {
		return preview, err
	}
	trusted, limits := withinRights(children.proposed, inForce)
	change := newProposal(base, children, limits)
	passes, affected, err := change.render(ctx, pl, merged, trusted)
	if err != nil {
		return preview, err
	}
	if preview.Plan, preview.Affected = pl.plan(ctx, passes, change), affected; ctx.Err() != nil {
		return preview, ctx.Err()
	}
	preview.MayPass = slices.ContainsFunc(passes, func(ps *pass) bool { return ps.Path().RenderMayPass })
	preview.Lifted = append(preview.Lifted, change.lifted(passes, pl.cluster.View(), children.proposed)...)
	change.addCaveats(&preview, passes)
	change.addExposure(&preview, base, pl.cluster.View())
	pl.cluster.View().MaskSteps(preview.Steps)
	return preview, cmp.Or(pl.outage, pl.addTrailers(ctx, &preview, head), pl.addUncovered(ctx, &preview, merged, children.proposed))
}

// standAt has every path stand at the base, so that a change is measured against what that declares, and not what a pin does.
func (pl *planner) standAt(ctx context.Context, base string) error {
	for p := range pl.cluster.View().Paths() {
		pl.cluster.EditPath(p.Name, func(p *managed.Path) { p.Outcome.Revision = base })
		if p.Rendered != nil && p.Rendered.Pin != "" {
			ps, err := pl.passFor(p.Name, p.Rendered.PinnedAt(""))
			if err != nil {
				return err
			}
			ps.prepare(ctx)
		}
	}
	return ctx.Err()
}

// settingsInForce resolves the head's configuration against the merged folders, so that its patterns cover new ones.
func settingsInForce(v *managed.View, identity config.Cluster, merged *source.Snapshot) *config.Config {
	if v.Head != nil {
		file := config.CleanPath(cmp.Or(v.ConfigFile, config.DefaultFile))
		content, readErr := v.Head.ReadFile(file)
		if mixed, err := merged.With(map[string][]byte{file: content}); err == nil && readErr == nil {
			if configuration, err := config.LoadFor(mixed, v.ConfigFile, identity); err == nil {
				return configuration
			}
		}
	}
	inForce := &config.Config{}
	for p := range v.Paths() {
		// A path that never had an object has no stored settings.
		if !p.Settings.IsChild() && (v.Head != nil && !p.Target.Dropped || v.Head == nil && len(p.Listed) > 0) {
			inForce.Paths = append(inForce.Paths, p.Settings)
		}
	}
	return inForce
}
