package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
)

// Holdfast never writes a value that the newest commit it knows has replaced. So from when a
// commit arrives until a path has rendered it, that path writes nothing; and from then on,
// each record names the fields that the commit changes, which no revert touches.

const (
	// catchUpAfter is how long commits may arrive faster than a path renders them before it deploys the one that it has.
	catchUpAfter = time.Minute
	// fetchPatience bounds the wait for Git before reverts are let loose.
	fetchPatience = 10 * time.Second
)

var errSuperseded = errors.New("a newer commit or an unlock has arrived")

// freshness is how far a path's knowledge of Git has got. It is guarded by the engine's mu.
type freshness struct {
	// known is the last target whose render the records take account of.
	known *target
	// behindSince is since when each render has been out of date when it ended.
	behindSince time.Time
	catchingUp  bool
	// unread says that an outage keeps the path from rendering that target, so that what it replaces is not known.
	unread bool
}

// isOvertaken is true while a commit or a pin has arrived that the path has not rendered. It needs mu.
func (p *path) isOvertaken() bool { return p.known != p.target && !p.catchingUp }

// markKnown lets the path write again, unless the next target is there already. It needs mu.
func (ps *pass) markKnown() {
	switch ps.known = ps.t; {
	case ps.target == ps.t:
		ps.behindSince = time.Time{}
	case ps.behindSince.IsZero():
		ps.behindSince = time.Now()
	case time.Since(ps.behindSince) > catchUpAfter:
		ps.behindSince, ps.catchingUp = time.Time{}, true
	}
	ps.resumeChecks()
}

// awaitsCommit is true while a revert is better left to the pass that is at work, or about to be. It needs mu.
func (obj *object) awaitsCommit() bool {
	p := obj.owner
	return p.isOvertaken() || p.concluded != p.target && obj.record != nil && (len(obj.record.Replaced) > 0 || obj.doubtful)
}

// resumeChecks takes up those that were put off. It needs mu.
func (p *path) resumeChecks() {
	if p.checksPutOff {
		p.checksPutOff = false
		p.recheck(func(obj *object) bool { return !obj.checked && obj.isWatched() })
	}
}

// putOff has the object checked when its path has got on. It needs mu.
func (obj *object) putOff() { obj.checked, obj.owner.checksPutOff = false, true }

// checkFresh comes before each write, since a commit may arrive between two attempts.
func (j *job) checkFresh() error {
	j.e.mu.Lock()
	defer j.e.mu.Unlock()
	now, then := j.obj.record, j.input.Record
	renoted := !j.input.FromCommit && now != nil && !slices.Equal(now.Replaced, then.Replaced)
	if !j.finishing && (j.obj.owner.isOvertaken() || renoted) {
		return errSuperseded
	}
	return nil
}

// noteReplaced has each record say what the declaration, which is nil for a frozen path, replaces.
// The notes are stored with the next write of the records, so that a small commit costs no request for them.
func (ps *pass) noteReplaced(declared *declaration) {
	type noted struct {
		obj  *object
		next *plan.Declared
		// record is the one that the note was made for.
		record *plan.Record
	}
	var due []noted
	ps.e.mu.Lock()
	for id, obj := range ps.objects {
		var next *plan.Declared
		if m := declared.find(id); m != nil {
			next = m.Declared
		} else if declared == nil && obj.record != nil {
			next = obj.record.AsDeclared()
		}
		if r := obj.record; r != nil && (next == nil || next.Digest != r.Digest || r.Replaced != nil || r.Next != nil) {
			due = append(due, noted{obj, next, r})
		}
	}
	ps.e.mu.Unlock()
	for len(due) > 0 {
		n := due[0]
		updated := n.record.ReplacedBy(n.next, ps.e.sealer)
		ps.e.mu.Lock()
		switch due = due[1:]; {
		case n.obj.record == nil || n.obj.owner != ps.path:
		case n.obj.record != n.record:
			due = append(due, noted{n.obj, n.next, n.obj.record})
		case updated != n.record:
			if n.obj.record, ps.unstored = updated, append(ps.unstored, n.obj); n.obj.drift != nil {
				n.obj.putOff() // Its revert may have been held back for a commit that is now undone.
			}
		}
		ps.e.mu.Unlock()
	}
}

// putReplaced has the next flush store those notes.
func (ps *pass) putReplaced() {
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	for _, obj := range ps.unstored {
		if obj.record != nil && obj.owner == ps.path {
			ps.records.Put(obj.record)
		}
	}
	ps.unstored = nil
}

// withAnnounced turns a revert of an object whose last write may have happened into that write, since
// the record's values are out of date. It reports whether it could.
func (j *job) withAnnounced(live fields.Object) bool {
	record := j.input.Record
	if j.input.FromCommit || !j.input.Unverified || record == nil {
		return false
	}
	announced := record.Announced(live, j.e.sealer)
	if announced != nil {
		j.input.Declared, j.input.FromCommit, j.revision = announced, true, record.Next.Revision
	}
	return announced != nil
}

// lookForCommits comes before reverts are let loose, since whoever asks for that may just have pushed.
func (e *Engine) lookForCommits(ctx context.Context) {
	if e.Once {
		return
	}
	if e.OnFetch != nil {
		e.OnFetch()
	}
	ctx, fetched := context.WithTimeout(ctx, fetchPatience)
	e.running.Go(func() {
		defer fetched()
		_ = e.SyncTip(e.ctx) // The status tells of a failure.
	})
	<-ctx.Done()
}
