package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// Declarer turns rendered objects into a declaration.
type Declarer struct {
	Instance resource.Instance
	Sealer   fields.Sealer
	// Resolve tells the scope of the kinds that the path does not define itself.
	Resolve func(context.Context, schema.GroupVersionKind) (kube.Kind, error)
}

// renderedObject has the name of the Helm release that it is part of, if any.
type renderedObject struct {
	render.Object
	release string
}

// under returns the settings that it is declared with. What a chart gave is read as helm would, in any type of path.
func (o renderedObject) under(settings config.Path) config.Path {
	if o.release != "" {
		settings.Type = config.TypeHelm
	}
	return settings
}

// Declare gives each object its ID and marks. It returns a declaration with an
// error where the fault is the repository's, and none where it is the cluster's.
func (dr Declarer) Declare(ctx context.Context, settings config.Path, rendered render.Result) (*Declaration, error) {
	details, taint := rendered.Details, fields.NewTaint(rendered.Details.Sensitive)
	d := &Declaration{
		Objects: make(map[resource.ID]*Manifest, len(rendered.Objects)), Notes: slices.Clone(rendered.Notes),
		Autoscaled: map[resource.ID]bool{}, Undeployed: map[resource.ID]string{}, Charts: map[string]*Release{},
		Charted: details.Charted, Private: details.Private, HelmRelease: details.Release,
	}
	scopes, releases := scopes{resolve: dr.Resolve, defined: CRDs{}, unknown: map[schema.GroupVersionKind]error{}}, releases{}
	for _, chart := range details.Charts {
		releases.named(chart.Name)
	}
	var problems []error
	for _, object := range withCRDsFirst(rendered) {
		gvk := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
		namespaced, err := scopes.isNamespaced(ctx, gvk)
		if err != nil && !errors.Is(err, kube.ErrUnknownKind) {
			return nil, err
		}
		m, id := &Manifest{UnknownKind: err}, resource.ID{Group: gvk.Group, Kind: gvk.Kind, Name: object.Name}
		if namespaced {
			id.Namespace = cmp.Or(object.Namespace, settings.Namespace)
		}
		content, err := resource.Decode(object.JSON)
		if err == nil {
			scopes.defined.learn(id, content)
			m.AfterHealthy, err = dependsOn(content)
		}
		if err == nil {
			m.Wave, err = waveOf(content)
		}
		isKept := id.GroupKind() == resource.CRD && slices.Contains(details.KeptCRDs, id.Name)
		if err == nil && isKept {
			err = unstructured.SetNestedField(content, common.OnRemoveKeep, "metadata", "annotations", common.OnRemoveAnnotation)
		}
		if err == nil {
			m.Declared, err = plan.Declare(content, id, dr.Instance, object.under(settings), object.File, dr.Sealer, taint)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %s: %w", place(object.Object), id, err))
			continue
		}
		m.Literal = !details.Private
		ofHelm, ofArgo, unnamed := helm.HookOf(content), argoHookOf(content, m.Wave), resource.Text(content, "metadata", "name") == ""
		switch mark := resource.NotDeployedBy(content); {
		case ofHelm != nil && object.release != "":
			releases.addHook(object.release, object.release, Hook{m, ofHelm, unnamed})
		case ofArgo != nil:
			releases.addHook(ArgoRelease, object.release, Hook{m, ofArgo, unnamed})
			d.Undeployed[id] = resource.ArgoHook + ": " + strings.Join(ofArgo.Events, ",")
		case mark != "":
			d.Undeployed[id] = mark
			d.Notes = append(d.Notes, fmt.Sprintf("%s: %s is not applied, since it has %s", place(object.Object), id, mark))
		case unnamed:
			problems = append(problems, fmt.Errorf("%s: %s: it has generateName, and is a hook for no event; name one in %s",
				place(object.Object), id, resource.ArgoHook))
		case d.Objects[id] != nil && (d.Objects[id].Digest == m.Digest || isKept):
			// As with helm, the first of the CRDs from crds folders wins.
		case d.Objects[id] != nil:
			problems = append(problems, fmt.Errorf("%s: %s: %s declares it too, and differently; make them alike, or remove one",
				place(object.Object), id, d.Objects[id].File))
		default:
			d.Objects[id], d.Unresolved = m, d.Unresolved || m.UnknownKind != nil
			releases.addObject(object.release, m)
			if expiry := helm.Expiry(details.Generated, m.JSON); !expiry.IsZero() && (d.Expiry.IsZero() || expiry.Before(d.Expiry)) {
				d.Expiring, d.Expiry = id, expiry
			}
			if id.GroupKind() == resource.Autoscaler {
				d.Autoscaled[ScaleTarget(m.JSON, id.Namespace)] = true
			}
		}
	}
	if len(problems) == 0 {
		releases.declareIn(d, dr.Sealer)
		d.CRDs = scopes.defined
		problems = d.link()
		d.arrangeWaves()
	}
	return d, errors.Join(problems...)
}

// withCRDsFirst is for the sake of the kinds that the cluster does not have yet, whose scope only their CRDs tell.
func withCRDsFirst(rendered render.Result) []renderedObject {
	var crds []renderedObject
	others := make([]renderedObject, 0, len(rendered.Objects))
	for i, object := range rendered.Objects {
		next := renderedObject{Object: object}
		if rendered.Details.Charted {
			next.release = rendered.Details.Releases[i]
		}
		if object.Kind == resource.CRD.Kind {
			crds = append(crds, next)
		} else {
			others = append(others, next)
		}
	}
	return append(crds, others...)
}

// place names where an object stands in the repository.
func place(object render.Object) string {
	if object.Line == 0 {
		return object.File
	}
	return fmt.Sprintf("%s:%d", object.File, object.Line)
}

type scopes struct {
	resolve func(context.Context, schema.GroupVersionKind) (kube.Kind, error)
	defined CRDs
	unknown map[schema.GroupVersionKind]error
}

// isNamespaced guesses yes for an unknown kind.
func (s scopes) isNamespaced(ctx context.Context, gvk schema.GroupVersionKind) (bool, error) {
	if crd, found := s.defined[gvk.GroupKind()]; found {
		return crd.Namespaced, nil
	}
	if err := s.unknown[gvk]; err != nil {
		return true, err
	}
	kind, err := s.resolve(ctx, gvk)
	s.unknown[gvk] = err
	return kind.Namespaced || err != nil, err
}
