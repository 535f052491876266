package render

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync"
	"unique"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/parts"
)

const (
	// partSize weighs kustomize's time for each build against that for each pair of objects in it.
	partSize = 25
	// maxKeptBytes counts the objects' JSON too, though their results share it. It holds about 90,000 small objects.
	maxKeptBytes = 96 << 20
	// maxKeptOfPath lets a few clusters render a path with their own variables, while those of the past soon go.
	maxKeptOfPath = 6
	// These are about what an object and a file take besides the JSON.
	objectBytes, fileBytes = 700, 500
)

// shelf holds the last render of each large path, so that the next need only do what has changed. Workers do not live that long.
//
// A worker takes a memo only under a digest of all that it was made from, decrypted text included, so no result depends on what
// is here. But it sees the names in those that it is given, so each slot is for renders with the same rights.
type shelf struct {
	mu sync.Mutex
	// kept ends with the one used last.
	kept []*kept
	// lender, unless nil, is looked at when this one has nothing. It is never written to.
	lender *shelf
}

type slot struct {
	path      string
	rights    parts.Key
	noDecrypt bool
}

// kept never changes once it is on the shelf.
type kept struct {
	slot
	objects []build.Object
	memos   []parts.Memo
	record  *record
	bytes   int
}

func slotOf(request Request) slot {
	rights := fmt.Appendf(nil, "%q %q", request.Confinement.Account, request.Confinement.Namespaces)
	if r := request.Recipe; r != nil {
		rights = fmt.Appendf(rights, "%q %q", r.Keys, slices.Sorted(slices.Values(r.Sensitive)))
		for _, part := range r.Parts {
			if part.PostBuild != nil {
				rights = fmt.Appendf(rights, "%q", part.PostBuild.Variables)
			}
		}
	}
	return slot{request.Path, parts.Sum(rights), request.Surroundings.NoDecrypt}
}

func (s *shelf) find(wanted slot) *kept {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.kept, func(k *kept) bool { return k.slot == wanted }); i >= 0 {
		return s.kept[i]
	}
	return nil
}

// take returns what a render may start from, which may be empty. A first preview borrows what a sync got without decrypting.
func (s *shelf) take(wanted slot) *kept {
	if own := s.find(wanted); own != nil {
		return own
	}
	if other := cmp.Or(s.lender, s).find(slot{wanted.path, wanted.rights, false}); other != nil {
		public := slices.DeleteFunc(slices.Clone(other.memos), func(memo parts.Memo) bool { return memo.Private })
		objects := make([]build.Object, len(other.objects))
		for _, memo := range public {
			copy(objects[memo.First:], other.objects[memo.First:][:memo.Count])
		}
		return &kept{objects: objects, memos: public, record: other.record}
	}
	return &kept{}
}

// put replaces what a slot holds, and drops the oldest of the rest until all fits.
func (s *shelf) put(next *kept) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = slices.DeleteFunc(s.kept, func(k *kept) bool { return k.slot == next.slot })
	if len(next.memos) == 0 || next.bytes > maxKeptBytes {
		return
	}
	s.kept = append(s.kept, next)
	total, ofPath := 0, 0
	for i := len(s.kept) - 1; i >= 0; i-- {
		k := s.kept[i]
		if k.path == next.path {
			ofPath++
		}
		if total+k.bytes > maxKeptBytes || k.path == next.path && ofPath > maxKeptOfPath {
			s.kept = slices.Delete(s.kept, i, i+1)
		} else {
			total += k.bytes
		}
	}
}

// offer returns what a worker is told.
func (k *kept) offer() build.Earlier {
	objects := slices.Clone(k.objects)
	for i := range objects {
		objects[i].JSON, objects[i].File = nil, ""
	}
	return build.Earlier{Memos: k.memos, Objects: objects}
}

// abridge takes out of an outcome what the parent still has.
func abridge(outcome *build.Output) *build.Output {
	for i, o := range outcome.Objects {
		if o.Earlier > 0 {
			outcome.Objects[i] = build.Object{File: o.File, Line: o.Line, Earlier: o.Earlier}
		}
	}
	return outcome
}

// complete fills in an abridged outcome, and returns what is to be kept of it.
func (k *kept) complete(outcome *build.Output) (*kept, error) {
	next := &kept{objects: outcome.Objects, memos: outcome.Memos}
	unclaimed := slices.Clone(k.objects)
	for i, o := range next.objects {
		if o.Earlier < 0 || o.Earlier > len(k.objects) {
			return nil, errGarbled
		} else if o.Earlier > 0 {
			next.objects[i], unclaimed[o.Earlier-1].JSON = k.objects[o.Earlier-1], nil
			next.objects[i].File, next.objects[i].Line = o.File, o.Line
		} else {
			shareNames(&next.objects[i])
		}
	}
	shareUnchanged(next.objects, unclaimed)
	earlier := make(map[parts.Key]*parts.Memo, len(k.memos))
	for i := range k.memos {
		earlier[k.memos[i].Key] = &k.memos[i]
	}
	for i, memo := range next.memos {
		if memo.Same && earlier[memo.Key] == nil || memo.First < 0 || memo.Count < 0 || memo.Count > len(next.objects)-memo.First {
			return nil, errGarbled
		} else if memo.Same {
			next.memos[i] = *earlier[memo.Key]
		}
	}
	next.bytes = len(next.memos) * fileBytes
	for _, o := range next.objects {
		next.bytes += objectBytes + len(o.JSON)
	}
	return next, nil
}

// shareNames has objects share the texts that many have alike. Every lookup by ID reads them, and so finds them in the CPU's cache.
func shareNames(o *build.Object) {
	for _, text := range []*string{&o.APIVersion, &o.Kind, &o.Namespace} {
		*text = unique.Make(*text).Value()
	}
}

// shareUnchanged gives an object that was built again the bytes that it had, if they are the same.
func shareUnchanged(objects, earlier []build.Object) {
	type id struct{ kind, namespace, name string }
	before := map[id][]byte{}
	for _, o := range earlier {
		if o.JSON != nil {
			before[id{o.Kind, o.Namespace, o.Name}] = o.JSON
		}
	}
	for i, o := range objects {
		if same := before[id{o.Kind, o.Namespace, o.Name}]; same != nil && bytes.Equal(same, o.JSON) {
			objects[i].JSON = same
		}
	}
}
