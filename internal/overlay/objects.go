package overlay

import (
	"bytes"
	"encoding/json"
	"errors"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// PostRender applies an overlay's patches and images to a chart's objects. Its errors are kustomize's, and may quote values.
func PostRender(objects []fields.Object, o recipe.Overlay) (result []fields.Object, err error) {
	defer func() {
		if recover() != nil {
			result, err = nil, errors.New("kustomize panicked")
		}
	}()
	k := types.Kustomization{Resources: []string{"chart.yaml"}}
	for _, patch := range o.Patches {
		k.Patches = append(k.Patches, patchOf(patch))
	}
	for _, image := range o.Images {
		k.Images = append(k.Images, types.Image{Name: image.Name, NewName: image.NewName, NewTag: image.NewTag, Digest: image.Digest})
	}
	var text bytes.Buffer
	for _, object := range objects {
		text.Write(append(resource.Encode(object), "\n---\n"...))
	}
	files := filesys.MakeFsInMemory()
	settings, err := json.Marshal(k)
	if err = errors.Join(err, files.WriteFile("kustomization.yaml", settings), files.WriteFile(k.Resources[0], text.Bytes())); err != nil {
		return nil, err
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		return nil, err
	}
	for _, one := range built.Resources() {
		data, err := one.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object, err := resource.Decode(data)
		if err != nil {
			return nil, err
		}
		result = append(result, object)
	}
	return result, nil
}

// SetMetadata sets labels and annotations on an object itself, and not on its templates or selectors.
func SetMetadata(object fields.Object, labels, annotations map[string]string) {
	metadata := resource.Map(object, "metadata")
	for field, pairs := range map[string]map[string]string{"labels": labels, "annotations": annotations} {
		if metadata != nil && metadata[field] == nil && len(pairs) > 0 {
			metadata[field] = fields.Object{}
		}
		if own := resource.Map(metadata, field); own != nil {
			for key, value := range pairs {
				own[key] = value
			}
		}
	}
}
