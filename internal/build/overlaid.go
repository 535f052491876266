package build

import (
	"cmp"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/overlay"
	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// overlaid builds a folder's kustomization with the part's overlay merged into it. For Flux, the folder need not have one.
func (b *builder) overlaid(folder Place) {
	k, edits := b.newKustomizer(), b.part.Overlay
	switch {
	case len(b.kustomizationFiles(folder)) > 0:
	case b.part.Tool == recipe.Flux:
		k.generate(folder)
	default:
		b.problems.Addf(b.label(folder), 0, "the source has kustomize options, but the folder has no kustomization.yaml; add one")
		return
	}
	top := k.load(folder)
	if top == nil {
		return
	}
	edits.Components = slices.DeleteFunc(slices.Clone(edits.Components), func(name string) bool {
		return edits.IgnoreMissingComponents && b.locate(folder.join(name)).Kind == Absent
	})
	if err := overlay.Merge(&top.Kustomization, edits, b.part.Tool); err != nil {
		b.problems.Addf(top.label, 0, "%v", err)
		return
	}
	top.input.text = parts.Rewritten(top.Kustomization)
	k.build(folder)
}

// readAsFlux tries again with a kustomization that kustomize refuses. Flux reads the one in
// a part's own folder leniently and writes it anew, so that kustomize never sees its faults.
func (k *kustomizer) readAsFlux(c *kustomization) bool {
	c.Kustomization = types.Kustomization{}
	if k.part.Tool != recipe.Flux || len(k.ancestors) > 0 || yaml.Unmarshal(c.input.text, &c.Kustomization) != nil {
		return false
	}
	k.notef(c.label, 0, "a key is unknown or a value lacks its quotes, which Flux overlooks and kustomize does not")
	return true
}

// generate gives a folder the kustomization that Flux would write there.
func (k *kustomizer) generate(folder Place) {
	file := folder.join(konfig.DefaultKustomizationFileName())
	c := newKustomization(folder, path.Base(file.Name), k.label(folder))
	c.input, c.Resources = &input{key: virtualPath(file)}, k.scan(folder, ".")
	k.kustomizations[folder], k.inputs[c.input.key], k.located[file] = c, c.input, Answer{Kind: File, Place: file}
}

// scan lists the YAML files below a folder, and in place of their files the folders that have a kustomization.
func (k *kustomizer) scan(folder Place, reachedAs string) (resources []string) {
	listing := k.host(Question{Verb: List, Place: folder})
	if listing.Kind != Folder {
		k.problems.Addf(k.label(folder), 0, "%s", cmp.Or(listing.Refusal, changedWhileRead))
	}
	for _, entry := range listing.Entries {
		// The dot keeps a name from being taken for a URL.
		place, name := folder.join(entry.Name), reachedAs+"/"+entry.Name
		isYAML := path.Ext(name) == ".yaml" || path.Ext(name) == ".yml"
		if entry.Regular && !isYAML || k.isSkipped(place) {
			continue
		}
		switch found := k.locate(place); {
		case found.Kind == Refused:
			k.problems.Addf(k.label(place), 0, "%s", found.Refusal)
		case found.Kind == Absent, found.Kind == File && !isYAML:
		case found.Linked:
			k.notef(path.Join(k.label(folder), entry.Name), 0, "skipped: Flux leaves out symbolic links")
		case found.Kind == File && k.holdsObjects(place), found.Kind == Folder && len(k.kustomizationFiles(place)) > 0:
			resources = append(resources, name)
		case found.Kind == Folder:
			resources = append(resources, k.scan(place, name)...)
		}
	}
	return resources
}

// holdsObjects errs towards yes, and notes a file that holds something else.
func (k *kustomizer) holdsObjects(place Place) bool {
	if k.recallManifest(place) != nil {
		return true
	}
	in := k.file(place)
	if in == nil {
		return false
	}
	text, err := textfile.Decode(in.label, in.data)
	if err != nil {
		return true
	}
	line := 0
	for doc := range yamldoc.Documents(in.label, text) {
		if doc.Root == nil || recognize.LooksLikeObject(doc.Root) {
			return true
		}
		line = cmp.Or(line, doc.Root.Line)
	}
	if line > 0 {
		k.notef(in.label, line, "skipped: not a Kubernetes object")
	}
	return false
}
