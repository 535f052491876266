package sync

import (
	"context"
	"errors"
	"fmt"
	"strings"
	gosync "sync"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
	"github.com/holdfast-gitops/holdfast/source"
)

// Run syncs the remote's tip, and returns once every path is ready or has failed.
// The error says which paths are not ready; the plan is valid with it.
//
// A cluster's state has one writer. Where a daemon is that writer, Run asks it to
// sync, and the plan then shows only what is left undone. With a nil remote, it does only that.
func Run(ctx context.Context, options Options, remote *source.Remote) (Plan, error) {
	connected, err := options.connect(ctx)
	if err != nil {
		return Plan{}, err
	}
	if connected.Remote = remote; remote == nil {
		return askWriter(ctx, connected)
	}
	if !options.SecondInstallation {
		if err := installation.CheckFirst(ctx, connected, true); err != nil {
			return Plan{}, err
		}
	}
	store := connected.Store
	if err := store.EnsureNamespace(ctx); err != nil {
		return Plan{}, err
	}
	holder, err := store.Holder(ctx)
	if err != nil {
		return Plan{}, err
	}

	// The holder may be dead or about to end, so asking it and waiting for its lease go side by side.
	campaign, stopCampaign := context.WithCancel(ctx)
	defer stopCampaign()
	asking, stopAsking := context.WithCancel(ctx)
	var asked gosync.WaitGroup
	var result Plan
	var answer error
	if holder != "" {
		connected.Logger.Info("another process is the writer; asking it to sync", zap.String("holder", holder))
		asked.Go(func() {
			result, answer = delegate(asking, connected)
			stopCampaign()
		})
	}
	led := false
	err = store.Lead(campaign, func(held context.Context) (err error) {
		stopAsking()
		asked.Wait()
		led = true
		result, err = syncOnce(ctx, held, engine.Options{Options: connected, Once: true}, options)
		return err
	})
	stopAsking()
	if asked.Wait(); holder != "" && !led {
		return result, answer
	}
	return result, err
}

func syncOnce(ctx, held context.Context, options engine.Options, given Options) (Plan, error) {
	var mu gosync.Mutex
	result := Plan{Steps: []Step{}}
	options.OnStep = func(step Step) {
		mu.Lock()
		defer mu.Unlock()
		if result.Add(step); given.Progress != nil {
			given.Progress(step)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(held, cancel)()
	// To fetch first leaves a cluster alone that a mistyped URL was aimed at.
	if _, err := options.Remote.Fetch(ctx); err != nil {
		return result, err
	}
	e, err := engine.Start(ctx, options)
	if err != nil {
		return result, err
	}
	first := e.Status()
	if err = e.SyncTip(ctx); err == nil {
		err = e.SettleChildren(ctx)
	}
	if err := errors.Join(err, e.Stop(held)); err != nil {
		return result, err
	}
	cluster := e.Status()
	if given.Forge != nil {
		reportOnce(ctx, given.Forge, options.Options, first, cluster)
	}
	if cluster.ConfigError == "" {
		result.Steps = append(result.Steps, e.View().Outstanding()...)
	}
	return finish(result, cluster)
}

// finish counts the objects that no step names, and says which paths are not ready.
func finish(result Plan, cluster status.Cluster) (Plan, error) {
	if cluster.ConfigError != "" {
		return result, errors.New(cluster.ConfigError)
	}
	result.Sort()
	var unready []string
	for _, path := range cluster.Paths {
		result.Unchanged += path.Objects
		if ready := path.Condition(status.Ready); ready.Status != metav1.ConditionTrue {
			unready = append(unready, fmt.Sprintf("%s (%s)", terminal.OneLine(path.Path), ready.Reason))
		}
	}
	for i, step := range result.Steps {
		counted := i > 0 && result.Steps[i-1].ID == step.ID
		if step.Kind != "" && !counted && step.Action != plan.Delete && step.Action != plan.Release {
			result.Unchanged = max(result.Unchanged-1, 0)
		}
	}
	if len(unready) > 0 {
		return result, fmt.Errorf("not ready: %s", strings.Join(unready, ", "))
	}
	return result, nil
}
