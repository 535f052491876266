package preview

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/compare"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/source"
)

// Diff returns what a sync of the snapshot would do to the paths in the folder, checked by dry runs.
func Diff(ctx context.Context, options installation.Options, snapshot *source.Snapshot, folder string) (plan.Plan, error) {
	cluster, err := installation.Open(ctx, options)
	if err != nil {
		return plan.Plan{}, err
	}
	defer cluster.Close()
	pl := newPlanner(cluster, prepare.ToPlan)
	configuration, err := pl.configurationToCompare(ctx, snapshot)
	if err != nil {
		return plan.Plan{}, err
	}
	passes, err := pl.passesFor(snapshot, configuration, false)
	if err != nil {
		return plan.Plan{}, err
	}
	shown := slices.DeleteFunc(slices.Clone(passes), func(ps *pass) bool { return !ps.isIn(folder) })
	if len(shown) == 0 {
		return plan.Plan{}, fmt.Errorf("%s is no path of the configuration and holds none; add it to %s, or name the repository's root",
			folder, config.DefaultFile)
	}
	var rendering sync.WaitGroup
	for _, ps := range passes {
		rendering.Go(func() { ps.prepare(ctx) })
	}
	if rendering.Wait(); ctx.Err() != nil {
		return plan.Plan{}, ctx.Err()
	}
	result := pl.plan(ctx, shown, workTree{})
	cluster.View().MaskSteps(result.Steps)
	return result, ctx.Err()
}

// workTree is a change that its author previews with their own rights. All that differs from the cluster is part of it, drift too.
type workTree struct{}

func (workTree) touches(*pass, resource.ID) bool { return true }

func (workTree) causes(*pass, plan.Step) bool { return true }

func (workTree) excuses(*managed.Path) bool { return false }

func (workTree) observed(ctx context.Context, ps *pass) []plan.Step {
	if t := ps.Target; t.Dropped || t.Settings.Type == config.TypeTerraform || t.Settings.Drift == config.DriftOff {
		return nil
	}
	found, _ := compare.New(ps.View(), ps.Name).Scan(ctx, ps.Pass.Pass)
	return compare.Steps(ps.Name, found)
}

func (workTree) try(ctx context.Context, ps *pass, m *desired.Manifest) (plan.Step, error) {
	step, _, err := ps.DryRun(ctx, m, true)
	return step, err
}

func (workTree) unchanged(ps *pass, steps []plan.Step) []managed.Object {
	planned := make(map[resource.ID]bool, len(steps))
	for _, step := range steps {
		planned[step.ID] = true
	}
	return ps.Path().Select(func(obj managed.Object) bool { return !obj.Leaving && !planned[obj.ID] })
}

func (workTree) runsHooks(*pass, *desired.Release) bool { return true }
