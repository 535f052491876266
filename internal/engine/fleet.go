package engine

import (
	"bytes"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// memberRenders is how many renders one of a hub's members may have at once.
const memberRenders = 2

// identity is who the configuration is read for.
func (e *Engine) identity() config.Cluster {
	return config.Cluster{Name: e.instance.Cluster, Labels: e.Labels, Member: e.Home != nil, Idle: e.Idle}
}

// command is one that a message offers for a path.
func (e *Engine) command(verb, path string, more ...string) string {
	return shell.Holdfast(e.instance, verb, path, more...)
}

// SetUnreachable says why the cluster does not answer, or with "" that it does. Then all that failed is tried again.
func (e *Engine) SetUnreachable(cause string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cluster.Unreachable == cause {
		return
	}
	if e.cluster.Unreachable = cause; cause == "" {
		e.progress++
		for _, p := range e.paths {
			p.wakeUp()
		}
	}
	e.notify()
}

// renderFor renders a path for this cluster.
func (e *Engine) renderFor(ctx context.Context, renderer *render.Renderer, snapshot *source.Snapshot, settings config.Path, request render.Request) (render.Result, error) {
	// A chart holds a worker while it waits for its cluster, and a slow member must not hold them all.
	if e.Home != nil {
		if err := e.renders.Acquire(ctx, 1); err != nil {
			return render.Result{}, err
		}
		defer e.renders.Release(1)
	}
	var configuration *config.Config
	e.mu.Lock()
	if p := e.paths[settings.Path]; p != nil && p.target != nil {
		configuration = p.target.configuration
	}
	e.mu.Unlock()
	request = AmongOthers(request, configuration)
	result, err := e.Shared.render(ctx, snapshot, request, func(request render.Request) (render.Result, error) {
		started := time.Now()
		result, err := renderer.Render(ctx, snapshot, request)
		e.Logger.Debug("rendered", zap.String("path", request.Path), zap.Int("objects", len(result.Objects)), zap.Duration("took", time.Since(started)))
		return result, err
	})
	if err == nil && settings.Substitute {
		result, err = Substitute(result, e.identity())
	}
	return result, quoteChart(err, result, request)
}

// Substitute returns a copy with the cluster's variables replaced. What was sensitive stays so.
func Substitute(result render.Result, cluster config.Cluster) (render.Result, error) {
	sensitive := slices.Clone(result.Details.Sensitive)
	for _, text := range result.Details.Sensitive {
		if substituted, _ := cluster.Substitute(text); substituted != text {
			sensitive = append(sensitive, substituted)
		}
	}
	objects := slices.Clone(result.Objects)
	result.Objects, result.Details.Sensitive = objects, sensitive
	var problems textfile.Problems
	for i := range objects {
		object := &objects[i]
		if !bytes.Contains(object.JSON, []byte(config.VariableMark)) {
			continue
		}
		text, err := cluster.Substitute(string(object.JSON))
		if object.JSON = []byte(text); err != nil {
			problems.Addf(object.File, object.Line, "%v", err)
		}
		// Both stand in the JSON too.
		object.Name, _ = cluster.Substitute(object.Name)
		object.Namespace, _ = cluster.Substitute(object.Namespace)
	}
	return result, problems.Err()
}

// mayShare reports whether other clusters may have the path's folder. Every daemon has a path without a
// selector, and labels or variables are the sign that there are several.
func (e *Engine) mayShare(settings config.Path) bool {
	unselective := settings.Clusters == "" && settings.Template == ""
	return settings.IsShared() || unselective && e.Shared == nil && (settings.Substitute || len(e.Labels) > 0)
}
