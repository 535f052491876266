package build

import (
	"bytes"
	"encoding/json"
	"errors"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

var errPanic = errors.New("kustomize panicked")

// kustomizer builds one kustomization in two passes. The survey reads every
// kustomization and manifest, to report all faults with their lines, fetch what
// is remote and learn where objects are declared. Only then does kustomize run.
type kustomizer struct {
	*builder
	kustomizations map[Place]*kustomization // by folder; nil if broken
	manifests      map[string][]declaration // by input key
	inputs         map[string]*input        // by input key; nil if broken
	clones         map[string]Answer        // by the path that replaced the URL
	// trail holds the folders that the survey is inside.
	ancestors []Place
	visits    int
	// duplicates are objects that seem to be declared twice. A patch may yet rename one.
	duplicates   []error
	customSchema bool
}

func (b *builder) kustomize(folder Place) { b.newKustomizer().build(folder) }

func (b *builder) newKustomizer() *kustomizer {
	return &kustomizer{
		builder:        b,
		kustomizations: map[Place]*kustomization{},
		manifests:      map[string][]declaration{},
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
	resources, err := k.run(folder)
	if err != nil {
		// What the file system refused explains a failure better than kustomize can.
		if k.unfetched {
			k.notef(top.label, 0, "the kustomization cannot be built without what was not fetched")
		} else if k.problems.Err() == nil {
			k.explain(err.Error(), top)
		}
		return
	}

	origins := attribute(resources.Resources(), declarations, top.label)
	for i, resource := range resources.Resources() {
		var content map[string]any
		data, err := resource.MarshalJSON()
		if err == nil {
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.UseNumber()
			err = decoder.Decode(&content)
		}
		if err != nil {
			k.problems.Addf(origins[i].File, origins[i].Line, notJSON)
			continue
		}
		k.finish(content, origins[i].File, origins[i].Line, k.takeRelease(content))
	}
}

func (k *kustomizer) run(folder Place) (resources resmap.ResMap, err error) {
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
	return krusty.MakeKustomizer(options).Run(fileSystem{k}, virtualPath(folder))
}
