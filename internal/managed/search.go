package managed

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Found is an object with the path that lists it.
type Found struct {
	ObjectHealth
	Path string
	// Rank is less for an object whose name is closer to what was searched for.
	Rank int
}

// Index finds objects by their names and images. It saves decoding an object again that has not changed. The zero value is ready.
type Index struct {
	mu     sync.Mutex
	images map[resource.ID]indexed
}

// indexed holds an object's images in lower case, and what they were read from.
type indexed struct {
	record *plan.Record
	item   *kube.Item
	images string
}

// Search returns the best matches, up to limit, and counts all. Each word of the text must fit an object's ID or be part of an image.
func (x *Index) Search(v *View, text string, limit int) (best []Found, total int) {
	type match struct {
		path   *Path
		record *plan.Record
		watch  *kube.Watch
		rank   int
	}
	words := strings.Fields(strings.ToLower(text))
	if len(words) == 0 {
		return nil, 0
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.images == nil {
		x.images = map[resource.ID]indexed{}
	}
	var matches []match
	listed := 0
	for p := range v.Paths() {
		for record, watch := range v.listable(p) {
			listed++
			misses := func(word string) bool {
				return !record.ID.HasPart(word) && !strings.Contains(x.imagesOf(v, p, record, watch), word)
			}
			if !slices.ContainsFunc(words, misses) {
				matches = append(matches, match{p, record, watch, rank(record.ID.Name, words)})
			}
		}
	}
	if len(x.images) > 2*listed {
		x.images = nil // Most are of objects that are gone.
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(a.rank-b.rank, cmp.Compare(a.path.Name, b.path.Name), resource.Compare(a.record.ID, b.record.ID))
	})
	for _, m := range matches[:min(len(matches), limit)] {
		best = append(best, Found{ObjectHealth: v.listed(m.path, m.record, m.watch), Path: m.path.Name, Rank: m.rank})
	}
	return best, len(matches)
}

// rank tells apart a name that is a word, starts with one, holds one, and has nothing to do with any.
func rank(name string, words []string) int {
	name = strings.ToLower(name)
	for i, fits := range []func(name, word string) bool{strings.EqualFold, strings.HasPrefix, strings.Contains} {
		if slices.ContainsFunc(words, func(word string) bool { return fits(name, word[strings.LastIndex(word, "/")+1:]) }) {
			return i
		}
	}
	return 3
}

func (x *Index) imagesOf(v *View, p *Path, record *plan.Record, watch *kube.Watch) string {
	entry := indexed{record: record}
	if watch != nil {
		if entry.item = watch.Get(record.ID); entry.item == nil {
			return ""
		}
	}
	// An observed path makes up its records for each listing.
	if known := x.images[record.ID]; known.record != nil && known.item == entry.item && (known.record == record || p.Observed) {
		return known.images
	}
	content := []byte(record.Baseline)
	if entry.item != nil {
		content = entry.item.JSON()
	}
	if bytes.Contains(content, []byte(`"image"`)) {
		entry.images = strings.ToLower(strings.Join(v.listed(p, record, watch).Images, " "))
	}
	x.images[record.ID] = entry
	return entry.images
}

// Lookup returns what a listing would of one object, and its live state if a watch has that. The path is nil if none lists it.
func (v *View) Lookup(id resource.ID) (*Path, ObjectHealth, *kube.Item) {
	owner, _ := v.Find(id)
	for p := range v.Paths() {
		if p != owner && !p.Observed && !p.Declares(id) {
			continue
		}
		for record, watch := range v.listable(p) {
			if record.ID == id && watch != nil {
				return p, v.listed(p, record, watch), watch.Get(id)
			} else if record.ID == id {
				return p, v.listed(p, record, nil), nil
			}
		}
	}
	return nil, ObjectHealth{ID: id}, nil
}
