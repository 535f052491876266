package rollout

import (
	"context"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// sourceRecovery renders earlier commits in the background, where a revert would need sensitive
// values that the target does not give: the path is frozen, or its commit fails or cannot be fetched.
type sourceRecovery struct {
	running sync.WaitGroup
	// sought says when each commit was last rendered for that.
	sought map[string]time.Time
}

const (
	sourceCheck = time.Minute
	sourceRetry = 5 * time.Minute
)

func (ps *pass) recoverSources(ctx context.Context, next pathplan.Steps) {
	maps.DeleteFunc(ps.sources.sought, func(_ string, at time.Time) bool { return time.Since(at) >= sourceRetry })
	p := ps.Path()
	if next.Course == pathplan.Deploy && len(ps.failures)+len(next.Releases) == 0 && p.Outcome.Ready.Reason != status.WaitingForWave {
		return
	}
	var due []string
	for obj := range p.Objects() {
		if !p.Watches(obj) || obj.Source != nil || !fields.HasSealedJSON(obj.Record.Declared) {
			continue
		}
		ps.RunAgainIn(sourceCheck)
		for _, revision := range []string{p.Outcome.Revision, obj.Record.Revision} {
			if revision != "" && time.Since(ps.sources.sought[revision]) >= sourceRetry {
				ps.sources.sought[revision], due = time.Now(), append(due, revision)
			}
		}
	}
	if len(due) > 0 {
		ps.sources.running.Go(func() { ps.attachSources(ctx, due) })
	}
}

// attachSources uses nothing of the Path that changes.
func (p *Path) attachSources(ctx context.Context, revisions []string) {
	for _, revision := range revisions {
		declared, err := p.renderer.DeclaredAt(ctx, p.name, revision)
		if err != nil {
			p.cluster.Logger.Debug("cannot render an earlier commit", zap.String("path", p.name),
				zap.String("revision", revision), zap.Error(err))
			continue
		}
		missing := false
		p.cluster.Update(func(c *managed.Change) {
			for id, m := range declared.Objects {
				if obj := c.Path(p.name).Object(id); obj.Source == nil && obj.Holds(m) {
					obj.Source = m.Declared
					c.Put(obj)
					c.Check(id)
				}
			}
			now := c.Path(p.name)
			missing = now != nil && now.Count(func(obj managed.Object) bool { return obj.Source == nil && now.Watches(obj) }) > 0
		})
		if !missing {
			return
		}
	}
}
