package kube

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// The built-in kinds that Holdfast reads without asking discovery.
var (
	ConfigMaps             = builtIn(resource.ConfigMap, "v1", "configmaps", true)
	Secrets                = builtIn(resource.Secret, "v1", "secrets", true)
	Namespaces             = builtIn(resource.Namespace, "v1", "namespaces", false)
	PersistentVolumes      = builtIn(resource.PersistentVolume, "v1", "persistentvolumes", false)
	PersistentVolumeClaims = builtIn(resource.PersistentVolumeClaim, "v1", "persistentvolumeclaims", true)
	Autoscalers            = builtIn(resource.Autoscaler, "v2", "horizontalpodautoscalers", true)
)

func builtIn(kind schema.GroupKind, version, plural string, namespaced bool) Kind {
	return Kind{GroupVersionKind: kind.WithVersion(version), Resource: plural, Namespaced: namespaced}
}

// Read returns the live object, or nil if there is none.
func (c *Client) Read(ctx context.Context, kind Kind, id resource.ID) (fields.Object, error) {
	data, err := c.Get(ctx, kind, id)
	if data == nil {
		return nil, err
	}
	return resource.Decode(data)
}

// Find is Read for an object whose kind has yet to be resolved.
func (c *Client) Find(ctx context.Context, apiVersion string, id resource.ID) (Kind, fields.Object, error) {
	kind, err := c.Resolve(ctx, schema.FromAPIVersionAndKind(apiVersion, id.Kind))
	if err != nil {
		return kind, nil, err
	}
	live, err := c.Read(ctx, kind, id)
	return kind, live, err
}

// Lacks reports whether the cluster serves no version of the kind, so that no object of it can be read.
func (c *Client) Lacks(ctx context.Context, kind schema.GroupKind) bool {
	_, err := c.ResolveAny(ctx, kind)
	return errors.Is(err, ErrUnknownKind)
}
