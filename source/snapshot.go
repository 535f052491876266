package source

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

const (
	// maxLinks and maxLinkBytes are Linux's limits, so that a link which works
	// in a checkout works here.
	maxLinks     = 40
	maxLinkBytes = 4096
)

// ErrSubmodule is returned for reading a submodule or anything below one.
// Showing it as an empty folder would look like deleted manifests.
var ErrSubmodule = errors.New("only rendering looks into a submodule: commit these files to this repository instead")

var (
	errIsFolder  = errors.New("is a folder, not a file")
	errNotFolder = errors.New("is a file, not a folder")
	errLinkLoop  = errors.New("too many symbolic links: they form a loop")
)

// Snapshot is the files of one commit, or of a work tree. It is safe for
// concurrent use. The snapshot of a commit never changes, and stays readable
// for as long as it is held, whatever its [Remote] does in the meantime.
//
// Symbolic links are followed only while they stay inside the repository.
// A submodule is listed with [fs.ModeIrregular] and cannot be read, but
// [Snapshot.Submodule] tells where its files are.
type Snapshot struct {
	revision  string
	files     files
	fileBytes int64
	// upstream returns the URL that the relative ones of submodules start from.
	upstream func() string
	// local is the folder of a repository on this machine, or "".
	local string
}

var (
	_ fs.ReadDirFS  = (*Snapshot)(nil)
	_ fs.ReadFileFS = (*Snapshot)(nil)
	_ fs.StatFS     = (*Snapshot)(nil)
	_ fs.ReadLinkFS = (*Snapshot)(nil)
)

// files is a commit or a work tree. It follows no links: Snapshot does, so
// that both have the same rules.
type files interface {
	root() entry
	// child returns fs.ErrNotExist if the folder has no such entry.
	child(folder entry, name string) (entry, error)
	// list returns the folder's entries, sorted by name.
	list(folder entry) ([]entry, error)
	// read returns a file's content or a link's target.
	read(e entry) ([]byte, error)
}

// Revision returns the full hash of the commit, or "" for a work tree.
// It is empty for a nil Snapshot too.
func (s *Snapshot) Revision() string {
	if s == nil {
		return ""
	}
	return s.revision
}

// Hash returns the Git hash of the file, folder or link at name, or "" if there
// is none. Links are followed up to, but not including, the last element.
//
// Equal results mean equal content. Where that cannot be promised, as in a work
// tree or for a name that cannot be resolved, each call returns a new value.
func (s *Snapshot) Hash(name string) string {
	e, err := s.resolve(name, false)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrInvalid):
		return ""
	case err != nil, e.hash.IsZero():
		return "unknown-" + rand.Text()
	}
	return e.hash.String()
}

// Open implements [fs.FS].
func (s *Snapshot) Open(name string) (fs.File, error) {
	e, err := s.resolve(name, true)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	if e.IsDir() {
		entries, err := s.list(e)
		if err != nil {
			return nil, pathError("open", name, err)
		}
		return &openFolder{info: e, unread: entries}, nil
	}
	data, err := s.content(e)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return &openFile{info: e, Reader: bytes.NewReader(data)}, nil
}

// ReadFile implements [fs.ReadFileFS].
func (s *Snapshot) ReadFile(name string) ([]byte, error) {
	e, err := s.resolve(name, true)
	if err != nil {
		return nil, pathError("read", name, err)
	}
	data, err := s.content(e)
	return data, pathError("read", name, err)
}

// ReadDir implements [fs.ReadDirFS].
func (s *Snapshot) ReadDir(name string) ([]fs.DirEntry, error) {
	e, err := s.resolve(name, true)
	if err != nil {
		return nil, pathError("list", name, err)
	}
	entries, err := s.list(e)
	return entries, pathError("list", name, err)
}

// Stat implements [fs.StatFS].
func (s *Snapshot) Stat(name string) (fs.FileInfo, error) {
	e, err := s.resolve(name, true)
	if err != nil {
		return nil, pathError("stat", name, err)
	}
	return e, nil
}

// Lstat implements [fs.ReadLinkFS].
func (s *Snapshot) Lstat(name string) (fs.FileInfo, error) {
	e, err := s.resolve(name, false)
	if err != nil {
		return nil, pathError("lstat", name, err)
	}
	return e, nil
}

// ReadLink implements [fs.ReadLinkFS].
func (s *Snapshot) ReadLink(name string) (string, error) {
	e, err := s.resolve(name, false)
	if err != nil {
		return "", pathError("readlink", name, err)
	}
	if e.Type() != fs.ModeSymlink {
		return "", pathError("readlink", name, fs.ErrInvalid)
	}
	target, err := s.target(e)
	return target, pathError("readlink", name, err)
}

// resolve walks name an element at a time, as a kernel does, so that ".." in a
// link's target is relative to where the link really is.
func (s *Snapshot) resolve(name string, followLast bool) (entry, error) {
	if !fs.ValidPath(name) {
		return entry{}, fs.ErrInvalid
	}
	trail := []entry{s.files.root()}
	rest := strings.Split(name, "/")
	var lastLink string
	for links := 0; len(rest) > 0; {
		here, element := trail[len(trail)-1], rest[0]
		rest = rest[1:]
		switch {
		case here.Type() == fs.ModeIrregular:
			return entry{}, fmt.Errorf("%s is a submodule: %w", here.path, ErrSubmodule)
		case !here.IsDir():
			return entry{}, fs.ErrNotExist
		case element == "" || element == ".":
			continue
		case element == ".." && len(trail) == 1:
			return entry{}, linkLeaves(lastLink)
		case element == "..":
			trail = trail[:len(trail)-1]
			continue
		}
		next, err := s.files.child(here, element)
		if err != nil {
			return entry{}, err
		}
		if next.Type() != fs.ModeSymlink || (len(rest) == 0 && !followLast) {
			trail = append(trail, next)
			continue
		}
		if links++; links > maxLinks {
			return entry{}, errLinkLoop
		}
		lastLink = next.path
		target, err := s.target(next)
		if err != nil {
			return entry{}, err
		}
		if path.IsAbs(target) {
			return entry{}, linkLeaves(lastLink)
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	found := trail[len(trail)-1]
	found.name = path.Base(name)
	return found, nil
}

func (s *Snapshot) target(link entry) (string, error) {
	if link.size == 0 || link.size > maxLinkBytes {
		return "", fmt.Errorf("the symbolic link %s has no valid target", link.path)
	}
	target, err := s.files.read(link)
	return string(target), err
}

func (s *Snapshot) content(e entry) ([]byte, error) {
	switch {
	case e.Type() == fs.ModeIrregular:
		return nil, ErrSubmodule
	case e.IsDir():
		return nil, errIsFolder
	case e.size > s.fileBytes:
		return nil, fileTooLarge(s.fileBytes)
	}
	return s.files.read(e)
}

func (s *Snapshot) list(e entry) ([]fs.DirEntry, error) {
	switch {
	case e.Type() == fs.ModeIrregular:
		return nil, ErrSubmodule
	case !e.IsDir():
		return nil, errNotFolder
	}
	entries, err := s.files.list(e)
	if err != nil {
		return nil, err
	}
	listed := make([]fs.DirEntry, len(entries))
	for i, e := range entries {
		listed[i] = e
	}
	return listed, nil
}

func linkLeaves(link string) error {
	return fmt.Errorf("the symbolic link %s leaves the repository: give it a relative target inside the repository", link)
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
