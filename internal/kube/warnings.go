package kube

import (
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// maxWarned bounds what is remembered, since commits and previews keep bringing new names.
const maxWarned = 10_000

// warnedObjects holds the objects for which a warning of the server's has been logged.
type warnedObjects struct {
	mu  sync.Mutex
	ids map[resource.ID]bool
}

// add reports whether the object is new. A full set starts afresh, which at worst repeats a line in the log.
func (w *warnedObjects) add(id resource.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ids[id] {
		return false
	}
	if w.ids == nil || len(w.ids) == maxWarned {
		w.ids = map[resource.ID]bool{}
	}
	w.ids[id] = true
	return true
}
