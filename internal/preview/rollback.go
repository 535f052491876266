package preview

import (
	"cmp"
	"context"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Rollback returns what taking a path back to the commit would do, checked by dry runs, or why that is no place to go.
// The path must have a target. The commit was merged once, so it is rendered as a sync would render it.
func Rollback(ctx context.Context, cluster *installation.Cluster, v *managed.View, name, revision string) (plan.Plan, error) {
	pl := newPlanner(cluster.Fork(v, cluster.Remote, cluster.Renderer), prepare.ToGoBack)
	pl.endPin(name)
	ps, err := pl.passFor(name, v.Path(name).Target.PinnedAt(revision))
	if err != nil {
		return plan.Plan{}, err
	}
	ps.prepare(ctx)
	switch p, commit := ps.Path(), status.Abbreviate(revision); {
	case ctx.Err() != nil:
		return plan.Plan{}, ctx.Err()
	case p.RenderErr != nil:
		return plan.Plan{}, fmt.Errorf("commit %s does not render: %s", commit, v.Secrets.MaskQuotes(p.RenderErr.Error()))
	case len(cmp.Or(p.Declaration, &desired.Declaration{}).Objects) == 0:
		return plan.Plan{}, fmt.Errorf("commit %s declares nothing for %s; to remove the path, do that in Git", commit, name)
	}
	result := pl.plan(ctx, []*pass{ps}, wayBack{})
	pl.cluster.View().MaskSteps(result.Steps)
	result.Unchanged = len(ps.Path().Declaration.Objects)
	for _, step := range result.Steps {
		if ps.Path().Declaration.Objects[step.ID] != nil {
			result.Unchanged--
		}
	}
	return result, ctx.Err()
}

// wayBack is a rollback. Its plan goes into the state, which more people may read than may read the live objects.
type wayBack struct{ workTree }

func (wayBack) try(ctx context.Context, ps *pass, m *desired.Manifest) (plan.Step, error) {
	step, live, err := ps.DryRun(ctx, m, true)
	if live != nil && ps.Store.Instance.PathOf(m.ID, live) == "" {
		return withoutLiveValues(step, err)
	}
	return step, err
}

// unchanged is empty, since a rollback leaves drift to the policy.
func (wayBack) unchanged(*pass, []plan.Step) []managed.Object { return nil }
