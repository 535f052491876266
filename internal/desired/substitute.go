package desired

import (
	"bytes"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/render"
)

// Substitute returns a copy with the cluster's variables replaced. What was sensitive stays so.
func Substitute(result render.Result, cluster config.Cluster) (render.Result, error) {
	sensitive := slices.Clone(result.Details.Sensitive)
	for _, text := range result.Details.Sensitive {
		if substituted, _ := cluster.Substitute(text); substituted != text {
			sensitive = append(sensitive, substituted)
		}
	}
	objects := slices.Clone(result.Objects)
	result.Objects, result.Details.Sensitive = objects, sensitive
	var problems textfile.Problems
	for i := range objects {
		object := &objects[i]
		if !bytes.Contains(object.JSON, []byte(config.VariableMark)) {
			continue
		}
		text, err := cluster.Substitute(string(object.JSON))
		if object.JSON = []byte(text); err != nil {
			problems.Addf(object.File, object.Line, "%v", err)
		}
		// Both stand in the JSON too.
		object.Name, _ = cluster.Substitute(object.Name)
		object.Namespace, _ = cluster.Substitute(object.Namespace)
	}
	return result, problems.Err()
}
