package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// An unlock's last quarter, and at most warningTime, is when outstanding drift gets a warning.
const (
	warningTime = 10 * time.Minute
	expiryCheck = 250 * time.Millisecond
)

// overrideOf returns what keeps the path from blocking, reverting and deploying the object, or nil. It needs mu.
func (p *path) overrideOf(id resource.ID) *status.Override {
	for _, o := range p.e.overrides[p.name] {
		now := time.Now()
		// A daemon ends an unlock itself, once it has looked for commits.
		if p.e.isWriter && !p.e.Once {
			now = o.Since
		}
		if o.Stops(id, now) {
			return &o
		}
	}
	if obj := p.objects[id]; obj != nil && obj.leftBy != "" && !obj.leaving {
		return &status.Override{Kind: status.Suspended, Object: id, Reason: id.String() + " has " + obj.leftBy}
	}
	return nil
}

// override needs mu.
func (obj *object) override() *status.Override { return obj.owner.overrideOf(obj.id) }

// pin needs mu.
func (p *path) pin() string {
	for _, o := range p.e.overrides[p.name] {
		if o.Kind == status.Pinned {
			return o.Revision
		}
	}
	return ""
}

// restoreOverrides falls back on the status, which repeats them.
func (e *Engine) restoreOverrides(contents state.Contents) {
	if e.overrides = contents.Overrides; e.overrides != nil {
		return
	}
	e.overrides = state.Overrides{}
	for _, path := range e.cluster.Paths {
		if len(path.Overrides) > 0 {
			e.overrides[path.Path] = path.Overrides
		}
	}
}

// changeOverrides stores a path's new overrides, and only then puts them in force and records the entries.
func (e *Engine) changeOverrides(ctx context.Context, name string, change func([]status.Override) ([]status.Override, []audit.Entry, error)) error {
	e.overriding.Lock()
	defer e.overriding.Unlock()
	next := maps.Clone(e.overrides) // Only this function replaces it.
	list, entries, err := change(next[name])
	if next[name] = list; len(list) == 0 {
		delete(next, name)
	}
	if err != nil || len(entries) == 0 {
		return err
	}
	if err := e.Store.WriteOverrides(ctx, next); err != nil {
		return err
	}
	e.update(func() {
		e.overrides = next
		p := e.paths[name]
		if p == nil {
			return
		}
		for _, entry := range entries {
			entry.Path, entry.Notify, entry.ShowValues = name, p.settings.Notify, p.settings.ShowValues
			e.Record(entry)
			p.overrideEvent(entry)
		}
		if p.target != nil && p.target.snapshot != nil && p.target.pin != p.pin() {
			p.retarget(p.target.pinnedAt(p.pin()))
		}
		p.requests++
		p.wakeUp()
		p.madeProgress()
		p.recheck((*object).isWatched)
	})
	return nil
}

func (p *path) overrideEvent(entry audit.Entry) {
	eventType, reason := corev1.EventTypeNormal, "OverrideChanged"
	if entry.Type == audit.Expiry {
		eventType, reason = corev1.EventTypeWarning, "UnlockExpiring"
	}
	p.event(eventType, reason, entry.Message)
}

// expireUnlocks ends unlocks when their time is up, and warns before that if drift is outstanding.
func (e *Engine) expireUnlocks() {
	for ; e.ctx.Err() == nil; sleep(e.ctx, expiryCheck) {
		e.mu.Lock()
		overrides := e.overrides
		e.mu.Unlock()
		for name, list := range overrides {
			if slices.ContainsFunc(list, func(o status.Override) bool { return o.Kind == status.Unlocked && !time.Now().Before(o.Until) }) {
				e.lookForCommits(e.ctx)
			}
			if err := e.changeOverrides(e.ctx, name, func(now []status.Override) ([]status.Override, []audit.Entry, error) {
				kept, entries := e.age(name, now)
				return kept, entries, nil
			}); err != nil {
				sleep(e.ctx, firstRetry)
			}
		}
	}
}

func (e *Engine) age(name string, overrides []status.Override) (kept []status.Override, entries []audit.Entry) {
	for _, o := range overrides {
		left := time.Until(o.Until)
		switch {
		case o.Kind != status.Unlocked:
		case left <= 0:
			o.Expiring = false
			entries = append(entries, audit.Entry{Type: audit.Lock, Object: o.Object, Message: "expired: " + o.String()})
			continue
		case !o.Expiring && left < min(o.Until.Sub(o.Since)/4, warningTime) && e.hasDriftUnder(name, o):
			o.Expiring = true
			entries = append(entries, audit.Entry{
				Type: audit.Expiry, Object: o.Object, User: o.User,
				Message: o.String() + "; to keep the changes, run `" + e.command("accept", name) + "` or unlock again",
			})
		}
		kept = append(kept, o)
	}
	return kept, entries
}

func (e *Engine) hasDriftUnder(name string, o status.Override) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.paths[name]; p != nil {
		for id, obj := range p.objects {
			if obj.drift != nil && o.Stops(id, time.Now()) {
				return true
			}
		}
	}
	return false
}
