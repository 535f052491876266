package scaffold

import (
	"cmp"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
)

const helmRelease = "HelmRelease"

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
		e.reviewObjects()
	}
}

func (e *Entry) idOf(o render.Object) resource.ID {
	id := resource.ID{Group: resource.GroupOf(o.APIVersion), Kind: o.Kind, Name: o.Name}
	if !openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: o.APIVersion, Kind: o.Kind}) {
		id.Namespace = cmp.Or(o.Namespace, e.Namespace, "default")
	}
	return id
}

func (e *Entry) reviewObjects() {
	note := func(format string, matches func(render.Object) bool) {
		var names []string
		for _, o := range e.objects {
			if matches(o) {
				names = append(names, o.Kind+" "+o.Name)
			}
		}
		if len(names) > 0 {
			e.notef(format, firstFew(names))
		}
	}
	isTool := func(o render.Object) bool { return toolOfObject(o) != "" }
	note("Flux's targetNamespace also moved objects that name another namespace (%s); set namespace in a kustomization.yaml",
		func(o render.Object) bool {
			namespace := e.idOf(o).Namespace
			return e.forcedNamespace != "" && namespace != "" && namespace != e.forcedNamespace
		})
	note("only Flux's helm-controller acts on %s; keep that running, or give each chart a path with helm", func(o render.Object) bool {
		return isTool(o) && o.Kind == helmRelease
	})
	note("it declares the other tool's own objects (%s); take them out before the path is applied", func(o render.Object) bool {
		return isTool(o) && o.Kind != helmRelease
	})
	for _, m := range marks {
		note(m.note, m.isOn)
	}
}
