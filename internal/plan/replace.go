package plan

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// Merged returns the whole object as the write is to leave it, for where server-side apply cannot get it there.
// The fields in without are left out.
func (w *Write) Merged(without ...fields.Path) fields.Object {
	if w.handover == nil {
		return fields.Clone(w.Payload)
	}
	merged := w.handover.Merged(w.decider.Live, w.Payload)
	for _, path := range slices.Backward(without) {
		fields.Remove(merged, path)
	}
	return merged
}

// Leftovers returns the fields that may be what makes the merged object invalid: those that Git does not declare, and that
// stand beside a field which the write sets. Such are the default of the old strategy, and the old source of a volume.
// What a controller wrote, what Git could not bring back, and the hand edits that the write keeps are not among them.
func (w *Write) Leftovers() (leftovers []fields.Path) {
	if w.handover == nil {
		return nil
	}
	d, merged := w.decider, drift.Content(w.Merged())
	written := d.differ.Diff(drift.Content(d.Live), merged)
	for _, field := range d.differ.Undeclared(drift.Content(w.Payload), merged) {
		isBeside := func(change fields.Difference) bool {
			return change.Op != fields.Removed && len(change.Path) >= len(field) && change.Path.Within(field[:len(field)-1]) &&
				(field.EndsInItem() || len(change.Path) == len(field) || !fields.Has(d.Live, change.Path[:len(field)]))
		}
		if !field.Within(fields.Keys("metadata")) && slices.ContainsFunc(written, isBeside) && d.mayDisplace(merged, field, w.kept) {
			leftovers = append(leftovers, field)
		}
	}
	return leftovers
}

func (d *decider) mayDisplace(merged fields.Object, field fields.Path, kept []drift.Finding) bool {
	return !d.mustStay(field) && !slices.ContainsFunc(kept, func(f drift.Finding) bool { return field.Overlaps(f.Path) }) &&
		!slices.ContainsFunc(d.differ.Ownership.Locate(merged, field).Writers, func(w *fields.Writer) bool {
			return drift.IsController(w, d.id) && !isOtherTool(w)
		})
}

// dropInTheWay makes the write send the merged object without the leftovers that are in its way, and adds their removal to the step.
func (d *decider) dropInTheWay(w *Write) {
	w.Whole = true
	merged := w.Merged()
	sealed := d.sealed(merged)
	for _, path := range w.Leftovers() {
		if slices.ContainsFunc(d.InTheWay, path.Is) {
			old, _ := fields.Get(merged, path)
			removal := fields.Difference{Path: path, Op: fields.Removed, Old: old}
			w.Without, d.Step.Changes = append(w.Without, path),
				append(d.Step.Changes, d.Declared.inGit(d.wanted).Show(removal, sealed, nil))
		}
	}
}
