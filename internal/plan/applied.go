package plan

import (
	"fmt"
	"reflect"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// AsApplied returns a live Secret or ConfigMap, which may be nil, with the data that was last applied in place
// of any drift in that. The manifest has the record's sensitive values in plain; if it lacks one, Live is returned.
func AsApplied(in Input, manifest []byte) fields.Object {
	in.Sealer = in.ObjectSealer()
	d := decider{Input: in, id: in.Declared.ID}
	plain, err := resource.Decode(manifest)
	if err != nil || d.decode() != nil {
		return in.Live
	}
	applied, complete := d.Sealer.Unseal(d.before, plain)
	switch {
	case !complete:
		return in.Live
	case in.Live == nil:
		return applied
	}
	restored := fields.Clone(in.Live)
	for _, f := range drift.Compare(d.subjectFor(in.Live)) {
		if f.Verdict == drift.Drifted && f.Declared && drift.IsData(d.id, f.Path) && (f.Writer == nil || !drift.IsOwn(f.Writer)) {
			fields.Carry(restored, applied, f.Path)
		}
	}
	return restored
}

// MadeUpField is a field of a manifest that depends on a random value, and that the live object has otherwise.
type MadeUpField struct {
	Path           fields.Path
	Declared, Live string
	// Matters is false for a label or an annotation, such as a checksum, which nothing logs in with.
	Matters bool
}

// MadeUpFields compares a manifest with a marked render of it, in which such fields are fields.Unknown.
func MadeUpFields(declared, marked *Declared, live fields.Object) (found []MadeUpField) {
	// Declare encoded both.
	content, _ := resource.Decode(declared.JSON)
	probed, _ := resource.Decode(marked.JSON)
	for _, difference := range (fields.Differ{}).Diff(content, probed) {
		now, _ := fields.Get(live, difference.Path)
		if difference.Op != fields.Changed || !fields.IsUnknown(difference.New) || now == nil || now == "" ||
			reflect.DeepEqual(now, difference.Old) {
			continue
		}
		found = append(found, MadeUpField{
			Path: difference.Path, Declared: fmt.Sprint(difference.Old),
			Live: fmt.Sprint(now), Matters: !isLabelOrAnnotation(difference.Path),
		})
	}
	return found
}

func isLabelOrAnnotation(path fields.Path) bool {
	parent := path[:len(path)-1].LastKey()
	return parent == "annotations" || parent == "labels"
}
