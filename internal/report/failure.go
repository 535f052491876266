package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// block sets aside all tasks that need one permission. Its cause is nil where
// the repository's owner chose it, by disabling issues.
type block struct {
	until time.Time
	cause error
}

// blockOf lets nothing be done in a repository that could never be read.
func (w *worker) blockOf(t task, now time.Time) block {
	if b := w.blocks[metadataPermission]; w.known.repo.readAt.IsZero() && now.Before(b.until) {
		return b
	}
	return w.blocks[t.needs]
}

// noteCredentials lifts the blocks once the token or key has been replaced, since the new one may do better.
func (w *worker) noteCredentials() {
	if now := w.client.Credentials(); now != w.credentials {
		w.credentials = now
		maps.DeleteFunc(w.blocks, func(_ forge.Permission, b block) bool { return b.cause != nil })
	}
}

// handleFailure decides what must wait after a task has failed, and for how long.
func (w *worker) handleFailure(t task, history *taskHistory, cause error) {
	failed := &forge.Error{Reason: forge.Transient}
	errors.As(cause, &failed)
	now, reason, repo, err := time.Now(), failed.Reason, w.client.Name(), fmt.Errorf("%s: %w", t.name, cause)
	host := w.client.Host()
	if reason != forge.Transient && reason != forge.RateLimited {
		defer func() { t.end(cmp.Or(w.blockOf(t, now).cause, err)) }()
	}
	switch {
	case reason == forge.Transient:
		if w.outage == nil {
			w.log.Warn(host.Name+" does not answer; syncing goes on, and reports will catch up", zap.Error(err))
		}
		w.failures++
		history.failures++
		w.outage, w.pausedUntil = err, now.Add(w.pacing.Backoff.After(w.failures))
		history.retryAt = now.Add(w.pacing.Backoff.After(history.failures))
	case reason == forge.RateLimited:
		w.log.Warn(host.Name+"'s rate limit is reached; reports wait", zap.Duration("wait", failed.RetryAfter))
		w.failures++
		w.outage, w.pausedUntil = err, now.Add(max(failed.RetryAfter, w.pacing.Backoff.After(w.failures)))
	case reason == forge.Unauthorized:
		w.block(err, host.Name+" rejects the token, so nothing is reported; "+renewal(host),
			metadataPermission, statusPermission, issuePermission, pullPermission, contentsPermission)
	case t.needs == metadataPermission:
		w.block(err, "the token cannot see the repository "+repo+", so nothing is reported; "+
			"check "+host.Locators+" and the token's repository access", t.needs)
	case reason == forge.Gone && t.needs == issuePermission && (t.createsIssue || !t.writes()):
		w.logOnce(zap.WarnLevel, "issues are disabled in "+repo+", so drift and failures get none; "+
			"enable them, or remove issue from notify")
		w.blocks[t.needs] = block{until: now.Add(w.pacing.Recheck)}
	case reason == forge.Forbidden || t.lists:
		w.block(err, fmt.Sprintf("the token lacks a permission on %s; %s", repo, host.Grant(t.needs)), t.needs)
	default:
		w.log.Warn(host.Name+" refuses one request; the others go on", zap.Error(err))
		if t.writes() {
			history.refusedContent, history.refusal, history.retryAt = t.content, err, now
		}
	}
}

func renewal(host forge.Host) string {
	advice := fmt.Sprintf("put a valid one in %s or %[1]s_FILE", host.TokenVariable)
	if host.Kind == forge.GitHub {
		advice += ", or correct the App's key"
	}
	return advice
}

// block logs its advice once, however often the recheck fails.
func (w *worker) block(err error, advice string, permissions ...forge.Permission) {
	cause := fmt.Errorf("%s (%w)", advice, err)
	for _, p := range permissions {
		w.blocks[p] = block{until: time.Now().Add(w.pacing.Recheck), cause: cause}
	}
	w.logOnce(zap.ErrorLevel, advice, zap.Error(err))
}

func (w *worker) logOnce(level zapcore.Level, message string, details ...zap.Field) {
	if !w.logged[message] {
		w.logged[message] = true
		w.log.Log(level, message, details...)
	}
}
