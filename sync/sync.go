// Package sync syncs a commit to a cluster once, or shows what that would do.
//
// It is the library behind `holdfast sync` and `holdfast diff`, and shares its
// engine and its stored state with the daemon. A program that uses it must call
// render.ServeIfWorker first.
package sync

import (
	"cmp"
	"context"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/preview"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

type (
	// Plan is the steps of a sync, done or foreseen. It holds no sensitive value.
	Plan = plan.Plan
	// Step is what happens to one object, or to a whole path if it has no kind.
	// Its Action is one of the words that docs/commands.md lists.
	Step = plan.Step
)

// Options says where and how to sync. Config and Renderer are required.
type Options struct {
	Config   *rest.Config
	Renderer *render.Renderer
	// Namespace holds the state; the default is holdfast-system.
	Namespace string
	// Cluster names the cluster within that state; the default is the one whose state is there, or else "default".
	Cluster string
	// ClusterLabels are what paths select the cluster by; the default is those that the daemon last had.
	ClusterLabels map[string]string
	// ConfigFile names the configuration in the repository; the default is holdfast.yaml.
	ConfigFile string
	// Concurrency is how many objects are written at once; the default is 16.
	Concurrency int
	// ChangeSource lets Run take over state that belongs to another repository, ref or configuration file.
	ChangeSource bool
	// SecondInstallation lets Run start one for paths that another installation in the cluster deploys.
	SecondInstallation bool
	// Progress hears of each write, one call at a time. It must not block.
	Progress func(Step)
	Logger   *zap.Logger
	// Forge is for Holdfast's command line. Run reports its result there, unless it has left the sync to a daemon.
	Forge *forge.Target
}

func (o Options) connect(ctx context.Context) (installation.Options, error) {
	instance := resource.Instance{Namespace: cmp.Or(o.Namespace, resource.DefaultNamespace), Cluster: o.Cluster}
	if instance.Cluster == "" {
		store, err := state.NewStore(o.Config, instance)
		if err == nil {
			instance.Cluster, err = installation.OwnCluster(ctx, store)
		}
		if err != nil {
			return installation.Options{}, err
		}
	}
	options, err := installation.Connect(o.Config, instance, cmp.Or(o.Logger, zap.NewNop()))
	options.Renderer, options.ConfigFile, options.Concurrency = o.Renderer, o.ConfigFile, o.Concurrency
	options.Labels, options.ChangeSource = o.ClusterLabels, o.ChangeSource
	return options, err
}

// Diff returns what a sync of the snapshot would do to the paths in the folder,
// which is "." for all. The server checks each write by a dry run, and what it
// refuses is a step with the action "fail". Nothing is changed.
func Diff(ctx context.Context, options Options, snapshot *source.Snapshot, folder string) (Plan, error) {
	connected, err := options.connect(ctx)
	if err != nil {
		return Plan{}, err
	}
	return preview.Diff(ctx, connected, snapshot, config.CleanPath(folder))
}
