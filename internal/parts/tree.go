// Package parts builds a large kustomization as many small ones, since kustomize's time grows with the square of the objects.
//
// A part is the same tree of kustomizations with most of their resources left out, and kustomize itself builds it. The parts'
// objects, one after another, are those of the whole as long as nothing reaches from one part into another:
//
//   - Only a kustomization whose keys treat each object by itself is taken apart (plan.go, patches.go). Any other stays in one part.
//   - What insists on finding its target goes to the parts that have the target (wishes.go).
//   - A part that may refer to another's objects by name is built with stand-ins for them (references.go).
//   - No two parts may give the same object (distinct.go).
//
// These rules were read from the source of kustomize/api, to which source_test.go ties them. Wherever they do not hold, and
// after any error, the caller must build the whole. This package's errors say why, and quote nothing.
package parts

import (
	"errors"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/recognize"
)

// File is an input of kustomize.
type File struct {
	*Manifest
	// Private says that it was decrypted.
	Private bool
	// Text returns what kustomize gets. It is called only where the rest does not tell enough.
	Text func() []byte
}

// Folder is a kustomization and all that it refers to.
type Folder struct {
	// Path is the name under which kustomize reads the kustomization, Own.
	Path          string
	Own           File
	Kustomization *types.Kustomization
	// Files and Bases are by the text that refers to them.
	Files map[string]File
	Bases map[string]*Folder

	// uses counts the places at which the tree includes the folder.
	uses  int
	whole *content
}

// content describes something that goes into a part.
type content struct {
	key Key
	// size is the number of objects, as far as it can be told without a build.
	size    int
	private bool
	// volatile says that key may not cover all that kustomize reads for it.
	volatile bool
}

func (f File) content() content {
	return content{key: f.Sum, size: f.Size, private: f.Private}
}

func labelled(label string, contents ...content) content {
	var all content
	keys := append(make([]Key, 0, len(contents)+1), Key(label))
	for _, c := range contents {
		keys, all.size = append(keys, c.key), all.size+c.size
		all.private, all.volatile = all.private || c.private, all.volatile || c.volatile
	}
	all.key = Sum(keys...)
	return all
}

// content covers the folder and all below it.
func (f *Folder) content() content {
	if f.whole != nil {
		return *f.whole
	}
	contents := []content{f.Own.content()}
	for _, reference := range slices.Sorted(maps.Keys(f.Files)) {
		contents = append(contents, labelled(reference, f.Files[reference].content()))
	}
	for _, reference := range slices.Sorted(maps.Keys(f.Bases)) {
		contents = append(contents, labelled(reference, f.Bases[reference].content()))
	}
	k, whole := f.Kustomization, labelled("folder", contents...)
	whole.size += len(k.ConfigMapGenerator) + len(k.SecretGenerator)
	// The settings of a built-in plugin can name further files.
	whole.volatile = whole.volatile || len(k.Generators)+len(k.Transformers)+len(k.Validators) > 0
	f.whole = &whole
	return whole
}

// inspect counts the uses of each folder, and refuses the keys that act on the whole build wherever they stand.
func (f *Folder) inspect() error {
	k := f.Kustomization
	if len(k.Configurations)+len(k.Crds)+len(k.OpenAPI)+len(k.Vars) > 0 { //nolint:staticcheck // deprecated, but repositories use it
		return errors.New("a kustomization has configurations, crds, openapi or vars")
	}
	for reference, file := range f.Files {
		// Kustomize gets these without asking the file system, which looks at all others.
		if recognize.IsWebURL(reference) && forges(file.Text(), slices.Contains(k.Resources, reference)) {
			return errForged
		}
	}
	f.uses++
	for _, reference := range slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators) {
		if base := f.Bases[reference]; base != nil {
			if err := base.inspect(); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachManifest visits the files in and below the folder.
func (f *Folder) eachManifest(visit func(*Manifest)) {
	for _, file := range f.Files {
		visit(file.Manifest)
	}
	for _, base := range f.Bases {
		base.eachManifest(visit)
	}
}
