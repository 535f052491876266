package resource

import "github.com/holdfast-gitops/holdfast/internal/fields"

// LiftedMarks lists the guards that an object has by the marks of one manifest, and not by those of the next.
func LiftedMarks(before, after fields.Object) (lifted []string) {
	const deletes = " is taken off (it may be deleted without an approval)"
	switch {
	case KeptBy(after) != "":
	case KeptBy(before) != "":
		lifted = append(lifted, KeptBy(before)+deletes)
	case ConfirmedBy(before) != "" && ConfirmedBy(after) == "":
		lifted = append(lifted, ConfirmedBy(before)+deletes)
	}
	if !IsForced(before) && IsForced(after) {
		lifted = append(lifted, firstOn(after, force)+" is put on (it is deleted to change an immutable field)")
	}
	if !AllowsEdits(before) && (AllowsEdits(after) || !AllowsAdditions(before) && AllowsAdditions(after)) {
		lifted = append(lifted, "a mark is put on that lets hand edits stay")
	}
	return lifted
}
