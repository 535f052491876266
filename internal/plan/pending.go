package plan

import (
	"encoding/json"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// A record is what was last applied, and Git may have moved on. So that nothing is ever
// written back to a value that a known commit has replaced, also after a restart without
// Git, the record says which of its fields are out of date.

// everything stands in Replaced for an object that has left Git.
const everything = "*"

// ReplacedBy returns the record as it stands once the newest commit declares next, which
// is nil for an object that has left Git. It returns the same record if nothing changes.
func (r *Record) ReplacedBy(next *Declared, sealer fields.Sealer) *Record {
	updated := *r
	switch {
	case next == nil:
		updated.Replaced = []string{everything}
	case next.Digest == r.Digest:
		updated.Replaced = nil
	default:
		updated.Replaced = r.changedBy(next, sealer, func(field fields.Path) bool { return !drift.IsOwnMark(field) })
	}
	if next == nil || r.Next != nil && r.Next.Digest != next.Digest {
		updated.Next = nil
	}
	if updated.Next == r.Next && slices.Equal(updated.Replaced, r.Replaced) {
		return r
	}
	return &updated
}

// Announcing returns the record to store before next, which is from the revision, is written.
func (r *Record) Announcing(next *Declared, revision string, sealer fields.Sealer) *Record {
	updated := *r
	updated.Pending = slices.Concat(r.Pending, r.changedBy(next, sealer, func(fields.Path) bool { return true }))
	slices.Sort(updated.Pending)
	updated.Pending = slices.Compact(updated.Pending)
	if next.Digest != r.Digest {
		content, _ := resource.Decode(next.JSON) // Declare encoded it.
		_, sealed := sealForRecord(sealer.For(r.ID.Key()).Hiding(next.Hidden, r.Hidden), content)
		updated.Next = &Announcement{
			APIVersion: next.APIVersion, File: next.File, Revision: revision, Digest: next.Digest, Declared: sealed, Hidden: next.Hidden,
		}
	}
	return &updated
}

// Settled returns the record with no write outstanding. It returns the same record if there was none.
func (r *Record) Settled() *Record {
	if r.Pending == nil && r.Next == nil {
		return r
	}
	updated := *r
	updated.Pending, updated.Next = nil, nil
	return &updated
}

// Announcement is the manifest of a write that may have happened. Its JSON form is a stored
// format, and its fields are those of the record that the write would lead to.
type Announcement struct {
	APIVersion string          `json:"apiVersion"`
	File       string          `json:"file"`
	Revision   string          `json:"revision"`
	Digest     string          `json:"digest"`
	Declared   json.RawMessage `json:"declared"`
	Hidden     []string        `json:"hidden,omitempty"`
}

// Announced returns the manifest of the outstanding write, or nil if there is
// none, or if it has sensitive values that the live object does not hold.
func (r *Record) Announced(live fields.Object, sealer fields.Sealer) *Declared {
	if r.Next == nil || r.Next.APIVersion != r.APIVersion {
		return nil
	}
	sealed, err := resource.Decode(r.Next.Declared)
	content, complete := sealer.For(r.ID.Key()).Unseal(sealed, live)
	if err != nil || !complete {
		return nil
	}
	return &Declared{
		ID: r.ID, APIVersion: r.APIVersion, File: r.Next.File, JSON: resource.Encode(content), Digest: r.Next.Digest, Hidden: r.Next.Hidden,
		Path: resource.Annotation(content, resource.PathAnnotation), Blocked: resource.Labels(content)[resource.BlockLabel] != nil,
	}
}

// changedBy lists, in order, those of the chosen fields in which next differs from the record.
func (r *Record) changedBy(next *Declared, sealer fields.Sealer, chosen func(fields.Path) bool) (changed []string) {
	// What cannot be decoded differs in everything.
	before, _ := resource.Decode(r.Declared)
	after, _ := resource.Decode(next.JSON)
	for _, difference := range (fields.Differ{Sealer: sealer.For(r.ID.Key())}).Diff(before, after) {
		if chosen(difference.Path) {
			// Without the live object, it is not known how the items of a list without names are told apart.
			changed = append(changed, difference.Path.BeforePositions().String())
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed)
}

// outdated lists the fields in which the record must not be written back.
func (d *decider) outdated() []string {
	switch {
	case d.Record == nil || d.FromCommit:
		return nil
	case d.Unverified:
		return slices.Concat(d.Record.Replaced, d.Record.Pending)
	}
	return d.Record.Replaced
}

// isOutdated reports whether to revert the difference would write a value that a known commit has replaced.
func (d *decider) isOutdated(f drift.Finding) bool {
	field := f.Unit
	if f.Parts {
		field = f.Path
	}
	return !drift.IsOwnMark(f.Path) && d.outdatedFields.concerns(field)
}

const supersededMessage = "a newer commit changes it and is not applied yet, so the old value is not written back; " +
	"let that commit through, or pin the path to the one before"
