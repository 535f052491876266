package plan

import (
	"errors"
	"fmt"
	"slices"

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
	if differs, err := d.mayPublish(declared, wanted, inGit, x, secrets); err != nil {
		return nil, nil, err
	} else if !differs {
		return nil, nil, errors.New("the drift is in something that the manifest does not hold, such as an injected container")
	}
	return declared, wanted, nil
}

// AcceptNew returns a manifest for a live object that Git never had, without what the server and controllers
// have filled in. Of Declared it needs only the ID. It refuses what Accept does.
func AcceptNew(in Input, x fields.Exposure, secrets *fields.KnownSecrets) (fields.Object, error) {
	in.Sealer = in.ObjectSealer()
	d := decider{Input: in, id: in.Declared.ID, differ: fields.Differ{Ownership: fields.OwnershipOf(in.Live), Sealer: in.Sealer}}
	if d.id.Group == "" && d.id.Kind == "Pod" {
		return nil, errors.New("a Pod holds what the cluster has injected into it; declare a Deployment or a Job instead")
	}
	head := fields.Object{"apiVersion": in.Live["apiVersion"], "kind": in.Live["kind"]}
	wanted := WithoutMarks(fields.Clone(drift.Content(in.Live)))
	chosen := fields.Clone(head)
	for _, leaf := range d.differ.Diff(head, wanted) {
		writers := d.differ.Ownership.Locate(in.Live, leaf.Path).Writers
		// An empty map may mean much, as a selector of all pods does, and the server records no writer for some.
		entries, isMap := leaf.New.(fields.Object)
		if isMap && len(entries) == 0 && len(writers) == 0 ||
			slices.ContainsFunc(writers, func(w *fields.Writer) bool { return drift.ClassOf(w, d.id, leaf.Path) != drift.Controller }) {
			fields.Carry(chosen, wanted, leaf.Path)
		}
	}
	if _, err := d.mayPublish(head, chosen, nil, x, secrets); err != nil {
		return nil, err
	}
	fields.Carry(chosen, in.Live, fields.Keys("metadata", "name"))
	fields.Carry(chosen, in.Live, fields.Keys("metadata", "namespace"))
	return chosen, nil
}

// mayPublish fails if wanted has anything new that must stay in the cluster.
func (d *decider) mayPublish(
	declared, wanted fields.Object, inGit fields.InGit, x fields.Exposure, secrets *fields.KnownSecrets,
) (differs bool, _ error) {
	before, after := d.sealed(declared), d.sealed(wanted)
	differences := d.differ.Diff(before, after)
	for _, difference := range differences {
		field := inGit.PublicPath(difference.Path)
		isSecretData := d.id.GroupKind() == resource.Secret && difference.Path.Within(fields.Keys("data"))
		if isSecretData || fields.HasSealed(difference.New) || secrets.IsIn(difference.New) {
			return false, fmt.Errorf("%s is sensitive or very long, and is not put into Git; change it there yourself", field)
		}
		if x != fields.AllValues && inGit.Show(difference, before, after).AddsFreeText() {
			return false, fmt.Errorf("%s holds free text, and the repository is not known to be private; "+
				"change it there yourself, or set `showValues: always`", field)
		}
	}
	return len(differences) > 0, nil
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
