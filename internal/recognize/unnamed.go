package recognize

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// A hook may have a generateName in place of a name. Kustomize takes no such object, so it is lent a name for the way through.

const lentMark = "holdfast-lent-"

var lentPart = lazy.MustCompile(lentMark + `[0-9a-f]{8}`)

// LentName differs for each place.
func LentName(prefix, place string) string { return prefix + lentMark + digest.Of(place)[:8] }

// LendName reports whether the object needed one.
func LendName(object *yaml.Node, place string) bool {
	prefix := yamldoc.Text(object, "metadata", "generateName")
	if prefix == "" || yamldoc.Field(object, "metadata", "name") != nil {
		return false
	}
	metadata := yamldoc.Field(object, "metadata")
	for _, text := range []string{"name", LentName(prefix, place)} {
		metadata.Content = append(metadata.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text})
	}
	return true
}

// TakeGenerateName returns that of an object without a name of its own, or "". It
// takes a lent name back, and keeps the prefix and the suffix that kustomize gave that.
func TakeGenerateName(metadata fields.Object) string {
	if name := resource.Text(metadata, "name"); lentPart.MatchString(name) {
		metadata["generateName"] = strings.ReplaceAll(lentPart.ReplaceAllString(name, ""), "--", "-")
		delete(metadata, "name")
	} else if name != "" {
		return ""
	}
	return resource.Text(metadata, "generateName")
}
