package gitcache

import (
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	// maxParsedBytes caps a commit or a folder listing, which are read whole.
	maxParsedBytes = 32 << 20
	maxFolderDepth = 2048
)

// Objects is a fixed set of segments, oldest first. It is never changed in
// place, so reading needs no lock.
type Objects []*segment

func (o Objects) with(s *segment) Objects { return append(slices.Clip(o), s) }

// find returns a nil segment if the object is in none.
func (o Objects) find(hash plumbing.Hash) (*segment, record) {
	for _, s := range slices.Backward(o) {
		if rec, ok := s.records[hash]; ok {
			return s, rec
		}
	}
	return nil, record{}
}

func (o Objects) locate(kind plumbing.ObjectType, hash plumbing.Hash) (*segment, record, error) {
	s, rec := o.find(hash)
	switch {
	case s == nil:
		return nil, rec, fmt.Errorf("%w: %s %s", errMissing, kind, hash)
	case rec.kind != kind:
		return nil, rec, fmt.Errorf("%s is a %s, not a %s", hash, rec.kind, kind)
	}
	return s, rec, nil
}

// Size returns that of an object's content.
func (o Objects) Size(hash plumbing.Hash) (size int64, found bool) {
	s, rec := o.find(hash)
	return rec.size, s != nil
}

// Blob returns a file's content.
func (o Objects) Blob(hash plumbing.Hash) ([]byte, error) {
	s, rec, err := o.locate(plumbing.BlobObject, hash)
	if err != nil {
		return nil, err
	}
	return s.read(hash, rec)
}

// Commit decodes one. Its trees need not be there.
func (o Objects) Commit(hash plumbing.Hash) (*object.Commit, error) {
	commit := &object.Commit{}
	return commit, o.decode(hash, commit)
}

// Tree decodes a folder's listing.
func (o Objects) Tree(hash plumbing.Hash) (*object.Tree, error) {
	tree := &object.Tree{}
	return tree, o.decode(hash, tree)
}

func (o Objects) decode(hash plumbing.Hash, into object.Object) error {
	s, rec, err := o.locate(into.Type(), hash)
	if err != nil {
		return err
	}
	if rec.size > maxParsedBytes {
		return fmt.Errorf("%s %s is larger than %s", rec.kind, hash, FormatBytes(maxParsedBytes))
	}
	data, err := s.read(hash, rec)
	if err != nil {
		return err
	}
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(rec.kind)
	_, _ = encoded.Write(data) // never fails
	if err := into.Decode(encoded); err != nil {
		return fmt.Errorf("%s %s is malformed: %w", rec.kind, hash, err)
	}
	return nil
}

// treeSizes remembers the trees of which every object was found, with the size
// of a checkout of each. Checking a commit thus costs only what it changed.
type treeSizes map[plumbing.Hash]int64

// measure fails if anything below the tree is missing, or if a checkout of it
// would exceed limit. A few objects that list each other many times over can.
func (known treeSizes) measure(o Objects, hash plumbing.Hash, limit int64, depth int) (int64, error) {
	if size, ok := known[hash]; ok {
		return size, nil
	}
	if depth > maxFolderDepth {
		return 0, fmt.Errorf("folders are nested more than %d deep", maxFolderDepth)
	}
	tree, err := o.Tree(hash)
	if err != nil {
		return 0, err
	}
	var total int64
	for _, e := range tree.Entries {
		var size int64
		switch e.Mode {
		case filemode.Submodule:
		case filemode.Dir:
			size, err = known.measure(o, e.Hash, limit, depth+1)
		default:
			var rec record
			_, rec, err = o.locate(plumbing.BlobObject, e.Hash)
			size = rec.size
		}
		if err != nil {
			return 0, err
		}
		if size > limit-total-objectOverhead {
			return 0, TooLarge(limit)
		}
		total += size + objectOverhead
	}
	known[hash] = total
	return total, nil
}
