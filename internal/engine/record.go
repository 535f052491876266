package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// An entry keeps this many changes, each with values up to this size.
const (
	maxEntryChanges = 30
	maxEntryValue   = 2000
)

const historyEvery = 500 * time.Millisecond

// Record tells the log, the history and OnEntry of something that happened.
func (e *Engine) Record(entry audit.Entry) {
	entry.Time, entry.Cluster = time.Now().UTC().Truncate(time.Millisecond), e.instance.Cluster
	entry.Changes = slices.Clone(entry.Changes[:min(len(entry.Changes), maxEntryChanges)])
	for i, change := range entry.Changes {
		if len(change.Old)+len(change.New) > maxEntryValue {
			entry.Changes[i] = change.WithoutValues()
		}
	}
	entry.Changes, entry.Message = e.secrets.MaskChanges(entry.Changes), e.secrets.MaskQuotes(entry.Message)
	if e.floods.Admit(entry) {
		e.emit(entry)
	}
}

func (e *Engine) emit(entry audit.Entry) {
	entry.Log(e.Logger)
	if e.history != nil {
		e.history.Add(entry)
	}
	if e.OnEntry != nil {
		e.OnEntry(entry)
	}
}

// keepHistory stores what has happened twice a second. It makes no request while nothing does.
func (e *Engine) keepHistory() {
	for failing := false; e.ctx.Err() == nil; {
		sleep(e.ctx, historyEvery)
		err := e.flushHistory(e.ctx)
		if err != nil && !failing && e.ctx.Err() == nil {
			e.Logger.Warn("cannot store the history; trying again", zap.Error(err))
		}
		if failing = err != nil; failing {
			sleep(e.ctx, wait.Jitter(4*historyEvery, 1))
		}
	}
}

func (e *Engine) flushHistory(ctx context.Context) error {
	for _, entry := range e.floods.Counts(time.Now()) {
		e.emit(entry)
	}
	return e.history.Flush(ctx)
}

func entryFor(kind audit.Type, settings config.Path, revision, message string) audit.Entry {
	return audit.Entry{Type: kind, Path: settings.Path, Revision: revision, Message: message, Notify: settings.Notify, ShowValues: settings.ShowValues}
}

// recordStep tells of a write. The creations of a path's first sync are only counted, in its own entry.
func (ps *pass) recordStep(step plan.Step) {
	if ps.e.OnStep != nil {
		ps.e.OnStep(step)
	}
	kind := audit.Sync
	switch {
	case step.Action == plan.Revert, step.Action == plan.Create && ps.outcome.revision == "":
		return
	case step.Action == plan.Delete, step.Action == plan.Release:
		kind = audit.Prune
	}
	entry := entryFor(kind, ps.t.settings, ps.t.applied(), strings.TrimSuffix(string(step.Action)+": "+step.Reason, ": "))
	entry.Object, entry.Changes = step.ID, step.Changes
	ps.e.Record(entry)
}

func (j *job) record(kind audit.Type, message string, changes ...fields.Change) {
	entry := entryFor(kind, j.settings, j.revision, message)
	entry.Object, entry.Changes = j.obj.id, changes
	for _, change := range changes {
		entry.User, entry.Manager = change.User, change.Manager
	}
	j.e.Record(entry)
}

func (j *job) recordDrift(kind audit.Type, what string, found *status.Drift) {
	j.e.Record(driftEntry(kind, j.settings, j.revision, what, found))
}

func driftEntry(kind audit.Type, settings config.Path, revision, what string, found *status.Drift) audit.Entry {
	if found.Deleted {
		what += ": the object was deleted"
	}
	if found.Message != "" {
		what += ": " + found.Message
	}
	entry := entryFor(kind, settings, revision, what)
	entry.Object, entry.Changes, entry.User, entry.Manager, entry.Reason = found.ID, found.Changes, found.User, found.Manager, found.Reason
	return entry
}

// recordHolds tells of those that are new. A wait for other paths to render is over too soon to count.
func (ps *pass) recordHolds(result outcome) {
	if result.ready.Reason == status.Applying {
		return
	}
	told := make(map[status.Hold]bool, len(result.held))
	for _, hold := range result.held {
		key := status.Hold{ID: hold.ID, Reason: hold.Reason}
		if told[key] = true; !ps.toldHolds[key] {
			entry := entryFor(audit.Hold, ps.t.settings, ps.t.revision(), hold.Message)
			entry.Object, entry.Reason = hold.ID, hold.Reason
			ps.e.Record(entry)
		}
	}
	ps.toldHolds = told
}
