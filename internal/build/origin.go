package build

import (
	"github.com/holdfast-gitops/holdfast/internal/parts"
)

// declaration is an object as the survey expects kustomize to name it.
//
// Objects are matched to declarations afterwards, because kustomize's own
// origin tracking is slow, and its annotations can be copied into the output.
type declaration struct {
	Object
	generated bool
	// remote is set while File is not one of the repository's.
	remote bool
}

// attributeTo gives remote objects the place that refers to them.
func attributeTo(declared []declaration, c *kustomization, reference string) {
	for i := range declared {
		if d := &declared[i]; d.remote {
			d.File, d.Line, d.remote = c.label, c.lines[reference], c.folder.Tree != 0
		}
	}
}

// findDuplicates surveys again, for objects that seem to be declared twice. A patch may yet rename one.
func (k *kustomizer) findDuplicates(top *kustomization) []error {
	k.visits, k.duplicates = 0, []error{}
	k.survey(top.folder, nil)
	return k.duplicates
}

func (k *kustomizer) noteDuplicates(declared []declaration) {
	if k.duplicates == nil {
		return
	}
	seen := make(map[identity]Object, len(declared))
	var found []error
	for _, d := range declared {
		if first, repeated := seen[d.identity()]; repeated && len(found) < maxNotes {
			found = append(found, declaredTwice(d.Object, first))
		}
		seen[d.identity()] = d.Object
	}
	k.duplicates = append(k.duplicates, found...)
}

// attribute returns the place of each object's declaration. One that was
// renamed beyond recognition, or made by a plugin, gets the fallback file.
func attribute(objects []parts.Name, declared []declaration, fallback string) []origin {
	names := make([]parts.Name, len(declared))
	for i, d := range declared {
		names[i] = parts.Name{Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, Generated: d.generated}
	}
	origins := make([]origin, len(objects))
	for i, at := range parts.Match(objects, names) {
		if origins[i].file = fallback; at >= 0 {
			origins[i] = origin{declared[at].File, declared[at].Line}
		}
	}
	return origins
}
