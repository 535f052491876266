package managed

import (
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"

	"github.com/benbjohnson/immutable"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// objectSet holds a path's objects, and keeps sums of them current. The status and the passes ask for those after
// every change, and to go through all objects each time would make a small change cost as much as the cluster is large.
type objectSet struct {
	byID *immutable.Map[resource.ID, *Object]
	// notable counts the objects that Path.Notable yields.
	notable int
	// content is the sum of the checksums of their records' digests.
	content uint32
	// guardable counts, by kind, the objects that a drift policy would look after. It is replaced whole.
	guardable map[schema.GroupVersionKind]int
	// areListed says that the path's Listed is known to name them, and no others.
	areListed bool
}

func newObjectSet() objectSet {
	return objectSet{byID: immutable.NewMap[resource.ID, *Object](idHasher{}), guardable: map[schema.GroupVersionKind]int{}}
}

// replace puts one object in the place of another. The zero value stands for none.
func (s *objectSet) replace(before, after Object) {
	if after.Exists() {
		s.byID = s.byID.Set(after.ID, new(after))
	} else {
		s.byID = s.byID.Delete(before.ID)
	}
	s.areListed = s.areListed && before.Exists() && after.Exists()
	if before.isNotable() {
		s.notable--
	}
	if after.isNotable() {
		s.notable++
	}
	s.content += after.checksum() - before.checksum()
	if was, is := before.guardableKind(), after.guardableKind(); was != is {
		s.guardable = maps.Clone(s.guardable)
		s.guardable[was]--
		s.guardable[is]++
		maps.DeleteFunc(s.guardable, func(kind schema.GroupVersionKind, count int) bool { return count == 0 || kind.Empty() })
	}
}

// isNotable is false for an object that is applied and checked, with nothing to tell or to do.
func (obj Object) isNotable() bool {
	isClean := obj.Checked && obj.Unknown == "" && !obj.HasDrift() && obj.HeldRevert == "" && obj.LeftBy == ""
	return obj.Exists() && (!isClean || !obj.isGuardable() || obj.Lost || obj.Doubtful)
}

func (obj Object) isGuardable() bool { return obj.IsApplied() && !obj.Leaving && !obj.Stale }

func (obj Object) guardableKind() (kind schema.GroupVersionKind) {
	if obj.isGuardable() {
		return obj.GVK()
	}
	return kind
}

func (obj Object) checksum() uint32 {
	if !obj.IsApplied() {
		return 0
	}
	return crc32.ChecksumIEEE([]byte(obj.Record.Digest))
}

// Object returns the zero value for one that the path does not own. The path may be nil.
func (p *Path) Object(id resource.ID) Object {
	if p != nil {
		if obj, found := p.objects.byID.Get(id); found {
			return *obj
		}
	}
	return Object{}
}

// Objects yields those that the path owns, in no order.
func (p *Path) Objects() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for obj := range values(p.objects.byID.Iterator) {
			if !yield(*obj) {
				return
			}
		}
	}
}

// Notable yields all but the objects that are applied and checked, with nothing to tell or to do. It costs nothing where there are none.
func (p *Path) Notable() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		if p.objects.notable == 0 {
			return
		}
		for obj := range p.Objects() {
			if obj.isNotable() && !yield(obj) {
				return
			}
		}
	}
}

// ObjectCount counts the entries of its inventory.
func (p *Path) ObjectCount() int { return p.objects.byID.Len() }

// Select lists the matching objects in order.
func (p *Path) Select(matches func(Object) bool) []Object { return selectFrom(p.Objects(), matches) }

// SelectNotable is Select among the notable ones.
func (p *Path) SelectNotable(matches func(Object) bool) []Object {
	return selectFrom(p.Notable(), matches)
}

func selectFrom(objects iter.Seq[Object], matches func(Object) bool) (selected []Object) {
	for obj := range objects {
		if matches(obj) {
			selected = append(selected, obj)
		}
	}
	slices.SortFunc(selected, func(a, b Object) int { return resource.Compare(a.ID, b.ID) })
	return selected
}

// Count counts the matching objects.
func (p *Path) Count(matches func(Object) bool) (count int) {
	for obj := range p.Objects() {
		if matches(obj) {
			count++
		}
	}
	return count
}

// Leaving lists in order the objects that it owns and no longer declares.
func (p *Path) Leaving() []Object {
	return p.SelectNotable(func(obj Object) bool { return obj.Leaving })
}

// Content is a checksum of what the path has applied.
func (p *Path) Content() string { return fmt.Sprintf("%08x", p.objects.content) }

// guardedKinds lists those of the objects that admission looks after.
func (p *Path) guardedKinds() []schema.GroupVersionKind {
	if !p.hasDriftPolicy() {
		return nil
	}
	return slices.Collect(maps.Keys(p.objects.guardable))
}

// Entries returns what the path's inventory must list, and whether it does.
// An object that moved away stays until its new path has listed it.
func (v *View) Entries(p *Path) (entries map[resource.ID]bool, areListed bool) {
	if p.objects.areListed {
		return p.Listed, true
	}
	entries = make(map[resource.ID]bool, p.ObjectCount())
	for obj := range p.Objects() {
		entries[obj.ID] = true
	}
	for id := range p.Listed {
		if entries[id] {
			continue
		} else if owner, _ := v.Find(id); owner != nil && !owner.Listed[id] {
			entries[id] = true
		}
	}
	return entries, maps.Equal(entries, p.Listed)
}

// NoteListed says what the path's inventory lists now.
func (c *Change) NoteListed(name string, entries map[resource.ID]bool) {
	p := c.Edit(name)
	p.Listed = entries
	p.objects.areListed = len(entries) == p.ObjectCount() && p.Count(func(obj Object) bool { return !entries[obj.ID] }) == 0
}
