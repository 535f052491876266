package kube

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// mirror holds the newest known version of each object of a watch. It is safe for concurrent use.
type mirror struct {
	mu    sync.Mutex
	items map[resource.ID]*Item
	// version is the resource version up to which the server has told us all.
	version string
	// offered lists the items that came from our own requests since the last list began.
	offered map[resource.ID]bool
}

func newMirror() *mirror {
	return &mirror{items: map[resource.ID]*Item{}, offered: map[resource.ID]bool{}}
}

func (m *mirror) get(id resource.ID) *Item {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.items[id]
}

func (m *mirror) list() []*Item {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.items))
}

func (m *mirror) offer(id resource.ID, item *Item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.items[id]
	if isNewer(item.ResourceVersion, m.version) && (known == nil || isNewer(item.ResourceVersion, known.ResourceVersion)) {
		m.items[id], m.offered[id] = item, true
	}
}

// apply takes in an event, and reports whether it is newer than what was offered.
func (m *mirror) apply(id resource.ID, item *Item, change Change) (isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.version = item.ResourceVersion
	known := m.items[id]
	isNew = known == nil || !m.offered[id] || isNewer(item.ResourceVersion, known.ResourceVersion)
	if isNew || known.ResourceVersion == item.ResourceVersion {
		delete(m.offered, id)
	}
	if isNew && change == Removed {
		delete(m.items, id)
	} else if isNew {
		m.items[id] = item
	}
	return isNew
}

// beginList notes that the coming list will have all that was offered so far.
func (m *mirror) beginList() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.offered)
}

// replace takes in a list, to which it first adds the offered items that are newer.
func (m *mirror) replace(items map[resource.ID]*Item, version string) (before map[resource.ID]*Item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before = m.items
	for id := range m.offered {
		if isNewer(before[id].ResourceVersion, version) {
			items[id] = before[id]
		} else {
			delete(m.offered, id)
		}
	}
	m.items, m.version = maps.Clone(items), version
	return before
}

// isNewer takes a version that cannot be compared for the newer one.
func isNewer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return order > 0 || err != nil && version != than
}
