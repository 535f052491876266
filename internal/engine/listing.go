package engine

import (
	"slices"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// ObjectHealth is one object of a path, as its watch shows it. It holds no sensitive value.
type ObjectHealth struct {
	resource.ID
	File string
	// Health is empty for an object that is not watched.
	Health  kstatus.Status
	Message string
}

// watchedObject is an object with its watch, or with nil.
type watchedObject struct {
	id    resource.ID
	file  string
	watch *kube.Watch
}

// Objects lists what a path owns or, if it is only observed, compares, in order. It makes no request.
func (e *Engine) Objects(name string) []ObjectHealth {
	var watched []watchedObject
	e.mu.Lock()
	if p := e.paths[name]; p != nil && p.observing {
		watched = p.comparedObjects()
	} else if p != nil {
		watched = p.ownedObjects()
	}
	e.mu.Unlock()
	objects := make([]ObjectHealth, len(watched))
	for i, obj := range watched {
		objects[i] = ObjectHealth{ID: obj.id, File: obj.file}
		health, message := obj.health()
		objects[i].Health, objects[i].Message = health, e.secrets.MaskQuotes(message)
	}
	slices.SortFunc(objects, func(a, b ObjectHealth) int { return resource.Compare(a.ID, b.ID) })
	return objects
}

// ownedObjects needs mu.
func (p *path) ownedObjects() (objects []watchedObject) {
	for id, obj := range p.objects {
		found := watchedObject{id: id, watch: obj.watch}
		if obj.record != nil {
			found.file = obj.record.File
		}
		objects = append(objects, found)
	}
	return objects
}

// comparedObjects needs mu.
func (p *path) comparedObjects() (objects []watchedObject) {
	// What was last compared outlasts a Helm release that is uninstalled.
	if p.observation.compared == nil || p.observation.objects == 0 {
		return nil
	}
	for id, m := range p.observation.compared.objects {
		found := watchedObject{id: id, file: m.File}
		for w := range p.observation.watches {
			if w.Scope.Kind.GroupKind() == id.GroupKind() && w.Scope == scopeFor(w.Scope.Kind, id) {
				found.watch = w
			}
		}
		objects = append(objects, found)
	}
	return objects
}

// health decodes the object, and so is called without mu.
func (obj watchedObject) health() (kstatus.Status, string) {
	if obj.watch == nil {
		return "", ""
	}
	if !obj.watch.IsCurrent() {
		return kstatus.UnknownStatus, "its watch is interrupted"
	}
	item := obj.watch.Get(obj.id)
	if item == nil {
		return kstatus.NotFoundStatus, ""
	}
	live, _ := resource.Decode(item.JSON) // The watch decoded it before.
	h := healthOf(live)
	return h.status, h.message
}
