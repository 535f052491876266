package plan

import (
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Accept returns what Git declares, and what it would have to for the live object
// to have no drift; nil for a deleted one. Both lack Holdfast's marks. Declared must equal Record.
// It refuses what is sensitive, and what the exposure keeps in the cluster.
func Accept(in Input, x fields.Exposure, secrets *fields.KnownSecrets) (declared, wanted fields.Object, err error) {
	if in.Sealer = in.ObjectSealer(); len(in.Declared.Hidden) > 0 {
		return nil, nil, errors.New("it holds decrypted or generated values; change it in Git yourself")
	}
	d := decider{Input: in, id: in.Declared.ID}
	if err := d.decode(); err != nil {
		return nil, nil, err
	}
	declared, wanted = WithoutMarks(d.payload()), WithoutMarks(d.payload())
	if in.Live == nil || resource.IsTerminating(in.Live) {
		return declared, nil, nil
	}
	subject := d.subjectFor(d.Live)
	d.differ = subject.Differ
	findings, inGit := drift.Compare(subject), d.Declared.inGit(d.wanted)
	// From the last to the first, so that no removal shifts a position that is still to come.
	for i := len(findings) - 1; i >= 0; i-- {
		switch f := findings[i]; {
		case f.Verdict != drift.Drifted:
		case drift.IsOwnMark(f.Path):
			return nil, nil, fmt.Errorf("%s is Holdfast's own; revert it", f.Path)
		default:
			carry(wanted, d.Live, f)
		}
	}
	before, after := d.sealed(declared), d.sealed(wanted)
	differences := d.differ.Diff(before, after)
	for _, difference := range differences {
		field := inGit.PublicPath(difference.Path)
		isSecretData := d.id.GroupKind() == resource.Secret && difference.Path.Within(fields.Keys("data"))
		if isSecretData || fields.HasSealed(difference.New) || secrets.IsIn(difference.New) {
			return nil, nil, fmt.Errorf("%s is sensitive or very long, and is not put into Git; change it there yourself", field)
		}
		if x != fields.AllValues && inGit.Show(difference, before, after).AddsFreeText() {
			return nil, nil, fmt.Errorf("%s holds free text, and the repository is not known to be private; "+
				"change it there yourself, or set `showValues: always`", field)
		}
	}
	if len(differences) == 0 {
		return nil, nil, errors.New("the drift is in something that the manifest does not hold, such as an injected container")
	}
	return declared, wanted, nil
}

// WithoutMarks removes the labels and annotations of Holdfast from the object, and returns it.
func WithoutMarks(obj fields.Object) fields.Object {
	metadata := resource.Map(obj, "metadata")
	for _, kind := range []string{"labels", "annotations"} {
		entries := resource.Map(metadata, kind)
		for key := range entries {
			if drift.IsOwnMark(fields.Keys("metadata", kind, key)) {
				delete(entries, key)
			}
		}
		if len(entries) == 0 {
			delete(metadata, kind)
		}
	}
	return obj
}
