package scaffold

import (
	"cmp"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
)

// review notes what only the rendered objects show. Paths that declare the same object are
// usually one application's overlays for several clusters, and none is chosen for the user.
func (d *Draft) review() {
	active := d.Active()
	declarers := map[resource.ID][]string{}
	for _, e := range active {
		for _, o := range e.objects {
			declarers[e.idOf(o)] = append(declarers[e.idOf(o)], e.Path)
		}
	}
	for _, e := range active {
		var overlapping []string
		for _, o := range e.objects {
			overlapping = append(overlapping, declarers[e.idOf(o)]...)
		}
		slices.Sort(overlapping)
		overlapping = slices.DeleteFunc(slices.Compact(overlapping), func(name string) bool { return name == e.Path })
		if len(overlapping) > 0 {
			e.Apply = config.ApplyNever
			e.notef("it shares objects with %s, so it only compares; apply one of them to a cluster", firstFew(overlapping))
		}
	}
}

func (e *Entry) idOf(o render.Object) resource.ID {
	id := resource.ID{Group: resource.GroupOf(o.APIVersion), Kind: o.Kind, Name: o.Name}
	if !openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: o.APIVersion, Kind: o.Kind}) {
		id.Namespace = cmp.Or(o.Namespace, e.Namespace, "default")
	}
	return id
}

// standAside has every path only compare if there is any sign of Flux or Argo CD, which may deploy it in a way that was not seen.
func (d *Draft) standAside(repo *repository, scope string) {
	signs := maps.Clone(repo.toolFolders)
	for _, e := range d.Active() {
		if slices.ContainsFunc(e.objects, isToolObject) {
			signs[e.Path] = true
			e.notef("it declares objects of Flux or Argo CD; add expand: true to have them read, and not applied")
		}
	}
	if len(signs) == 0 {
		return
	}
	for _, e := range d.Entries {
		e.Apply = config.ApplyNever
	}
	d.notef("Flux or Argo CD is in use, so every path starts as apply: never; to take over, stop that tool without letting it prune, " +
		"then replace apply: never with adopt: true")
	var outside []string
	for _, c := range repo.candidates(".") {
		overlapsScope := func(target string) bool { return config.Contains(target, scope) || config.Contains(scope, target) }
		if slices.ContainsFunc(c.targets, overlapsScope) && !config.Contains(scope, c.name) {
			outside = append(outside, c.name)
		}
	}
	if len(outside) > 0 {
		d.notef("the objects in %s may deploy this folder; run init on their folder to have them read", firstFew(outside))
	}
}
