package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
)

// Declarer turns rendered objects into a declaration.
type Declarer struct {
	Instance resource.Instance
	Sealer   fields.Sealer
	// Resolve tells the scope of the kinds that the path does not define itself.
	Resolve func(context.Context, schema.GroupVersionKind) (kube.Kind, error)
	// Earlier, which may be nil, spares the work on the objects that it has alike. It changes no result.
	Earlier *Declaration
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
	details, reader := rendered.Details, dr.newReader(settings, rendered.Details)
	d := &Declaration{
		Objects: make(map[resource.ID]*Manifest, len(rendered.Objects)), Notes: slices.Clone(rendered.Notes),
		Autoscaled: map[resource.ID]bool{}, Undeployed: map[resource.ID]string{}, Charts: map[string]*Release{},
		Charted: details.Charted, Private: details.Private, HelmRelease: details.Release, basis: reader.basis,
	}
	scopes, releases := scopes{resolve: dr.Resolve, defined: CRDs{}, asked: map[schema.GroupVersionKind]scope{}}, releases{}
	for _, chart := range details.Charts {
		releases.named(chart.Name)
	}
	var problems []error
	inOrder := make([]*Manifest, 0, len(rendered.Objects)) // That is much faster to go through than the map.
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
		isKept := id.GroupKind() == resource.CRD && slices.Contains(details.KeptCRDs, id.Name)
		if m.reading, err = reader.read(object, id, isKept); err != nil {
			problems = append(problems, fmt.Errorf("%s: %s: %w", place(object.Object), id, err))
			continue
		}
		r, twin := m.reading, d.Objects[id]
		m.Declared, m.Wave, m.AfterHealthy = r.declared, r.wave, slices.Clone(r.dependsOn)
		maps.Copy(scopes.defined, r.defines)
		switch ofHelm, ofArgo, mark, unnamed := r.ofHelm, r.ofArgo, r.mark, r.unnamed; {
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
		case twin != nil && (twin.Digest == m.Digest || isKept):
			// As with helm, the first of the CRDs from crds folders wins.
		case twin != nil:
			problems = append(problems, fmt.Errorf("%s: %s: %s declares it too, and differently; make them alike, or remove one",
				place(object.Object), id, twin.File))
		default:
			d.Objects[id], inOrder, d.Unresolved = m, append(inOrder, m), d.Unresolved || m.UnknownKind != nil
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
		problems = d.link(inOrder)
		d.arrangeWaves(inOrder)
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
	asked   map[schema.GroupVersionKind]scope
}

type scope struct {
	namespaced bool
	err        error
}

// isNamespaced guesses yes for an unknown kind.
func (s scopes) isNamespaced(ctx context.Context, gvk schema.GroupVersionKind) (bool, error) {
	if crd, found := s.defined[gvk.GroupKind()]; found {
		return crd.Namespaced, nil
	}
	answer, known := s.asked[gvk]
	if !known {
		kind, err := s.resolve(ctx, gvk)
		answer = scope{kind.Namespaced || err != nil, err}
		s.asked[gvk] = answer
	}
	return answer.namespaced, answer.err
}
