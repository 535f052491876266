package plan

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// helmValues are the fields, by API group, that hold a chart's values. A null in those takes away one of the chart's defaults.
var helmValues = map[string]string{"helm.toolkit.fluxcd.io": "values", "argoproj.io": "valuesObject"}

// unsetFields returns the fields that are null, which kubectl leaves out and server-side apply would store as zero or refuse.
// It lacks those that are stored as an empty text: the object's annotations by kubectl, and a ConfigMap's or Secret's keys by Helm.
func unsetFields(obj fields.Object, id resource.ID, charted bool) (unset []fields.Path) {
	isUnset := func(path fields.Path, value any) bool {
		// With an empty protocol, server-side apply would take a port for another than the one that the server has made TCP.
		return value == nil || value == "" && path.LastKey() == "protocol" && path[:len(path)-1].EndsInItem() && !IsCustom(id)
	}
	for _, path := range fields.Find(obj, isUnset) {
		if id.GroupKind() == resource.Secret && len(path) == 2 && path[:1].LastKey() == "stringData" {
			path = fields.Keys("data", path.LastKey())
		}
		isValue := helmValues[id.Group] != "" && slices.Contains(path[:len(path)-1].Names(), helmValues[id.Group])
		isAnnotation := len(path) == 3 && path.Within(fields.Keys("metadata", "annotations"))
		if !isValue && !isAnnotation && (!charted || len(path) != 2 || !drift.IsData(id, path)) {
			unset = append(unset, path)
		}
	}
	return unset
}
