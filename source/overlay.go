package source

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// With returns the snapshot with files written or, where the content is nil,
// removed. Its Revision stays the same. Links in a name are not followed.
func (s *Snapshot) With(changed map[string][]byte) (*Snapshot, error) {
	o := newOverlay(s.files)
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		var written *placed
		if content := changed[name]; content != nil {
			written = fileWith(name, content)
		}
		if err := o.put(name, written); err != nil {
			return nil, err
		}
	}
	return &Snapshot{revision: s.revision, files: o, fileBytes: s.fileBytes, upstream: s.upstream, local: s.local}, nil
}

// WithFrom returns the snapshot with each named file or link as the other has it, mode included, or
// without it if the other has none of that name. Its Revision stays the same. Links in a name are not followed.
func (s *Snapshot) WithFrom(other *Snapshot, names []string) (*Snapshot, error) {
	o, taken := newOverlay(s.files), map[string]*placed{}
	// Removals come first, since a file may take the place of a folder, or the other way round.
	for _, name := range names {
		e, err := other.resolve(name, false)
		if err == nil && e.path == name && !e.IsDir() {
			taken[name] = &placed{e, func() ([]byte, error) { return other.files.read(e) }}
		} else if err := o.put(name, nil); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(taken)) {
		if err := o.put(name, taken[name]); err != nil {
			return nil, err
		}
	}
	return &Snapshot{revision: s.revision, files: o, fileBytes: s.fileBytes, upstream: s.upstream, local: s.local}, nil
}

// placed is an entry that an overlay has from elsewhere.
type placed struct {
	entry
	read func() ([]byte, error)
}

func fileWith(name string, content []byte) *placed {
	hash := plumbing.ComputeHash(plumbing.BlobObject, content)
	e := entry{name: path.Base(name), path: name, mode: modeFile, size: int64(len(content)), hash: hash}
	return &placed{e, func() ([]byte, error) { return slices.Clone(content), nil }}
}

// overlay is other files with some replaced. It does not change once it is in a Snapshot.
type overlay struct {
	base files
	// folders holds, by path, the entries of each folder that differs. Those have no hash.
	folders map[string]map[string]entry
	placed  map[string]*placed
}

func newOverlay(base files) *overlay {
	return &overlay{base: base, folders: map[string]map[string]entry{}, placed: map[string]*placed{}}
}

// put places a file, or removes one for nil. As in Git, a folder goes with its last entry.
func (o *overlay) put(name string, file *placed) error {
	if !fs.ValidPath(name) || name == "." {
		return pathError("write", name, fs.ErrInvalid)
	}
	if err := o.open(o.root()); err != nil {
		return err
	}
	elements := strings.Split(name, "/")
	for i, element := range elements[:len(elements)-1] {
		parent, folder := path.Join(".", path.Join(elements[:i]...)), path.Join(elements[:i+1]...)
		e, exists := o.folders[parent][element]
		switch {
		case !exists:
			o.folders[folder] = map[string]entry{}
		case !e.IsDir():
			return fmt.Errorf("%s is a link or a file, so %s cannot be written", folder, name)
		default:
			if err := o.open(e); err != nil {
				return err
			}
		}
		o.folders[parent][element] = entry{name: element, path: folder, mode: modeFolder}
	}
	if o.placed[name] = file; file != nil {
		o.folders[path.Dir(name)][path.Base(name)] = file.entry
		return nil
	}
	for ; name != "."; name = path.Dir(name) {
		if delete(o.folders[path.Dir(name)], path.Base(name)); len(o.folders[path.Dir(name)]) > 0 {
			break
		}
	}
	return nil
}

func (o *overlay) open(folder entry) error {
	if o.folders[folder.path] != nil {
		return nil
	}
	listed, err := o.base.list(folder)
	o.folders[folder.path] = make(map[string]entry, len(listed))
	for _, e := range listed {
		o.folders[folder.path][e.name] = e
	}
	return err
}

func (o *overlay) root() entry {
	root := o.base.root()
	if o.folders["."] != nil {
		root.hash = plumbing.ZeroHash
	}
	return root
}

func (o *overlay) child(folder entry, name string) (entry, error) {
	entries, differs := o.folders[folder.path]
	if !differs {
		return o.base.child(folder, name)
	}
	if e, found := entries[name]; found {
		return e, nil
	}
	return entry{}, fs.ErrNotExist
}

func (o *overlay) list(folder entry) ([]entry, error) {
	entries, differs := o.folders[folder.path]
	if !differs {
		return o.base.list(folder)
	}
	return slices.SortedFunc(maps.Values(entries), func(a, b entry) int { return strings.Compare(a.name, b.name) }), nil
}

func (o *overlay) read(e entry) ([]byte, error) {
	if file := o.placed[e.path]; file != nil {
		return file.read()
	}
	return o.base.read(e)
}
