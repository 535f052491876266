package expand

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/expand/argo"
	"github.com/holdfast-gitops/holdfast/internal/expand/flux"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/render"
)

var readers = []unit.Reader{flux.Reader{}, argo.Reader{}}

// readerOf returns nil for a kind that is applied.
func readerOf(kind schema.GroupKind) unit.Reader {
	if i := slices.IndexFunc(readers, func(r unit.Reader) bool { return r.Owns(kind) }); i >= 0 {
		return readers[i]
	}
	return nil
}

func kindOf(object render.Object) schema.GroupKind {
	return schema.GroupKind{Group: resource.GroupOf(object.APIVersion), Kind: object.Kind}
}

// Applied returns a path's render without the objects that are read, and their IDs. It fails if the path may not have that render.
func Applied(settings config.Path, all render.Result) (applied render.Result, read []resource.ID, err error) {
	if err := check(settings.Found().Check, all.Objects); err != nil {
		return render.Result{Inputs: all.Inputs}, nil, fmt.Errorf("%s: %w", settings.Path, err)
	} else if !settings.Expand {
		return all, nil, nil
	}
	applied = all
	applied.Objects, applied.Details.Releases = nil, nil
	for i, object := range all.Objects {
		if kind := kindOf(object); readerOf(kind) != nil {
			namespace := cmp.Or(object.Namespace, settings.Namespace)
			read = append(read, resource.ID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: object.Name})
			continue
		}
		if applied.Objects = append(applied.Objects, object); i < len(all.Details.Releases) {
			applied.Details.Releases = append(applied.Details.Releases, all.Details.Releases[i])
		}
	}
	return applied, read, nil
}

func check(refuse func([]config.Object) error, rendered []render.Object) error {
	if refuse == nil {
		return nil
	}
	objects := make([]config.Object, len(rendered))
	for i, object := range rendered {
		objects[i] = config.Object(object)
	}
	return refuse(objects)
}

// checkOf returns a unit's check in the form that settings carry, or nil.
func checkOf(u unit.Unit) func([]config.Object) error {
	if u.Check == nil {
		return nil
	}
	return func(rendered []config.Object) error {
		objects := make([]unit.Object, len(rendered))
		for i, object := range rendered {
			objects[i] = objectOf(render.Object(object), u.Name)
		}
		return u.Check(objects)
	}
}

func objectOf(o render.Object, declaredBy string) unit.Object {
	return unit.Object{
		APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, JSON: o.JSON,
		File: o.File, Line: o.Line, Path: declaredBy,
	}
}

func idOf(object unit.Object) resource.ID {
	return resource.ID{Group: object.GroupKind().Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}

// originOf names an object in a child's settings, and placeOf in messages.
func originOf(object unit.Object) string {
	return object.Kind + " " + object.Namespace + "/" + object.Name
}

func placeOf(object unit.Object) string {
	return textfile.Place(object.File, object.Line) + ": " + originOf(object)
}

// outcome is what is kept of one render. It never changes.
type outcome struct {
	// objects are the tools', the ConfigMaps and the Secrets. All has every object, for a path with a check.
	objects []unit.Object
	all     []render.Object
	// clusterScoped has an entry for each CRD.
	clusterScoped map[schema.GroupKind]bool
	sensitive     []string
	// standIns says that it was rendered without some key or variable.
	standIns  bool
	needs     []string
	revisions []recipe.Revision
	err       error
	// transient says that the error may pass with no commit.
	transient bool
}

func newOutcome(t *desired.Target, result render.Result, decrypted bool) *outcome {
	o := &outcome{
		clusterScoped: map[schema.GroupKind]bool{}, sensitive: result.Details.Sensitive, needs: result.Needs, revisions: result.Revisions,
		standIns: !decrypted && len(result.Details.Sensitive) > 0,
	}
	if t.Settings.Found().Check != nil {
		o.all = result.Objects
	}
	if made := t.Request.Recipe; made != nil {
		o.sensitive = slices.Concat(o.sensitive, made.Sensitive)
	}
	for _, rendered := range result.Objects {
		switch kind := kindOf(rendered); {
		case kind == resource.CRD:
			var crd struct {
				Spec struct {
					Group, Scope string
					Names        struct{ Kind string }
				}
			}
			if json.Unmarshal(rendered.JSON, &crd) == nil {
				o.clusterScoped[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = crd.Spec.Scope == "Cluster"
			}
		case kind == resource.ConfigMap, kind == resource.Secret, readerOf(kind) != nil:
			rendered.Namespace = cmp.Or(rendered.Namespace, t.Settings.Namespace)
			o.objects = append(o.objects, objectOf(rendered, t.Settings.Path))
		}
	}
	return o
}

// digests is config.Expansion's Declares.
func (o *outcome) digests() map[string]string {
	digests := map[string]string{}
	for _, object := range o.objects {
		if readerOf(object.GroupKind()) != nil {
			digests[originOf(object)] = digest.Of(object.JSON)
		}
	}
	return digests
}

// sensitiveIn returns the render's sensitive texts that stand in one of its objects.
func (o *outcome) sensitiveIn(object unit.Object) []string {
	return slices.DeleteFunc(slices.Clone(o.sensitive), func(text string) bool {
		// JSON escapes the other characters in more than one way.
		pieces := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) })
		return slices.ContainsFunc(pieces, func(piece string) bool { return !bytes.Contains(object.JSON, []byte(piece)) })
	})
}
