package plan

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// decideLeftAlone is for a live object with a mark that forbids any write. Its drift is still reported.
func (d *decider) decideLeftAlone(mark string) {
	d.LeftBy = mark
	if d.edited || d.moved {
		d.Step.Action, d.Step.Reason = Skip, "the live object has "+mark
	}
	if d.Record == nil {
		return
	}
	findings := slices.DeleteFunc(drift.Compare(d.subjectFor(d.Live)), func(f drift.Finding) bool { return f.Verdict != drift.Drifted })
	if d.describe(sortedFindings{standing: findings}); d.Standing != nil && d.Revert {
		d.Standing.Reason, d.Standing.Message = status.Suspended, "it is left alone while it has "+mark
	}
}

// decideCreateOnly is for an object that exists, and whose manifest is only for creating it. Nothing but Holdfast's marks is written.
func (d *decider) decideCreateOnly(mayWrite bool) {
	var sorted sortedFindings
	if d.Record != nil && !d.edited && !d.moved {
		sorted.standing = slices.DeleteFunc(drift.Compare(d.subjectFor(d.Live)), func(f drift.Finding) bool {
			return !drift.IsOwnMark(f.Path)
		})
	}
	if d.Revert && mayWrite {
		sorted.standing, sorted.reverted = nil, sorted.standing
	}
	if d.describe(sorted); !d.edited && !d.moved && d.Reverted == nil {
		return
	}
	d.Write = d.newWrite(fields.Clone(d.wanted))
	d.Write.Marks = fields.Object{"labels": fields.Object{resource.BlockLabel: nil}, "annotations": fields.Object{}}
	for place := range d.Write.Marks {
		for key, value := range resource.Map(d.wanted, "metadata", place) {
			if drift.IsOwnMark(fields.Keys("metadata", place, key)) {
				resource.Map(d.Write.Marks, place)[key] = value
			}
		}
	}
	if d.Reverted != nil {
		d.describeWrite(sorted)
	} else if !d.isOurs() {
		d.Step.Action, d.Step.Reason = Update, "adopted, and left as it is"
	}
}
