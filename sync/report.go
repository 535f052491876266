package sync

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/trouble"
)

const (
	// reportPatience is how long a report may make no progress, and reportTime how long it may take in all.
	reportPatience = 10 * time.Second
	reportTime     = 2 * time.Minute
)

// reportOnce brings the forge in line with the result of a sync, which began with the status first.
// It comes after the sync and fails nothing, so an outage of the forge changes neither the cluster nor the exit code.
func reportOnce(ctx context.Context, target *forge.Target, options installation.Options, first, last status.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	client, err := target.Open(options.Store.GuardTransport)
	reporting := report.Options{Logger: options.Logger}
	if err == nil {
		reporting.ClusterID, err = options.Store.ClusterID(ctx)
	}
	if err == nil {
		reporter := report.New(client, reporting)
		reporter.Update(first)
		reporter.Update(trouble.Conclude(last, time.Now()))
		err = reporter.FlushWhileAnswered(ctx, reportPatience)
	}
	if err != nil {
		options.Logger.Warn("the result is not reported in full; the next sync makes up for it", zap.Error(err))
	}
}
