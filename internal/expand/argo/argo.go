// Package argo reads Argo CD's Applications and ApplicationSets, and gives each field the meaning that it has in Argo CD 3.
package argo

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const group = "argoproj.io"

var (
	applicationKind = schema.GroupKind{Group: group, Kind: "Application"}
	setKind         = schema.GroupKind{Group: group, Kind: "ApplicationSet"}
	projectKind     = schema.GroupKind{Group: group, Kind: "AppProject"}
	updaterKind     = schema.GroupKind{Group: "argocd-image-updater.argoproj.io", Kind: "ImageUpdater"}
)

// Reader is a unit.Reader.
type Reader struct{}

// Owns is false for the kinds of Argo Rollouts, Workflows and Events, which share the group.
func (Reader) Owns(kind schema.GroupKind) bool {
	return kind == applicationKind || kind == setKind || kind == projectKind || kind == updaterKind
}

// Read returns a unit for each Application that the object is or generates.
func (Reader) Read(object unit.Object, world unit.World) unit.Reading {
	content, _ := resource.Decode(object.JSON) // The renderer encoded it.
	if mark := resource.NotDeployedBy(content); mark != "" {
		return unit.Reading{Notes: []string{"it is not read, since it has " + mark}}
	}
	switch object.GroupKind() {
	case applicationKind:
		return unit.Reading{Units: []unit.Unit{readApplication(object, world)}}
	case setKind:
		return readSet(object, world)
	case projectKind:
		return unit.Reading{Notes: []string{"it is not applied; its limits hold for its Applications, and its roles have no effect"}}
	}
	return unit.Reading{Notes: []string{"it is not applied, and Holdfast updates no images"}}
}
