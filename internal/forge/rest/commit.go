package rest

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// File is a part of a commit, for an API that takes contents and not hashes.
type File struct {
	Name    string
	Content []byte
	Removed bool
	// Mode is nil where the file keeps the one that it has.
	Mode *fs.FileMode
}

// Files lists what a commit changes, with read for the content of a blob. It refuses a link, which such an API would make a file.
func Files(host forge.Host, commit forge.Commit, read func(hash string) ([]byte, error)) (files []File, err error) {
	for _, name := range slices.Sorted(maps.Keys(commit.Files)) {
		if _, placed := commit.Blobs[name]; !placed {
			files = append(files, File{Name: name, Content: commit.Files[name], Removed: commit.Files[name] == nil})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(commit.Blobs)) {
		blob := commit.Blobs[name]
		if blob.Mode&fs.ModeSymlink != 0 {
			message := fmt.Sprintf("%s is a symbolic link, which %s's API cannot commit; make this change with git", name, host.Name)
			return nil, &forge.Error{Reason: forge.Invalid, Message: message}
		}
		content, err := read(blob.Hash)
		if err != nil {
			return nil, Translate(err)
		}
		files = append(files, File{Name: name, Content: content, Mode: &blob.Mode})
	}
	return files, nil
}
