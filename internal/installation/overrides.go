package installation

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// ChangeOverrides stores the overrides that decide returns, and only then puts them in force and records its entries.
// It reports whether there were any entries; without them nothing changes.
func (c *Cluster) ChangeOverrides(ctx context.Context, decide func(*managed.View) (state.Overrides, []audit.Entry)) (bool, error) {
	return c.overrides.change(ctx, c, decide)
}

// overrideWriter makes one change at a time.
type overrideWriter struct{ mu sync.Mutex }

func (w *overrideWriter) change(ctx context.Context, c *Cluster, decide func(*managed.View) (state.Overrides, []audit.Entry)) (bool,
	error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	v := c.View()
	all, entries := decide(v)
	if len(entries) == 0 {
		return false, nil
	}
	if err := c.Store.WriteOverrides(ctx, all); err != nil {
		return true, err
	}
	for _, entry := range entries {
		for p := range v.Paths() {
			if entry.Path == p.Name || entry.Path == state.AllPaths {
				c.recordOverride(p, entry)
			}
		}
	}
	c.Update(func(c *managed.Change) { c.SetOverrides(all) })
	return true, nil
}

func (c *Cluster) recordOverride(p *managed.Path, entry audit.Entry) {
	eventType, reason := corev1.EventTypeNormal, "OverrideChanged"
	if entry.Type == audit.Expiry {
		eventType, reason = corev1.EventTypeWarning, "UnlockExpiring"
	}
	entry.Path, entry.Notify, entry.ShowValues = p.Name, p.Settings.Notify, p.Settings.ShowValues
	c.Journal.Record(entry)
	c.Journal.PathEvent(p.Name, eventType, reason, entry.Message)
}
