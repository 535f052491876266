package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/common"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
)

// declaration is what a path declares at one commit. It never changes.
type declaration struct {
	objects map[resource.ID]*manifest
	defined map[schema.GroupKind]definition
	// autoscaled lists the targets of its autoscalers.
	autoscaled map[resource.ID]bool
	// undeployed holds the objects that another tool's mark keeps from being applied, with that mark.
	undeployed map[resource.ID]string
	// apis are those that its charts were told of.
	apis []string
	// provisional says that they are to be rendered again, once the path's dependencies are ready.
	provisional bool
	// unresolved says that the scope of some kind is unknown, so that some IDs are guesses.
	unresolved bool
	notes      []string
	// hooked holds the releases that have hooks to run, by name.
	hooked []*hookedRelease
	// These are those of the render's details.
	charted, private bool
	release          *helm.Expected
}

// manifest is a declared object with its place in the order.
type manifest struct {
	*plan.Declared
	// after lists what must be applied first, and afterHealthy what must also be healthy.
	after, afterHealthy []resource.ID
	// unknownKind is set where neither the cluster nor the path defines the kind.
	unknownKind error
}

func (m *manifest) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(m.APIVersion, m.ID.Kind)
}

// declarer turns rendered objects into a declaration.
type declarer struct {
	instance resource.Instance
	sealer   fields.Sealer
	resolve  func(context.Context, schema.GroupVersionKind) (kube.Kind, error)
}

func (e *Engine) declarer() declarer {
	return declarer{instance: e.instance, sealer: e.sealer, resolve: e.Client.Resolve}
}

// declare gives each object its ID and marks. It returns a declaration with an
// error where the fault is the repository's, and none where it is the cluster's.
func (dr declarer) declare(ctx context.Context, settings config.Path, rendered render.Result) (*declaration, error) {
	d := &declaration{objects: make(map[resource.ID]*manifest, len(rendered.Objects)), autoscaled: map[resource.ID]bool{}, notes: slices.Clone(rendered.Notes)}
	d.undeployed = map[resource.ID]string{}
	details, taint := rendered.Details, fields.NewTaint(rendered.Details.Sensitive)
	d.charted, d.private, d.release = details.Charted, details.Private, details.Release
	scopes := scopes{resolve: dr.resolve, defined: map[schema.GroupKind]definition{}, unknown: map[schema.GroupVersionKind]error{}}
	// CRDs come first, since they tell the scope of kinds that the cluster does not have yet.
	type fromRelease struct {
		render.Object
		release string
	}
	objects, releases := make([]fromRelease, len(rendered.Objects)), releases{}
	for i, object := range rendered.Objects {
		if objects[i].Object = object; details.Charted {
			objects[i].release = details.Releases[i]
		}
	}
	slices.SortStableFunc(objects, func(a, b fromRelease) int {
		return compareBools(b.Kind == resource.CRD.Kind, a.Kind == resource.CRD.Kind)
	})
	var problems []error
	for _, object := range objects {
		gvk := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
		namespaced, err := scopes.isNamespaced(ctx, gvk)
		if err != nil && !errors.Is(err, kube.ErrUnknownKind) {
			return nil, err
		}
		m := &manifest{unknownKind: err}
		id := resource.ID{Group: gvk.Group, Kind: gvk.Kind, Name: object.Name}
		if namespaced {
			if id.Namespace = object.Namespace; id.Namespace == "" {
				id.Namespace = settings.Namespace
			}
		}
		content, err := resource.Decode(object.JSON)
		if err == nil {
			scopes.learn(id, content)
			m.afterHealthy, err = dependsOn(content)
		}
		if err == nil && id.GroupKind() == resource.CRD && slices.Contains(details.KeptCRDs, id.Name) {
			err = unstructured.SetNestedField(content, common.OnRemoveKeep, "metadata", "annotations", common.OnRemoveAnnotation)
		}
		if err == nil {
			m.Declared, err = plan.Declare(content, id, dr.instance, settings, object.File, dr.sealer, taint)
		}
		if err == nil {
			m.Literal = !details.Private
		}
		if mark := resource.NotDeployedBy(content); err == nil && mark != "" && (object.release == "" || helm.HookOf(content) == nil) {
			d.undeployed[id] = mark
			d.notes = append(d.notes, fmt.Sprintf("%s: %s is not applied, since it has %s", place(object.Object), id, mark))
			continue
		}
		if err == nil && object.release != "" && releases.add(object.release, m, helm.HookOf(content)) {
			continue
		}
		if twin := d.objects[id]; err == nil && twin != nil {
			err = fmt.Errorf("%s declares it too; remove one of the two", twin.File)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %s: %w", place(object.Object), id, err))
			continue
		}
		d.objects[id], d.unresolved = m, d.unresolved || m.unknownKind != nil
		if id.GroupKind() == resource.Autoscaler {
			d.autoscaled[scaleTarget(m.JSON, id.Namespace)] = true
		}
	}
	if len(problems) == 0 {
		d.defined = scopes.defined
		problems = d.link()
		d.hooked = releases.withHooks(dr.sealer)
	}
	return d, errors.Join(problems...)
}

// place names where an object stands in the repository.
func place(object render.Object) string {
	if object.Line == 0 {
		return object.File
	}
	return fmt.Sprintf("%s:%d", object.File, object.Line)
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// definition is a CRD of the path.
type definition struct {
	id         resource.ID
	namespaced bool
	versions   []string
}

type scopes struct {
	resolve func(context.Context, schema.GroupVersionKind) (kube.Kind, error)
	defined map[schema.GroupKind]definition
	unknown map[schema.GroupVersionKind]error
}

func (s scopes) learn(id resource.ID, content fields.Object) {
	if id.GroupKind() != resource.CRD {
		return
	}
	crd := definition{id: id, namespaced: resource.Text(content, "spec", "scope") != "Cluster"}
	versions, _ := resource.Map(content, "spec")["versions"].([]any)
	for _, item := range versions {
		if version, _ := item.(fields.Object); version["served"] == true {
			crd.versions = append(crd.versions, resource.Text(version, "name"))
		}
	}
	s.defined[definedKind(content)] = crd
}

func definedKind(crd fields.Object) schema.GroupKind {
	return schema.GroupKind{Group: resource.Text(crd, "spec", "group"), Kind: resource.Text(crd, "spec", "names", "kind")}
}

// isNamespaced guesses yes for an unknown kind.
func (s scopes) isNamespaced(ctx context.Context, gvk schema.GroupVersionKind) (bool, error) {
	if crd, found := s.defined[gvk.GroupKind()]; found {
		return crd.namespaced, nil
	}
	if err := s.unknown[gvk]; err != nil {
		return true, err
	}
	kind, err := s.resolve(ctx, gvk)
	s.unknown[gvk] = err
	return kind.Namespaced || err != nil, err
}

func sortIDs(ids []resource.ID) { slices.SortFunc(ids, resource.Compare) }
