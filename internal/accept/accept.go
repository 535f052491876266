// Package accept edits a repository's files so that they declare an object as it is live.
// It only makes the edits; its caller renders them to see whether they work.
package accept

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// Files holds new contents by name. Nil removes a file.
type Files map[string][]byte

// Proposal is a change to Git that puts a path's drift there.
type Proposal struct {
	Path string
	// Base is the commit to change, and Tree the hash of its files.
	Base, Tree string
	Files      Files
	Accepted   []status.Drift
	// Refusals name the objects that are left out, each with the reason.
	Refusals []string
}

// Subject is one drifted object.
type Subject struct {
	ID resource.ID
	// Folder is its path, and File where the render found it.
	Folder, File string
	// Declared is nil for an object that Git never had, and Wanted for one that is to be declared no more.
	Declared, Wanted fields.Object
	// HasNamesake says that the path has an object of the same kind and name in another namespace.
	HasNamesake bool
}

// Edits returns ways to declare the wanted object, the best first.
func Edits(repository fs.FS, s Subject) ([]Files, error) {
	if file := kustomizationIn(repository, s.Folder); s.Declared == nil {
		return addition(repository, file, s)
	} else if file != "" {
		return patches(repository, file, s)
	}
	return rewrite(repository, s.File, func(documents *documents) error { return documents.declare(s) })
}

// IsKustomization reports whether the folder can take patches.
func IsKustomization(repository fs.FS, folder string) bool {
	return kustomizationIn(repository, folder) != ""
}

func kustomizationIn(repository fs.FS, folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, err := fs.Stat(repository, path.Join(folder, name)); err == nil {
			return path.Join(folder, name)
		}
	}
	return ""
}

// rewrite returns the file edited with its layout kept and then, in case that is wrong, laid out anew.
func rewrite(repository fs.FS, file string, edit func(*documents) error) ([]Files, error) {
	if info, err := fs.Lstat(repository, file); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a link, whose target others may use; change it yourself", file)
	}
	raw, err := fs.ReadFile(repository, file)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(raw, []byte(sops.CipherMark)) {
		return nil, fmt.Errorf("%s is encrypted; change it with sops", file)
	}
	if bytes.IndexByte(raw, 0) >= 0 {
		return nil, fmt.Errorf("%s is not UTF-8; save it as such first", file)
	}
	text, err := textfile.Decode(file, raw)
	if err != nil {
		return nil, err
	}
	documents, err := parse(file, string(text))
	if err == nil {
		err = edit(documents)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(documents.roots) == 0 {
		return []Files{{file: nil}}, nil
	}
	var ways []Files
	for _, version := range documents.versions() {
		content := []byte(version)
		if bytes.Contains(raw, []byte("\r\n")) {
			content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
		}
		if mark := []byte("\uFEFF"); bytes.HasPrefix(raw, mark) {
			content = append(mark, content...)
		}
		ways = append(ways, Files{file: content})
	}
	return ways, nil
}
