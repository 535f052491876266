package compare

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Observe compares a path that is never applied, shows what it finds, and keeps the watches that will wake the path.
func (c *Comparer) Observe(ctx context.Context, ps *installation.Pass) {
	if ps.Target.Settings.Drift == config.DriftOff || ps.Target.Dropped {
		c.Stop(ps)
		ps.EditPath(ps.Name, func(p *managed.Path) { p.Observation.Checked = true })
		return
	}
	r := c.newRound(ps, true)
	found := r.inspect(ctx)
	if c.keepWatches(ps, r.acquired); ctx.Err() == nil {
		Show(ps, found)
	}
}

// Stop is for a path that is no longer observed, if it ever was.
func (c *Comparer) Stop(ps *installation.Pass) {
	if o := ps.Path().Observation; o.Checked || len(o.Drifted) > 0 {
		c.keepWatches(ps, nil)
		*c = Comparer{terraform: lastPlan{known: c.terraform.known}}
		ps.EditPath(ps.Name, func(p *managed.Path) { p.Observation = managed.Observation{} })
	}
}

// Show puts an observed path's findings into the status, and tells of what is news. What cannot be checked keeps the drift that was known.
func Show(ps *installation.Pass, found managed.Findings) {
	v, t, before := ps.View(), ps.Target, map[resource.ID]*status.Drift{}
	last := v.Path(ps.Name)
	revision := cmp.Or(t.Applied(), last.Outcome.Revision)
	for _, drifted := range last.Observation.Drifted {
		before[drifted.ID] = &drifted
	}
	found.Drifted, found.Pending = v.MaskDrifts(found.Drifted), slices.Clone(found.Pending)
	for i, pending := range found.Pending {
		found.Pending[i].Changes = v.Secrets.MaskChanges(pending.Changes)
	}
	for i := range found.Drifted {
		drifted := &found.Drifted[i]
		earlier := before[drifted.ID]
		if delete(before, drifted.ID); drifted.IsSameEdit(earlier) && earlier.Message == drifted.Message {
			drifted.Time = earlier.Time
			continue
		}
		*drifted = *drifted.Dated(time.Now())
		ps.Journal.Record(journal.DriftEntry(audit.Drift, t.Settings, revision, "drift", drifted.NewSince(earlier)))
		// The Event is on the path, since there may be no right to write in the object's namespace.
		ps.Journal.PathEvent(ps.Name, corev1.EventTypeWarning, "DriftDetected", drifted.String()+": "+drifted.Summary())
	}
	for _, id := range slices.SortedFunc(maps.Keys(before), resource.Compare) {
		if found.Blind || slices.ContainsFunc(found.Unknown, func(unknown status.Unknown) bool { return unknown.ID == id }) {
			found.Drifted = append(found.Drifted, *before[id])
		} else {
			ps.Journal.Record(journal.ResolvedEntry(t.Settings, revision, id))
		}
	}
	if found.Blind {
		found.Objects, found.Pending = last.Observation.Objects, last.Observation.Pending
	}
	ps.EditPath(ps.Name, func(p *managed.Path) { p.Observation.Findings, p.Observation.Checked = found, true })
}
