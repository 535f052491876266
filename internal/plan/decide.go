package plan

import (
	"cmp"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// ErrTerminating refuses to write to an object that is about to vanish.
var ErrTerminating = errors.New("it is being deleted and waits for its finalizers; it will be created once it is gone")

// Input is all that is known of one object.
type Input struct {
	Instance resource.Instance
	// Declared may lack its JSON where it equals Record; then a revert makes do with the record.
	Declared *Declared
	// Record is nil before the first apply.
	Record *Record
	// Live is nil where the object does not exist.
	Live   fields.Object
	Sealer fields.Sealer
	Rules  drift.Rules
	// FromCommit says that Declared is what the newest known commit says, and not just what was last applied.
	FromCommit bool
	// Revert asks for drift to be undone, and Asked for that of automation too.
	Revert, Asked bool
	Adopt         bool
	// Approved releases a write that would be held, and MayLoseData a commit's write that deletes volumes.
	Approved, MayLoseData bool
	// Heard says who made which edit.
	Heard Authors
	// Displace lets the commit remove what was added by hand in the place of a field that it writes.
	Displace bool
	// InTheWay lists the leftovers with which the server has refused the write.
	InTheWay []fields.Path
	// Unverified says that a write of ours may be newer than Record, after a crash or a lost reply.
	Unverified bool
	// DeletedUnfinished says that a Job was seen to go before it had finished.
	DeletedUnfinished bool
}

// ObjectSealer returns the sealer for this object's values.
func (in Input) ObjectSealer() fields.Sealer {
	var before []string
	if in.Record != nil {
		before = in.Record.Hidden
	}
	return in.Sealer.For(in.Declared.ID.Key()).Hiding(in.Declared.Hidden, before)
}

// Decision is what to do with one object.
type Decision struct {
	Step Step
	// Standing is the drift that the step leaves.
	Standing *status.Drift
	// Reverted and Overwritten are the drift that the policy, or the commit, undoes.
	Reverted, Overwritten *status.Drift
	// Allowed lists what a person did that is worth recording and is not drift.
	Allowed []fields.Change
	// Authors is the part of Heard that concerns Standing.
	Authors Authors
	// LeftBy is the mark on the live object that forbids any write, or "".
	LeftBy string
	// AtRisk names the volumes that a revert of Standing would delete.
	AtRisk string
	// Write is nil where nothing is to be sent.
	Write *Write
}

// Decide plans one object. An error is a refusal that names the cause and the next step.
func Decide(in Input) (Decision, error) {
	in.Sealer = in.ObjectSealer()
	d := decider{Input: in, id: in.Declared.ID}
	d.edited = in.Record == nil || in.Record.Digest != in.Declared.Digest
	d.moved = in.Record != nil && !in.Record.IsMarkedAs(in.Declared)
	d.Step = Step{Path: in.Declared.Path, ID: d.id, File: in.Declared.File, Action: Unchanged}
	if err := d.decode(); err != nil {
		return Decision{}, err
	}
	var err error
	if in.Live == nil || resource.IsTerminating(in.Live) {
		err = d.decideGone()
	} else {
		err = d.decidePresent()
	}
	if d.Step.Action == Unchanged && d.Standing != nil {
		d.Step.Action, d.Step.Changes = Drift, d.Standing.Changes
		d.attribute(d.Standing)
	}
	return d.Decision, err
}

type decider struct {
	Input
	Decision
	id resource.ID
	// edited says that Git differs from the record, and moved that the marks do, or what is hidden.
	edited, moved bool
	// wanted is what Git says now, and before what it said at the last apply.
	wanted, before fields.Object
	baseline       fields.Object
	differ         fields.Differ
	// commit is how wanted differs from before.
	commit []fields.Difference
	// removals and reorderings are those parts of it.
	removals, reorderings pathSet
	// pendingFields and outdatedFields are what the record lists, where that counts.
	pendingFields, outdatedFields fieldNames
}

func (d *decider) decode() (err error) {
	if d.Record != nil {
		if d.before, err = resource.Decode(d.Record.Declared); err != nil {
			return err
		}
		if d.baseline, err = resource.Decode(d.Record.Baseline); err != nil {
			return err
		}
	}
	d.wanted = d.before
	if d.edited || d.moved {
		d.wanted, err = resource.Decode(d.Declared.JSON)
	}
	return err
}

// payload returns a fresh copy of what Git wants with its sensitive values in
// plain, or nil if some of them are known only as digests.
func (d *decider) payload() fields.Object {
	if d.Declared.JSON != nil {
		payload, _ := resource.Decode(d.Declared.JSON) // Declare encoded it.
		return payload
	}
	if payload, complete := d.Sealer.Unseal(d.before, d.Live); complete {
		return payload
	}
	return nil
}

const sourceMissing = "its sensitive values are stored only as digests, and the commit it came from has not been rendered since the start"

func (d *decider) decideGone() error {
	var deleted *status.Drift
	if d.Record != nil && !d.isExpiredJob() {
		deleted = d.deletion()
	}
	switch {
	case d.Live != nil && d.edited:
		return ErrTerminating
	case d.edited:
		d.Step.Action, d.Overwritten = Create, deleted
		d.Write = d.newWrite(d.payload())
	case deleted == nil:
	case !d.Revert:
		d.Standing = deleted
		d.keepAuthors(deletionKey)
	case len(d.outdated()) > 0:
		deleted.Reason, deleted.Message = status.Superseded, supersededMessage
		d.Standing = deleted
		d.keepAuthors(deletionKey)
	case d.Live != nil:
		deleted.Reason, deleted.Message = status.Terminating, "it waits for its finalizers, and will be created once it is gone"
		d.Standing = deleted
	default:
		payload := d.payload()
		if payload == nil {
			deleted.Reason, deleted.Message = status.NotRestorable, sourceMissing
			d.Standing = deleted
			break
		}
		d.Step.Action, d.Reverted, d.Write = Revert, deleted, d.newWrite(payload)
		d.attribute(deleted)
	}
	return nil
}

// isExpiredJob gives a Job with a TTL the benefit of the doubt: to run it twice
// is worse than to miss that someone deleted it while nobody watched.
func (d *decider) isExpiredJob() bool {
	if d.id.GroupKind() != resource.Job || !fields.Has(d.baseline, fields.Keys("spec", "ttlSecondsAfterFinished")) {
		return false
	}
	if d.Live != nil {
		return IsFinishedJob(d.Live)
	}
	return !d.DeletedUnfinished
}

// IsFinishedJob reports whether a Job completed or failed.
func IsFinishedJob(job fields.Object) bool {
	return HasCondition(job, "Complete") || HasCondition(job, "Failed")
}

// HasCondition reports whether the object's status has the condition, and it is true.
func HasCondition(obj fields.Object, name string) bool { return ConditionOf(obj, name) == "True" }

// ConditionOf returns the status of one of the object's conditions, or "".
func ConditionOf(obj fields.Object, name string) string {
	conditions, _ := resource.Map(obj, "status")["conditions"].([]any)
	for _, item := range conditions {
		if condition, _ := item.(fields.Object); condition["type"] == name {
			return resource.Text(condition, "status")
		}
	}
	return ""
}

func (d *decider) decidePresent() error {
	d.differ = fields.Differ{Ownership: fields.OwnershipOf(d.Live), Sealer: d.Sealer}
	if mark := resource.LeftAloneBy(d.Live); mark != "" {
		d.decideLeftAlone(mark)
		return nil
	}
	refusal := d.checkOwner()
	if refusal != nil && (d.edited || d.moved) {
		return refusal
	}
	if resource.IsCreateOnly(d.wanted) {
		d.decideCreateOnly(refusal == nil)
		return nil
	}
	if d.Record == nil || d.Record.APIVersion != d.Declared.APIVersion {
		d.inferBaseline()
	}
	if d.edited || d.moved {
		d.commit = d.differ.Diff(declaredContent(d.before), declaredContent(d.wanted))
		d.removals = pathsOf(d.commit, func(c fields.Difference) bool { return c.Op == fields.Removed })
		d.reorderings = pathsOf(d.commit, func(c fields.Difference) bool { return c.Reordered })
	}
	if d.outdatedFields = namesOf(d.outdated()); d.Unverified && d.Record != nil {
		d.pendingFields = namesOf(d.Record.Pending)
	}
	subject := drift.Subject{ID: d.id, Declared: d.before, Baseline: d.baseline, Live: d.Live, Differ: d.differ, Rules: d.Rules}
	subject.Witness = d.witness
	if subject.Declared == nil {
		subject.Declared = d.wanted
	}
	findings := drift.Compare(subject)
	sorted := d.sortFindings(findings, d.Revert && refusal == nil)

	var payload fields.Object
	if d.edited || d.moved || len(sorted.reverted) > 0 || sorted.unfinished {
		if payload = d.payload(); payload == nil {
			sorted = d.sortFindings(findings, false)
		}
	}
	d.describe(sorted)
	for _, f := range sorted.standing {
		d.AtRisk = cmp.Or(d.AtRisk, d.volumesLostByRevert(f))
	}
	if d.Standing != nil && d.Revert {
		d.Standing.Reason, d.Standing.Message = d.whyStanding(sorted.standing, refusal)
	}
	if payload == nil {
		return nil
	}
	w := d.compose(payload, subject, sorted)
	if d.edited {
		if err := d.guardWrite(w); err != nil {
			return err
		}
	}
	d.Write = w
	if d.describeWrite(sorted); len(d.InTheWay) > 0 {
		d.dropInTheWay(w)
	}
	return nil
}

// whyStanding explains the drift that a revert leaves.
func (d *decider) whyStanding(standing []drift.Finding, refusal error) (status.Reason, string) {
	switch {
	case refusal != nil:
		return status.NotRestorable, refusal.Error()
	case slices.ContainsFunc(standing, d.isOutdated):
		return status.Superseded, supersededMessage
	case d.AtRisk != "":
		return status.DeletesData, "to revert it would delete " + d.AtRisk + "; put the edit into Git, or approve that"
	case !d.Asked && slices.ContainsFunc(standing, d.isLeftToAutomation) &&
		!slices.ContainsFunc(standing, func(f drift.Finding) bool { return d.isRestorable(f) && !d.isLeftToAutomation(f) }):
		return status.AddedByAutomation, d.Standing.Message + "; otherwise put it into Git, or run `holdfast revert`"
	case slices.ContainsFunc(standing, d.isRestorable):
		return status.NotRestorable, sourceMissing
	}
	return status.NotRestorable, "Git could not bring back what a revert would remove; add it to Git, or remove it by hand"
}

// declaredContent is the compared part of a manifest, or an empty object.
func declaredContent(obj fields.Object) fields.Object {
	if obj == nil {
		return fields.Object{}
	}
	return drift.Content(obj)
}

// sortedFindings says what becomes of each difference.
type sortedFindings struct {
	// standing drift and ignored differences survive the write.
	standing, ignored []drift.Finding
	// reverted and overwritten ones do not; replaced ones neither, and need no report.
	reverted, overwritten, replaced []drift.Finding
	// others are controlled or foreign.
	others []drift.Finding
	// unfinished says that some difference is a write of ours that the record missed.
	unfinished bool
}

func (d *decider) sortFindings(findings []drift.Finding, revert bool) sortedFindings {
	var sorted sortedFindings
	for _, f := range findings {
		ours := d.Unverified && d.mayBeOurs(f)
		switch {
		case f.Verdict == drift.Controlled || f.Verdict == drift.Foreign:
			sorted.others = append(sorted.others, f)
		case drift.IsOwnMark(f.Path) && (d.edited || d.moved):
			// Without its marks, an object can be neither watched nor pruned.
			sorted.replaced = append(sorted.replaced, f)
		case d.commitTouches(f) || d.Displace && d.commitExcludes(f):
			if f.Verdict == drift.Drifted && !ours && !d.commitAccepts(f) {
				sorted.overwritten = append(sorted.overwritten, f)
			} else {
				sorted.replaced = append(sorted.replaced, f)
			}
		case f.Verdict == drift.Ignored:
			sorted.ignored = append(sorted.ignored, f)
		case ours && !d.FromCommit:
			sorted.ignored = append(sorted.ignored, f)
		case ours:
			sorted.replaced, sorted.unfinished = append(sorted.replaced, f), true
		case revert && d.isRestorable(f) && !d.isOutdated(f) && d.volumesLostByRevert(f) == "" && (d.Asked || !d.isLeftToAutomation(f)):
			sorted.reverted = append(sorted.reverted, f)
		default:
			sorted.standing = append(sorted.standing, f)
		}
	}
	return sorted
}

// mayBeOurs reports whether a write that the record missed may have made the
// difference. A removal leaves no writer, so only the announcement can tell.
func (d *decider) mayBeOurs(f drift.Finding) bool {
	if f.Writer == nil {
		return d.pendingFields.concerns(f.Path)
	}
	return drift.IsOwn(f.Writer)
}

// commitTouches reports whether the commit changes the field that differs, or
// removes something around it.
func (d *decider) commitTouches(f drift.Finding) bool {
	if len(d.commit) == 0 {
		return false
	}
	if d.before == nil && f.Embedded && f.Addition {
		return false // At adoption, it was found by comparing with this very commit.
	}
	if f.Reordered && f.Parts {
		return d.reorderings.has(f.Path)
	}
	field := f.Field()
	before, _ := fields.Get(d.before, field)
	after, _ := fields.Get(d.wanted, field)
	return !d.differ.Same(field, before, after) || d.removals.covers(f.Path)
}

// commitExcludes reports whether the field was added beside one that the commit
// writes and the live object lacks, as valueFrom may stand in the place of value.
func (d *decider) commitExcludes(f drift.Finding) bool {
	if f.Op != fields.Added || !d.isRestorable(f) {
		return false
	}
	depth := 1
	for depth < len(f.Path) && fields.Has(d.baseline, f.Path[:depth]) {
		depth++
	}
	return !f.Path[:depth].EndsInItem() && slices.ContainsFunc(d.commit, func(c fields.Difference) bool {
		return c.Op != fields.Removed && len(c.Path) >= depth && c.Path.Within(f.Path[:depth-1]) && !fields.Has(d.Live, c.Path[:depth])
	})
}

// commitAccepts reports whether Git now says what the hand edit said.
func (d *decider) commitAccepts(f drift.Finding) bool {
	if f.Op == fields.Removed && len(f.Unit) == len(f.Path) {
		return !fields.Has(d.wanted, f.Path)
	}
	wanted, _ := fields.Get(d.wanted, f.Unit)
	live, _ := fields.Get(d.Live, f.Unit)
	return wanted != nil && d.differ.Satisfies(f.Unit, wanted, live)
}

func (d *decider) isRestorable(f drift.Finding) bool {
	return f.Declared || !slices.ContainsFunc(drift.Irreplaceable(d.id, d.wanted), f.Path.Within)
}
