// Package drift decides which differences between a live object and its baseline are drift.
package drift

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Verdict says what a difference means.
type Verdict int

const (
	// Drifted differences get the path's policy.
	Drifted Verdict = iota
	// Ignored differences stand until a commit changes the same field.
	Ignored
	// Controlled fields belong to a controller even when a commit changes them.
	Controlled
	// Foreign differences are in fields that neither Git nor a person wrote.
	Foreign
)

// Finding is a difference from baseline to live, with its meaning.
type Finding struct {
	fields.Difference
	fields.Location
	Verdict Verdict
	// Declared says that Git declares the field's unit.
	Declared bool
	// Addition says that it takes nothing from what Git declares.
	Addition bool
	// Writer made the change. It is nil where the server keeps no trace, as for a removal.
	Writer *fields.Writer
	// By is the class of whoever made it.
	By Class
	// Embedded says that Git declares the unit, and not this field of it. The server puts
	// all of such a unit down to its last writer, so only a Witness knows who added the field.
	Embedded bool
	// Left says that it is drift which is only reported: an unknown writer's addition that is not powerful.
	Left bool
}

// Field is what a commit must change to end the difference.
func (f Finding) Field() fields.Path {
	if f.Embedded && !f.Path.BeforePositions().Is(f.Path) {
		return f.Unit // A position means nothing in another list.
	} else if f.Verdict == Ignored || f.Left || f.Parts {
		// What is left alone is left even inside an atomic list, and an item's key is a field of its own.
		return f.Path
	}
	return f.Unit
}

// Witness is what is known of a difference that the live object does not tell.
type Witness struct {
	// User is who made it, where admission has told.
	User string
	// Writer made it, whoever owns the field by now. It may be nil.
	Writer *fields.Writer
}

// Subject is one object to compare.
type Subject struct {
	ID resource.ID
	// Declared is what Git said at the last apply, and Baseline what the server
	// made of it. Both may hold sealed values.
	Declared, Baseline fields.Object
	Live               fields.Object
	// Differ has the live object's ownership.
	Differ fields.Differ
	Rules  Rules
	// Witness may be nil.
	Witness func(fields.Difference) Witness
}

// Content returns the part of an object that is compared. It shares values with obj.
func Content(obj fields.Object) fields.Object {
	content := maps.Clone(obj)
	delete(content, "status")
	notes := maps.Clone(resource.Annotations(obj))
	delete(notes, resource.LastApplied)
	metadata := fields.Object{}
	for key, entries := range map[string]fields.Object{"annotations": notes, "labels": resource.Labels(obj)} {
		if len(entries) > 0 {
			metadata[key] = entries
		}
	}
	content["metadata"] = metadata
	return content
}

// Compare returns every difference with its verdict.
func Compare(s Subject) []Finding {
	differences := s.Differ.Diff(s.Baseline, Content(s.Live))
	findings := make([]Finding, len(differences))
	for i, difference := range differences {
		finding := Finding{Difference: difference, Location: s.Differ.Ownership.Locate(s.Live, difference.Path)}
		finding.Declared = fields.Has(s.Declared, finding.Unit)
		finding.Embedded = finding.Declared && !finding.Parts && len(finding.Unit) < len(finding.Path) &&
			(difference.Inserts() || !fields.Has(s.Declared, finding.Path))
		finding.Writer = s.writerOf(finding)
		var witness Witness
		if s.Witness != nil {
			witness = s.Witness(difference)
		}
		if finding.Embedded && witness.Writer != nil {
			finding.Writer = witness.Writer
		}
		finding.By = s.classOf(finding, witness.User)
		finding.Addition = !IsOwnMark(finding.Path) && s.isAddition(finding)
		finding.Verdict = s.judge(finding)
		finding.Left = finding.Verdict == Drifted && finding.Addition && finding.By == Unknown && !isPowerful(s.ID, difference)
		findings[i] = finding
	}
	return findings
}

func (s Subject) judge(f Finding) Verdict {
	switch {
	case IsOwnMark(f.Path):
		return Drifted
	case s.Rules.Controls(s.ID, s.Declared, f.Path), s.scaledByKEDA(f):
		return Controlled
	case IsData(s.ID, f.Path) && !declaresData(s.Declared), s.isHiddenFromReplies(f):
		return Foreign
	case f.Path.Is(RestartedAt), s.Rules.Ignores(s.ID, f.Path), f.Writer != nil && s.Rules.IgnoresManager(f.Writer):
		return Ignored
	case resource.AllowsEdits(s.Declared), f.Addition && resource.AllowsAdditions(s.Declared) && f.By >= Unknown:
		return Ignored
	case f.By == Controller && (f.Embedded && f.Op != fields.Removed || steers(f.Writer, s.ID, f.Path)):
		// Unlike what is foreign, it survives only if each write carries it along.
		return Ignored
	case !f.Addition:
		return Drifted
	case f.Op != fields.Removed && f.By >= Unknown:
		return Drifted
	}
	return Foreign
}

