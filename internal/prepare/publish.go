package prepare

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// update is what one call of Prepare has found. With RenderErr, its Declaration is not to be used.
type update struct {
	managed.Render
	// first says that no commit was rendered before, changed that the render's inputs are new, and reconfigured that the settings are.
	first, changed, reconfigured bool
	freeze                       status.Freeze
	keptBack                     bool
}

// publish puts the render and the target's settings in force, all at once.
func (ps pass) publish(u update) {
	t, before, observed := ps.Target, ps.Path(), ps.View().Observes(ps.Target)
	// A freeze must outlive the inventory that records it.
	mayHaveFrozen := before.Damage != "" && before.Notes.Settings.Path == "" && before.ObjectCount() > 0
	frozen := !t.Dropped && t.Settings.Apply == config.ApplyOnce && (before.Notes.FrozenAt != "" || before.Frozen || mayHaveFrozen)
	if frozen || u.keptBack {
		ps.noteReplaced(nil)
	} else if u.RenderErr == nil && u.Declaration != nil && (u.Declaration != before.Declaration || before.StandsStill()) && !observed {
		ps.noteReplaced(u.Declaration)
	}
	unread := u.RenderErr != nil && ps.last.transient && !ps.last.chartsFault && !frozen && !u.keptBack && !ps.isApplied()
	ps.Update(func(c *managed.Change) {
		p := c.Edit(ps.Name)
		if unread != p.Unread {
			for _, obj := range p.SelectNotable(managed.Object.HasDrift) {
				c.PutOff(obj)
			}
		}
		if t.Settings.Schedule != p.Settings.Schedule || p.NextScan.IsZero() {
			p.NextScan = t.Settings.NextScan(time.Now())
		}
		if t.Settings.Apply != config.ApplyOnce {
			p.Notes.FrozenAt = ""
		}
		// What was rendered for a comparison alone must never be applied, nor the other way round.
		if observed != p.Observed {
			p.Declaration = nil
		}
		if u.RenderErr != nil {
			u.Declaration = p.Declaration
		} else if c.LearnDeclared(ps.Name, u.Declaration); p.Declaration == nil && u.Declaration != nil && len(u.Declaration.CRDs) > 0 {
			// A chart that was rendered before this path may not have heard of the CRDs that it had applied by then.
			defer c.NoteAPIChange()
		}
		isNew := p.Rendered == nil || u.Declaration != nil && u.Declaration.Unresolved
		p.Render, p.Settings, p.Observed, p.Frozen, p.Unread = u.Render, t.Settings, observed, frozen, unread
		if p.Freeze, p.KeptBack = u.freeze, u.keptBack; u.changed {
			p.Begun = time.Time{}
		}
		p.Notes.Hooks = pathplan.InheritedHooks(c.View, p)
		if ps.Fresh || isNew {
			matchObjects(c, p, u)
		}
		// A rollback goes on speaking of the commit that it turned away from.
		if t.Snapshot != nil && c.RollbackOf(ps.Name) == nil &&
			(u.reconfigured || t.Pin != "" || u.changed && (!u.first || hasNewsAfterStart(c.View, p))) {
			touch(p)
		}
		c.WakeOthers(ps.Name)
	})
}

// matchObjects tells each object what Git now says of it, and applies the drift policy. The approval of a write ends when Git has changed.
func matchObjects(c *managed.Change, p *managed.Path, u update) {
	current := p.RenderErr == nil && p.Declaration != nil
	c.FollowPolicyWith(p, func(obj managed.Object) managed.Object {
		m := p.Declaration.Find(obj.ID)
		applied := current && obj.Holds(m)
		if applied {
			if obj.Source == nil && obj.HasDrift() {
				c.Check(obj.ID) // Its revert may have waited for the sensitive values.
			}
			obj.Source = m.Declared
		}
		if current {
			// What a freeze keeps from being pruned stays protected, unless its deletion was in question before.
			isItsHold := func(hold status.Hold) bool { return hold.ID == obj.ID }
			isKept := p.Frozen || p.KeptBack && !obj.Lost && !slices.ContainsFunc(p.Outcome.Held, isItsHold)
			if leaving := m == nil && !isKept; leaving != obj.Leaving {
				obj.Leaving, obj.Approved, obj.Checked = leaving, false, false
			}
			obj.Lost, obj.Approved = obj.Lost && obj.Leaving, obj.Approved && (obj.Leaving || !u.changed || u.first)
		}
		obj.Stale, obj.Checked = p.Observed || obj.Stale && !p.Frozen && !applied, obj.Checked && !u.reconfigured
		return obj
	})
}

// hasNewsAfterStart tells a commit that touched the path while nobody ran from one that did not, although both need a render.
func hasNewsAfterStart(v *managed.View, p *managed.Path) bool {
	if p.Outcome.Attempted == p.Rendered.Revision() {
		return false
	}
	next := pathplan.Next(v, p)
	return p.RenderErr != nil || p.Outcome.Ready.Status == metav1.ConditionFalse || p.Outcome.Changed == "" || p.Observed ||
		len(next.Changed)+len(next.Leaving) > 0
}

// touch notes that the rendered commit concerns this path.
func touch(p *managed.Path) {
	if revision := p.Rendered.Revision(); p.Outcome.Changed != revision || p.Outcome.Attempted != revision {
		p.Outcome.Changed, p.Outcome.Ready, p.Overwritten = revision, status.Progressing(status.Applying, ""), nil
	}
}

// noteReplaced has each record say what the declaration, which is nil for a path that stands still, replaces.
func (ps pass) noteReplaced(declared *desired.Declaration) {
	for obj := range ps.Path().Objects() {
		r := obj.Record
		if r == nil {
			continue
		}
		var next *plan.Declared
		if m := declared.Find(obj.ID); m != nil {
			next = m.Declared
		} else if declared == nil {
			next = r.AsDeclared()
		}
		// A revert may bring a new record while the note is being made.
		for again := next == nil || next.Digest != r.Digest || r.Replaced != nil || r.Next != nil; again; {
			noted := r.ReplacedBy(next, ps.View().Sealer)
			ps.Update(func(c *managed.Change) {
				now := c.Path(ps.Name).Object(obj.ID)
				if now.Record == r && noted != r {
					c.NoteReplaced(now, noted)
				}
				again, r = now.Record != r && now.Record != nil, now.Record
			})
		}
	}
}
