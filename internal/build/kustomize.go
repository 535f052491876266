package build

import (
	"bytes"
	"encoding/json"
	"errors"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/holdfast-gitops/holdfast/internal/parts"
)

var errPanic = errors.New("kustomize panicked")

// kustomizer builds one kustomization in two passes. The survey reads every
// kustomization and manifest, to report all faults with their lines, fetch what
// is remote and learn where objects are declared. Only then does kustomize run.
type kustomizer struct {
	*builder
	kustomizations map[Place]*kustomization // by folder; nil if broken
	inputs         map[string]*input        // by input key; nil if broken
	clones         map[string]Answer        // by the path that replaced the URL
	// trail holds the folders that the survey is inside.
	ancestors []Place
	visits    int
	// duplicates is nil unless the survey is to look for them.
	duplicates   []error
	customSchema bool
}

func (b *builder) kustomize(folder Place) { b.newKustomizer().build(folder) }

func (b *builder) newKustomizer() *kustomizer {
	return &kustomizer{
		builder:        b,
		kustomizations: map[Place]*kustomization{},
		inputs:         map[string]*input{},
		clones:         map[string]Answer{},
	}
}

func (k *kustomizer) build(folder Place) {
	declarations := k.survey(folder, nil)
	if k.problems.Err() != nil {
		return
	}
	top := k.kustomizations[folder]
	if k.job.isLarge(len(declarations)) && k.buildInParts(top, declarations) {
		return
	}
	resources, err := k.run(fileSystem{k: k}, virtualPath(folder))
	if err != nil {
		// What the file system refused explains a failure better than kustomize can.
		if k.unfetched {
			k.notef(top.label, 0, "the kustomization cannot be built without what was not fetched")
		} else if k.problems.Err() == nil {
			k.explain(err.Error(), top)
		}
		return
	}

	var names []parts.Name
	for _, r := range resources.Resources() {
		names = append(names, parts.Name{Kind: r.GetKind(), Namespace: r.GetNamespace(), Name: r.GetName()})
	}
	for i, at := range attribute(names, declarations, top.label) {
		text, _ := resources.GetByIndex(i).MarshalJSON()
		k.take(text, at)
	}
}

// take finishes an object from kustomize. Its text is nil if it has no JSON.
func (k *kustomizer) take(text []byte, at origin) {
	var content map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&content) != nil {
		k.problems.Addf(at.file, at.line, notJSON)
		return
	}
	k.finish(content, at.file, at.line, k.takeRelease(content))
}

func (k *kustomizer) run(files filesys.FileSystem, folder string) (resources resmap.ResMap, err error) {
	// The schema is global and slow to parse, so it is only reset around a custom one.
	if k.customSchema {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	defer func() {
		if recover() != nil {
			openapi.ResetOpenAPI()
			err = errPanic
		}
	}()
	running = k
	defer func() { running = nil }()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // The file system holds nothing but the trees.
	return krusty.MakeKustomizer(options).Run(files, folder)
}