// isHiddenFromReplies covers a default that the server stores for an ExternalName Service, and shows only in watch events.
func (s Subject) isHiddenFromReplies(f Finding) bool {
	return s.ID.Group == "" && s.ID.Kind == "Service" && resource.Text(s.Live, "spec", "type") == "ExternalName" &&
		f.Path.Is(fields.Keys("spec", "internalTrafficPolicy"))
}

// scaledByKEDA covers a paused ScaledObject, which sets replicas with no autoscaler.
func (s Subject) scaledByKEDA(f Finding) bool {
	return f.Path.Is(Replicas) && f.Writer != nil && keda.have(f.Writer.Manager)
}

func (s Subject) isAddition(f Finding) bool {
	return !f.Declared || s.onlyGainedParts(f) || s.filledIn(f) ||
		f.Embedded && (f.By == Controller || f.By == Unknown && !isPowerful(s.ID, f.Difference))
}

// onlyGainedParts reports whether a declared unit still has all it had, and its owners
// do not show that the unit itself was rewritten: a set gained a member, or
// something unowned appeared inside a map that Git declares empty.
func (s Subject) onlyGainedParts(f Finding) bool {
	if f.Op == fields.Added {
		return len(f.Unit) < len(f.Path) && !f.Path.EndsInItem() && !slices.ContainsFunc(f.Writers, isNotOwn)
	}
	before, _ := f.Old.([]any)
	after, _ := f.New.([]any)
	return f.Parts && !f.Reordered && len(after) > len(before) && !slices.ContainsFunc(before, func(member any) bool {
		return !slices.ContainsFunc(after, func(other any) bool { return s.Differ.Same(f.Path, member, other) })
	})
}

// filledIn reports whether a field got a value where Git declares an empty text, which the server dropped.
func (s Subject) filledIn(f Finding) bool {
	declared, _ := fields.Get(s.Declared, f.Unit)
	return f.Op == fields.Added && declared == "" && (f.By == Controller || f.By == Unknown)
}

// classOf believes the user before the field manager, since a client chooses that name itself.
func (s Subject) classOf(f Finding, user string) Class {
	switch {
	case f.Writer == nil && len(s.Differ.Ownership.Writers()) == 0:
		return Person // With managedFields wiped, the server stops recording who writes.
	case f.Writer == nil:
		return Nobody
	case IsOwn(f.Writer) && len(f.Unit) == len(f.Path) && !f.Declared:
		return Person // Someone wrote under our name. Anything deeper is filler in a map of ours.
	}
	class := ClassOf(f.Writer, s.ID, f.Path)
	// A controller may run with a person's credentials, so its name is good for what is not powerful.
	if IsHuman(user) && (class == Unknown || class == Controller && isPowerful(s.ID, f.Difference)) {
		return Person
	}
	return class
}

// Blames reports whether the writer's share in the field must go for the difference to end.
func (s Subject) Blames(f Finding, w *fields.Writer) bool {
	return f.Declared || w == f.Writer && f.Verdict == Drifted || s.Rules.IsPerson(w, s.ID)
}

// writerOf prefers a person to an unknown writer, that to a controller, and a controller to Holdfast.
func (s Subject) writerOf(f Finding) *fields.Writer {
	if f.Reordered && f.Parts {
		return nil
	}
	candidates := f.Writers
	if len(candidates) == 0 && f.Op != fields.Removed {
		// An entry in another API version may hold the field under another name.
		candidates = slices.DeleteFunc(slices.Clone(s.Differ.Ownership.Writers()), func(w *fields.Writer) bool {
			return !s.InOtherVersion(w)
		})
	}
	rank := func(w *fields.Writer) Class {
		if s.Rules.IgnoresManager(w) {
			return Controller
		}
		return ClassOf(w, s.ID, f.Path)
	}
	var best *fields.Writer
	for _, w := range candidates {
		if best == nil || rank(w) > rank(best) || rank(w) == rank(best) && !w.Time.Before(best.Time) {
			best = w
		}
	}
	return best
}

// InOtherVersion reports whether the writer is a person who used another API version of the object.
func (s Subject) InOtherVersion(w *fields.Writer) bool {
	return w.APIVersion != s.Live["apiVersion"] && w.Subresource == "" && s.Rules.IsPerson(w, s.ID)
}

func isNotOwn(w *fields.Writer) bool { return !IsOwn(w) }
