// Package resource names Kubernetes objects and holds the marks that Holdfast puts on them.
package resource

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/object"
)

// ID identifies an object in a cluster. It has no API version, because all
// versions of a kind are views of one stored object.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// The kinds that Holdfast treats specially.
var (
	Namespace             = schema.GroupKind{Kind: "Namespace"}
	Secret                = schema.GroupKind{Kind: "Secret"}
	ConfigMap             = schema.GroupKind{Kind: "ConfigMap"}
	PersistentVolume      = schema.GroupKind{Kind: "PersistentVolume"}
	PersistentVolumeClaim = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Deployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	StatefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	Job                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	CRD                   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	ClusterRole           = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	Autoscaler            = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
)

// IDOf returns the ID that the object gives itself.
func IDOf(obj *unstructured.Unstructured) ID {
	return FromMetadata(object.UnstructuredToObjMetadata(obj))
}

// GroupOf returns the API group in an apiVersion.
func GroupOf(apiVersion string) string {
	return apiVersion[:max(0, strings.LastIndex(apiVersion, "/"))]
}

// FromMetadata converts from cli-utils' form.
func FromMetadata(m object.ObjMetadata) ID {
	return ID{Group: m.GroupKind.Group, Kind: m.GroupKind.Kind, Namespace: m.Namespace, Name: m.Name}
}

// Metadata converts to cli-utils' form.
func (id ID) Metadata() object.ObjMetadata {
	return object.ObjMetadata{GroupKind: id.GroupKind(), Namespace: id.Namespace, Name: id.Name}
}

// GroupKind returns the object's kind with its API group.
func (id ID) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// String is the form shown to people: "Deployment shop/web".
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Key is an unambiguous form for stamps and digests: "apps/Deployment/shop/web".
func (id ID) Key() string {
	return id.Group + "/" + id.Kind + "/" + id.Namespace + "/" + id.Name
}

// Compare orders IDs by namespace, kind and name.
func Compare(a, b ID) int {
	return cmp.Or(
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Group, b.Group),
	)
}
