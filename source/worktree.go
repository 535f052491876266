package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// WorkTree returns the files in dir as a commit of them would show them: without
// .git, and with submodules unreadable whether or not they are checked out.
// Files are read when asked for, and no file outside dir can be.
func WorkTree(dir string, limits Limits) (*Snapshot, error) {
	limits, err := limits.withDefaults()
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("open the work tree: %w", err)
	}
	tree := &workTree{
		dir: root, fileBytes: limits.FileBytes, commits: sync.OnceValue(func() map[string]plumbing.Hash { return recordedCommits(dir) }),
	}
	snapshot := &Snapshot{files: tree, fileBytes: limits.FileBytes, upstream: func() string { return upstreamOf(dir) }, local: dir}
	if tree.urls, err = snapshot.submoduleURLs(); err != nil {
		_ = root.Close()
		return nil, fmt.Errorf("work tree %s: %w", dir, err)
	}
	return snapshot, nil
}

type workTree struct {
	dir       *os.Root
	fileBytes int64
	// urls and commits are those of the submodules, by path.
	urls    map[string]string
	commits func() map[string]plumbing.Hash
}

func (w *workTree) root() entry { return entry{name: ".", path: ".", mode: modeFolder} }

func (w *workTree) child(folder entry, name string) (entry, error) {
	if isDotGit(name) {
		return entry{}, fs.ErrNotExist
	}
	e := entry{name: name, path: path.Join(folder.path, name)}
	info, err := w.dir.Lstat(e.path)
	if errors.Is(err, fs.ErrNotExist) {
		return entry{}, fs.ErrNotExist
	}
	if err != nil {
		return entry{}, withoutPath(err)
	}
	switch mode := info.Mode(); {
	case mode.IsDir() && w.isSubmodule(e.path):
		e.mode, e.hash = modeSubmodule, w.commits()[e.path]
	case mode.IsDir():
		e.mode = modeFolder
	case mode.Type() == fs.ModeSymlink:
		e.mode, e.size = modeLink, info.Size()
	case !mode.IsRegular():
		// Git records no pipes, sockets or devices, and reading one could block.
		return entry{}, fs.ErrNotExist
	case mode&0o100 != 0:
		e.mode, e.size = modeExecutable, info.Size()
	default:
		e.mode, e.size = modeFile, info.Size()
	}
	return e, nil
}

// isSubmodule recognises a submodule by the index, a checked-out one by its .git, and any other by
// the empty folder that Git leaves in its place.
func (w *workTree) isSubmodule(folder string) bool {
	if _, err := w.dir.Lstat(path.Join(folder, ".git")); err == nil || !w.commits()[folder].IsZero() {
		return true
	}
	if _, named := w.urls[folder]; !named {
		return false
	}
	entries, _ := fs.ReadDir(w.dir.FS(), folder)
	return len(entries) == 0
}

func (w *workTree) list(folder entry) ([]entry, error) {
	found, err := fs.ReadDir(w.dir.FS(), folder.path)
	if err != nil {
		return nil, withoutPath(err)
	}
	entries := make([]entry, 0, len(found))
	for _, f := range found {
		e, err := w.child(folder, f.Name())
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (w *workTree) read(e entry) ([]byte, error) {
	if e.Type() == fs.ModeSymlink {
		target, err := w.dir.Readlink(e.path)
		return []byte(target), withoutPath(err)
	}
	file, err := w.dir.Open(e.path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	// The file may have grown since its size was checked.
	data, err := io.ReadAll(io.LimitReader(file, w.fileBytes))
	if err != nil {
		return nil, withoutPath(err)
	}
	if n, _ := file.Read(make([]byte, 1)); n > 0 {
		return nil, fileTooLarge(w.fileBytes)
	}
	return data, nil
}

// isDotGit ignores case, as the file systems of macOS and Windows do.
func isDotGit(name string) bool { return strings.EqualFold(name, ".git") }

// withoutPath drops the operating system's path from err. Snapshot adds the
// name that its caller used.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
