package lookup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// IsClonedAt reports whether the folder is in a work tree that has the repository as a remote, by any protocol.
func IsClonedAt(folder, repository string) bool {
	wanted := forge.ParseRemote(repository)
	return wanted.Host != "" && slices.ContainsFunc(remotesAt(folder), func(address string) bool {
		remote := forge.ParseRemote(address)
		return remote.Host == wanted.Host && remote.Path == wanted.Path
	})
}

// remotesAt returns none where Git's settings cannot be read.
func remotesAt(folder string) (addresses []string) {
	gitDir := gitDirAt(folder)
	if gitDir == "" {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(gitDir, "config"))
	settings := gitconfig.New()
	if gitconfig.NewDecoder(strings.NewReader(string(text))).Decode(settings) != nil {
		return nil
	}
	for _, remote := range settings.Section("remote").Subsections {
		addresses = append(addresses, remote.OptionAll("url")...)
	}
	return addresses
}

// gitDirAt returns the folder with the settings of the work tree that the folder is in, or "" outside of one.
func gitDirAt(folder string) string {
	at, err := filepath.Abs(folder)
	for ; err == nil; at = filepath.Dir(at) {
		dotGit := filepath.Join(at, ".git")
		if _, err := os.Stat(dotGit); err == nil {
			// A submodule has a file in place of the folder. So has a linked work tree, which also shares its settings.
			own := pointedTo(dotGit, "gitdir: ", dotGit)
			return pointedTo(filepath.Join(own, "commondir"), "", own)
		} else if at == filepath.Dir(at) {
			break
		}
	}
	return ""
}

// pointedTo returns the folder that a file names after the prefix, or the other one if there is no such file.
func pointedTo(file, prefix, otherwise string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return otherwise
	}
	folder := strings.TrimPrefix(strings.TrimSpace(string(text)), prefix)
	if filepath.IsAbs(folder) {
		return folder
	}
	return filepath.Join(filepath.Dir(file), folder)
}
