package health

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Images lists the images that an object runs, each once: those of every pod template in its spec, and the spec's own, which
// operators' kinds have. One that is sealed reads "(hidden)".
func Images(obj fields.Object) (images []string) {
	add := func(holder map[string]any) {
		image, _ := holder["image"].(string)
		if fields.HasSealed(image) {
			image = "(hidden)"
		}
		if image != "" && !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	spec := resource.Map(obj, "spec")
	if resource.Text(obj, "kind") != resource.CRD.Kind {
		add(spec)
		eachContainer(spec, add)
	}
	return images
}

func eachContainer(value any, visit func(container map[string]any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachContainer(item, visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "containers" && key != "initContainers" {
				eachContainer(value[key], visit)
				continue
			}
			containers, _ := value[key].([]any)
			for _, container := range containers {
				if container, isMap := container.(map[string]any); isMap {
					visit(container)
				}
			}
		}
	}
}
