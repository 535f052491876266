package desired

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
)

// Rendered is one path with its objects.
type Rendered struct {
	Settings config.Path
	render.Result
}

// Validate returns every problem that a sync would meet and that shows without a cluster.
// AnyCluster says that the paths were rendered for no cluster in particular.
func Validate(ctx context.Context, paths []Rendered, anyCluster bool) []error {
	offline := Declarer{Resolve: func(_ context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
		clusterScoped := openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind})
		return kube.Kind{GroupVersionKind: gvk, Namespaced: !clusterScoped}, nil
	}}
	var problems []error
	seen := map[resource.ID]*Manifest{}
	for _, path := range paths {
		for _, object := range path.Objects {
			if err := checkFields(object, path.Details.Sensitive); err != nil {
				id := resource.ID{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
				problems = append(problems, fmt.Errorf("%s: %s: %w", place(object), id, err))
			}
		}
		declared, err := offline.Declare(ctx, path.Settings, path.Result)
		if err != nil {
			problems = append(problems, err)
		}
		for _, id := range slices.SortedFunc(maps.Keys(declared.Objects), resource.Compare) {
			// Any number of paths may look at one object, or declare it for different clusters.
			if path.Settings.Observes() || anyCluster && (path.Settings.Clusters != "" || path.Settings.Template != "") {
				break
			}
			m := declared.Objects[id]
			if other := seen[id]; other != nil && other.Digest != m.Digest {
				problems = append(problems, fmt.Errorf("%s: %s: %w", m.File, id, &ConflictError{Holder: other.Path, File: other.File}))
			}
			seen[id] = m
		}
	}
	return problems
}

var strictDecoder = serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()

// checkFields finds unknown fields and wrong types in Kubernetes' own kinds.
func checkFields(object render.Object, sensitive []string) error {
	gvk := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
	_, _, err := strictDecoder.Decode(object.JSON, nil, nil)
	switch {
	case err == nil:
		return nil
	case runtime.IsNotRegisteredError(err) && !slices.Contains([]string{"", "apps", "batch"}, gvk.Group):
		return nil // Only a cluster knows what else exists.
	case runtime.IsNotRegisteredError(err):
		return fmt.Errorf("%s has no kind %s; check the spelling of apiVersion and kind", object.APIVersion, object.Kind)
	}
	content, _ := resource.Decode(object.JSON) // The renderer encoded it.
	masked := fields.MaskText(err.Error(), content, fields.Secrets(sensitive...))
	return errors.New(masked + "; check the field's spelling, indentation and type")
}
