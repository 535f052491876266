package helm

import (
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// MarkForKustomize has kustomize leave the namespaces that a chart chose, as it does for its own generator.
// An object that names none gets the release's, as from helm install.
func MarkForKustomize(content fields.Object, releaseNamespace, release string) {
	metadata := resource.Map(content, "metadata")
	if metadata == nil {
		return
	}
	kind := kyaml.TypeMeta{APIVersion: resource.Text(content, "apiVersion"), Kind: resource.Text(content, "kind")}
	if resource.Text(metadata, "namespace") == "" && !openapi.IsCertainlyClusterScoped(kind) && releaseNamespace != "" {
		metadata["namespace"] = releaseNamespace
	}
	if resource.Annotations(content) == nil {
		metadata["annotations"] = fields.Object{}
	}
	resource.Annotations(content)[konfig.HelmGeneratedAnnotation] = "true"
	resource.Annotations(content)[ReleaseMark] = release
}

// ReleaseMark follows a chart's object through kustomize, and is no part of the output.
const ReleaseMark = resource.Prefix + "release"
