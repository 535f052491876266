package plan

import (
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// describe turns findings into masked reports.
func (d *decider) describe(sorted sortedFindings) {
	allowed := slices.DeleteFunc(slices.Concat(sorted.ignored, sorted.others), func(f drift.Finding) bool {
		byPerson := f.Writer != nil && d.Rules.IsPerson(f.Writer, d.id)
		return !byPerson || !f.Path.Is(drift.RestartedAt) && (f.Verdict != drift.Controlled || !f.Path.Is(drift.Replicas))
	})
	for _, f := range sorted.standing {
		d.keepAuthors(d.keyOf(f))
	}
	d.keepWriters(slices.Concat(sorted.standing, sorted.ignored))
	if len(sorted.standing)+len(sorted.reverted)+len(sorted.overwritten)+len(allowed) == 0 {
		return
	}
	live := d.sealed(d.Live)
	d.Standing = d.report(sorted.standing, live)
	d.Reverted = d.report(sorted.reverted, live)
	d.Overwritten = d.report(sorted.overwritten, live)
	if report := d.report(allowed, live); report != nil {
		d.Allowed = report.Changes
	}
}

func (d *decider) sealed(obj fields.Object) fields.Object {
	return d.Sealer.Seal(declaredContent(obj), fields.LongText)
}

func (d *decider) report(findings []drift.Finding, sealedLive fields.Object) *status.Drift {
	if len(findings) == 0 {
		return nil
	}
	report := &status.Drift{ID: d.id, File: d.Declared.File, Cause: status.Automation, Message: adviceOn(findings)}
	var latest time.Time
	// What is only reported may change all day, and would hide who made the edit that matters.
	allLeft := !slices.ContainsFunc(findings, func(f drift.Finding) bool { return !f.Left })
	inGit := d.Declared.inGit(d.wanted)
	for _, f := range findings {
		change, author := inGit.Show(f.Difference, d.baseline, sealedLive), d.authorOf(f)
		if f.Writer != nil {
			change.Manager, change.Time = fields.Printable(f.Writer.Manager), f.Writer.Time
		}
		change.Left = f.Left
		made := change.Time
		if author.User != "" {
			made, change.User, change.Time = author.Time, fields.Printable(author.User), author.Time.Truncate(time.Second)
		}
		if change.Manager+change.User != "" && f.Left == allLeft && (report.Manager+report.User == "" || made.After(latest)) {
			latest, report.Manager, report.User, report.Time = made, change.Manager, change.User, change.Time
		}
		if !author.Automation && !f.Left && f.By != drift.Controller {
			report.Cause = status.Manual
		}
		report.Changes = append(report.Changes, change)
	}
	return report
}

// adviceOn gives the line that would settle what unknown writers have added, or "".
func adviceOn(findings []drift.Finding) string {
	var managers []string
	for _, f := range findings {
		if f.By == drift.Unknown && f.Addition && f.Verdict == drift.Drifted && f.Writer.Manager != "" {
			managers = append(managers, f.Writer.Manager)
		}
	}
	return drift.Advice(managers...)
}

func (d *decider) attribute(report *status.Drift) {
	d.Step.Manager, d.Step.User, d.Step.Time = report.Manager, report.User, report.Time
	if report.Deleted {
		d.Step.Reason = deletedByHand
	}
}

// describeWrite fills in the step for a write to an object that exists.
func (d *decider) describeWrite(sorted sortedFindings) {
	if d.edited || d.moved {
		d.Step.Changes = d.commitChanges()
	}
	switch {
	case d.Record == nil && !d.isOurs():
		d.Step.Action, d.Step.Reason = Update, "adopted"
	case d.Record == nil && d.Instance.PathOf(d.id, d.Live) != d.Declared.Path:
		d.Step.Action, d.Step.Reason = Update, "moved from "+d.Instance.PathOf(d.id, d.Live)
	case d.moved && d.Record.Path != d.Declared.Path:
		d.Step.Action, d.Step.Reason = Update, "moved from "+d.Record.Path
	case d.Overwritten != nil:
		d.Step.Action, d.Step.Reason = Update, "overwrites a hand edit"
	case len(d.Step.Changes) > 0:
		d.Step.Action = Update
	case sorted.unfinished:
		d.Step.Action, d.Step.Reason = Update, "completes an interrupted sync"
	case d.Reverted != nil:
		d.Step.Action = Revert
	case d.moved && d.Record.Blocked != d.Declared.Blocked:
		d.Step.Action, d.Step.Reason = Update, "labelled for its drift policy"
	}
	if d.Overwritten != nil {
		d.attribute(d.Overwritten)
		d.Step.Overwrites = d.Overwritten.Changes
	}
	if d.Reverted != nil {
		d.attribute(d.Reverted)
		for _, change := range d.Reverted.Changes {
			d.Step.Changes = append(d.Step.Changes, change.Reversed())
		}
	}
}

// commitChanges lists what the commit changes in the live object.
func (d *decider) commitChanges() []fields.Change {
	differences := d.commit
	if d.Record == nil {
		differences = d.firstApplyDifferences()
	}
	live, payload, inGit := d.sealed(d.Live), d.sealed(d.Write.Payload), d.Declared.inGit(d.wanted)
	var changes []fields.Change
	for _, difference := range differences {
		if drift.IsOwnMark(difference.Path) {
			continue
		}
		if !difference.Reordered {
			now, _ := fields.Get(d.Live, difference.Path)
			next, _ := fields.Get(d.Write.Payload, difference.Path)
			switch {
			case difference.Op == fields.Removed && difference.Path.EndsInItem() && now != nil:
				// Another item may move into its position.
			case d.differ.Satisfies(difference.Path, next, now) && (next != nil || now == nil):
				continue
			case now == nil || difference.Op == fields.Added && difference.Path.EndsInItem():
				difference.Op = fields.Added
			case next == nil:
				difference.Op = fields.Removed
			default:
				difference.Op = fields.Changed
			}
		}
		changes = append(changes, inGit.Show(difference, live, payload))
	}
	return changes
}

// firstApplyDifferences compares with the live object for want of a record. What
// only the live object has may be a default, so it counts as removed only where
// kubectl's record shows that it was declared, or an atomic list loses an item.
func (d *decider) firstApplyDifferences() []fields.Difference {
	payload := drift.Content(d.Write.Payload)
	lastApplied := d.lastApplied()
	irreplaceable := drift.Irreplaceable(d.id, d.wanted)
	return slices.DeleteFunc(d.differ.Diff(drift.Content(d.Live), payload), func(difference fields.Difference) bool {
		if difference.Op != fields.Removed {
			return isZero(difference.New) && difference.Op == fields.Added
		}
		at := d.differ.Ownership.Locate(d.Live, difference.Path)
		if difference.Path.EndsInItem() && len(at.Unit) < len(difference.Path) && fields.Has(payload, at.Unit) {
			return false
		}
		return !fields.Has(lastApplied, difference.Path) || slices.ContainsFunc(irreplaceable, difference.Path.Within)
	})
}

// isZero reports whether the server is likely to drop the value.
func isZero(value any) bool {
	entries, isMap := value.(fields.Object)
	return isMap && len(entries) == 0 || value == "" || value == false || value == int64(0)
}
