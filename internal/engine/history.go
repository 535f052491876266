package engine

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// declaredAt renders a path at an earlier commit.
func (e *Engine) declaredAt(ctx context.Context, name, revision string) (*declaration, error) {
	snapshot, err := e.Remote.At(ctx, revision)
	if err != nil {
		return nil, err
	}
	declared, _, err := e.declaredIn(ctx, name, snapshot)
	return declared, err
}

// declaredIn renders a path with the snapshot's own settings. Lasting says that
// an error is the commit's, so that it will be the same the next time.
func (e *Engine) declaredIn(ctx context.Context, name string, snapshot *source.Snapshot) (declared *declaration, lasting bool, err error) {
	configuration, err := config.LoadFor(snapshot, e.ConfigFile, e.identity())
	if err != nil {
		return nil, true, err
	}
	i := slices.IndexFunc(configuration.Paths, func(settings config.Path) bool { return settings.Path == name })
	if i < 0 {
		return &declaration{}, false, nil
	}
	settings := configuration.Paths[i]
	if settings.Type == config.TypeTerraform {
		return &declaration{}, false, nil
	}
	request := AmongOthers(RequestFor(configuration, e.ConfigFile, settings), configuration)
	stored := e.Store.Answers(name)
	var answers *answering
	request.Surroundings, answers = e.answering(chartCluster{settings: settings}, outlook{stored: stored, replay: stored != nil && !e.concealed})
	result, err := e.renderFor(ctx, e.Renderer, snapshot, settings, request)
	if errors.Is(err, render.ErrMissing) {
		return &declaration{}, false, nil
	}
	if err != nil {
		return nil, result.Inputs.Unchanged(snapshot) || answers.isChartsFault(), err
	}
	declared, err = e.declarer().declare(ctx, settings, result)
	return declared, declared != nil, err
}

// CleanPath spells a path as the configuration does.
func CleanPath(name string) string {
	return filepath.ToSlash(filepath.Clean(strings.ReplaceAll(strings.TrimSpace(name), `\`, "/")))
}

// recoverSources renders earlier commits in the background, where a revert would
// need sensitive values that the target does not give: the path is frozen, or
// its commit fails or cannot be fetched.
func (ps *pass) recoverSources() {
	var revisions []string
	ps.e.mu.Lock()
	stuck := ps.t.snapshot == nil || ps.frozen || ps.renderErr != nil || len(ps.failures) > 0 || len(ps.dueReleases()) > 0 ||
		ps.outcome.ready.Reason == status.WaitingForWave
	for _, obj := range ps.objects {
		if stuck && obj.isWatched() && obj.source == nil && fields.HasSealedJSON(obj.record.Declared) {
			revisions = append(revisions, ps.outcome.revision, obj.record.Revision)
		}
	}
	ps.e.mu.Unlock()
	if len(revisions) > 0 {
		ps.runAgainIn(lastRetry)
	}
	var due []string
	for _, revision := range revisions {
		if revision != "" && time.Since(ps.sought[revision]) >= 5*lastRetry {
			ps.sought[revision], due = time.Now(), append(due, revision)
		}
	}
	if len(due) > 0 {
		ps.e.running.Go(func() { ps.attachSources(ps.e.ctx, due) })
	}
}

func (p *path) attachSources(ctx context.Context, revisions []string) {
	for _, revision := range revisions {
		declared, err := p.e.declaredAt(ctx, p.name, revision)
		if err != nil {
			p.log.Debug("cannot render an earlier commit", zap.String("revision", revision), zap.Error(err))
			continue
		}
		missing := false
		p.e.update(func() {
			for id, obj := range p.objects {
				if m := declared.objects[id]; obj.source == nil && m != nil && obj.holds(m) {
					obj.source = m.Declared
					p.e.checks.Add(id)
				}
				missing = missing || obj.source == nil && obj.isWatched()
			}
		})
		if !missing {
			return
		}
	}
}
