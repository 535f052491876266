package sync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// delegate has the lease holder sync, and follows its status.
func delegate(ctx context.Context, options installation.Options) (Plan, error) {
	store := options.Store
	cluster, err := store.ReadStatus(ctx)
	if err != nil {
		return Plan{}, err
	}
	var refusal error
	if options.Remote != nil {
		refusal = options.CheckSource(cluster)
	}
	layout := cluster.Layout
	if refusal == nil && options.ConfigFile != "" && layout != nil && layout.File != config.FileName(options.ConfigFile) {
		refusal = fmt.Errorf("the writer does not use the configuration %q; leave out --config", options.ConfigFile)
	}
	if refusal != nil && !options.ChangeSource {
		return Plan{}, refusal
	} else if refusal != nil {
		// Only the writer can change the source, so all there is to do is to wait for the lease.
		<-ctx.Done()
		return Plan{}, ctx.Err()
	}
	if _, err := store.Ask(ctx, state.Request{Action: state.Fetch}); err != nil {
		return Plan{}, err
	}
	err = wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		current, err := store.ReadStatus(ctx)
		if err != nil {
			return false, nil // The writer outlasts an outage, and so does this.
		}
		if cluster = current; cluster.FetchError != "" {
			return false, errors.New(cluster.FetchError)
		}
		return !slices.ContainsFunc(cluster.Paths, func(path status.Path) bool { return !path.IsSettled(cluster.Revision) }), nil
	})
	if err != nil {
		return Plan{}, err
	}
	for _, note := range cluster.BranchNotes() {
		options.Logger.Warn(note)
	}
	result := Plan{Steps: []Step{}}
	for _, path := range cluster.Paths {
		result.Steps = slices.Concat(result.Steps, plan.KeptBack(path), plan.Outstanding(path, cluster.ConfigError == ""))
	}
	return finish(result, cluster)
}
