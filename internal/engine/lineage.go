package engine

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// traceHistory keeps the newest commit's ancestors in the status, so that `status --wait` can tell that a commit was overtaken.
func (e *Engine) traceHistory() {
	var traced string
	e.Follow(e.ctx, func(v *managed.View) {
		revision := v.Cluster.Revision
		if v.Cluster.FetchError != "" {
			traced = "" // The outage may have cut the last try short.
			return
		} else if revision == traced || v.Head == nil && v.Cluster.ConfigError == "" {
			return
		}
		lineage, err := e.Remote.Lineage(e.ctx, revision, status.HistoryLength)
		if traced = revision; err != nil && e.ctx.Err() == nil {
			e.Logger.Warn("cannot read the history, so `status --wait` may not know earlier commits", zap.Error(err))
		}
		if history := status.NewHistory(lineage); len(history) > 0 && !maps.EqualFunc(history, v.Cluster.History, slices.Equal) {
			e.Update(func(c *managed.Change) { c.EditCluster().History = history })
		}
	})
}
