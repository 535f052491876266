package plan

import (
	"bytes"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Write is what to send for one object. It is right only for the version of
// the live object that it was planned on, so it must be sent with that precondition.
type Write struct {
	// ManagedFields, if not nil, replaces the object's before the apply, so that
	// the apply removes what others added.
	ManagedFields []any
	// Payload is the server-side apply, with sensitive values in plain.
	Payload fields.Object
	// Marks, if not nil, is merged into the object's metadata, and Payload is not sent.
	Marks fields.Object
	// Whole says that an apply would go wrong, so the merged object is to be sent, without the fields in Without.
	Whole   bool
	Without []fields.Path

	// decider made the write. Handover is nil where the object is to be created.
	decider  *decider
	handover *fields.Handover
	// wanted is Payload without the live values that it carries along.
	wanted fields.Object
	// kept are the differences that the write leaves, and dropped the additions it means to remove.
	kept, dropped []drift.Finding
	// controlled are the declared fields in which a controller's value is sent instead of Git's.
	controlled []fields.Path
}

func (d *decider) newWrite(payload fields.Object) *Write {
	return &Write{Payload: payload, wanted: fields.Clone(payload), decider: d}
}

var (
	strategyType  = fields.Keys("spec", "strategy", "type")
	rollingUpdate = fields.Keys("spec", "strategy", "rollingUpdate")
)

// compose builds the write for an object that exists.
func (d *decider) compose(payload fields.Object, subject drift.Subject, sorted sortedFindings) *Write {
	w := d.newWrite(payload)
	w.kept = slices.Concat(sorted.standing, sorted.ignored)
	// In this order, no list item shifts a position that is still to come.
	for _, f := range slices.Backward(w.kept) {
		if f.Op != fields.Added {
			d.keep(payload, f)
		}
	}
	for _, f := range w.kept {
		if f.Op == fields.Added {
			d.keep(payload, f)
		}
	}
	for _, f := range sorted.others {
		// An empty list or text in Git would wipe what a controller put there.
		if value, listed := fields.Get(payload, f.Unit); listed && f.Op == fields.Added && (value == "" || !fields.Has(payload, f.Unit)) {
			fields.Carry(payload, d.Live, f.Unit)
		}
	}

	handover := d.differ.Ownership.HandoverTo(resource.Manager, d.Declared.APIVersion)
	undone := slices.Concat(sorted.reverted, sorted.overwritten, sorted.replaced)
	for _, f := range undone {
		d.undo(w, handover, subject, f)
	}
	for _, c := range d.commit {
		// A field that left Git goes only if nobody else still owns it.
		at := d.differ.Ownership.Locate(d.Live, c.Path)
		if members, isList := c.Old.([]any); isList && c.Op == fields.Changed && !c.Reordered {
			handover.TakeMembers(at, members)
		} else if c.Op == fields.Removed && (at.Parts || len(at.Unit) == len(c.Path) || !fields.Has(d.wanted, at.Unit)) &&
			!d.staysLive(c.Path) {
			handover.Take(at, func(writer *fields.Writer) bool { return writer.Subresource != "status" })
		}
	}
	// The server's own default for the other strategy would make this one invalid.
	if kind, _ := fields.Get(payload, strategyType); kind == "Recreate" && fields.Has(d.Live, rollingUpdate) {
		handover.Claim(d.Live, rollingUpdate)
	}
	d.takeOver(handover, payload)
	d.leaveToControllers(w, undone)
	w.handover, w.ManagedFields, w.Whole = handover, handover.ManagedFields(), handover.Empties(payload)
	return w
}

// keep makes the payload say what the live object says, where it would
// otherwise overwrite it. What neither Git nor our entry mentions survives by itself.
func (d *decider) keep(payload fields.Object, f drift.Finding) {
	if _, listed := fields.Get(payload, f.Unit); listed || slices.ContainsFunc(f.Writers, drift.IsOwn) {
		carry(payload, d.Live, f)
	}
}

func carry(dst, src fields.Object, f drift.Finding) {
	switch {
	case f.Reordered:
		fields.CarryOrder(dst, src, f.Path)
	case f.Verdict == drift.Drifted && !f.Parts && !f.Left:
		fields.Carry(dst, src, f.Unit)
	case f.Inserts():
		fields.CarryInserted(dst, src, f.Path)
	default:
		fields.Carry(dst, src, f.Path)
	}
}

// undo sees to it that the write ends the difference. A forced apply does that
// for a declared value; anything more must first become ours.
func (d *decider) undo(w *Write, handover *fields.Handover, subject drift.Subject, f drift.Finding) {
	declared := fields.Has(d.wanted, f.Unit)
	if f.Reordered || f.Op == fields.Removed && !f.Parts || declared && !f.Parts {
		return
	}
	// A default that was changed is set back, since the server keeps some, such as a node port.
	if !declared && !f.Declared && !f.Parts && f.Op == fields.Changed && len(f.Unit) == len(f.Path) &&
		!fields.HasSealed(f.Old) && !d.commitTouches(f) && fields.Carry(w.Payload, d.baseline, f.Path) {
		return
	}
	if len(f.Writers) == 0 && f.Writer != nil {
		handover.TakeUnowned(f.Path, subject.InOtherVersion)
	}
	handover.Take(f.Location, func(writer *fields.Writer) bool { return subject.Blames(f, writer) })
	if f.Op == fields.Added && !declared {
		w.dropped = append(w.dropped, f)
	}
}

// staysLive reports whether a field keeps its live value when Git stops declaring it.
func (d *decider) staysLive(path fields.Path) bool {
	return path.Is(drift.Replicas) || d.Rules.Controls(d.id, d.wanted, path)
}

// leaveToControllers sends the live value of each field that a controller owns,
// wherever sending Git's value, or none, would change it.
func (d *decider) leaveToControllers(w *Write, undone []drift.Finding) {
	undeclared := pathSet{}
	for _, f := range undone {
		if !f.Declared {
			undeclared.add(f.Path)
		}
	}
	for _, difference := range slices.Backward(d.differ.Diff(drift.Content(w.Payload), drift.Content(d.Live))) {
		path := difference.Path
		if difference.Op == fields.Removed || undeclared.has(path) {
			continue
		}
		if _, listed := fields.Get(w.Payload, path); listed && difference.Op == fields.Changed {
			if d.Rules.Controls(d.id, d.wanted, path) && fields.Carry(w.Payload, d.Live, path) {
				w.controlled = append(w.controlled, path)
			}
		} else if d.staysLive(path) && slices.ContainsFunc(d.differ.Ownership.Locate(d.Live, path).Writers, drift.IsOwn) {
			fields.Carry(w.Payload, d.Live, path)
		}
	}
}

// Record returns what to remember, given the server's reply. The reply is the
// new baseline, once the edits that still stand in it are taken out.
func (w *Write) Record(reply fields.Object, revision string) *Record {
	d := w.decider
	declared, declaredJSON := sealForRecord(d.Sealer, w.wanted)
	if bytes.Equal(declaredJSON, d.Declared.JSON) {
		declaredJSON = d.Declared.JSON // One copy in memory serves both.
	}
	baseline, baselineJSON := sealForRecord(d.Sealer, drift.Content(reply))
	if edits := slices.Concat(w.kept, w.dropped); len(edits)+len(w.controlled) > 0 {
		for _, f := range slices.Backward(edits) {
			carry(baseline, d.baseline, f)
		}
		for _, path := range w.controlled {
			fields.Carry(baseline, declared, path)
		}
		_, baselineJSON = sealForRecord(d.Sealer, baseline)
	}
	return &Record{
		ID: d.Declared.ID, APIVersion: d.Declared.APIVersion, Path: d.Declared.Path, File: d.Declared.File,
		Revision: revision, Digest: d.Declared.Digest, Declared: declaredJSON, Baseline: baselineJSON, Blocked: d.Declared.Blocked,
		Hidden: d.Declared.Hidden,
	}
}
