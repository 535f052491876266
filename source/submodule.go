package source

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/format/index"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

const modulesFile = ".gitmodules"

// Submodule is a commit of another repository.
type Submodule struct {
	// URL is as .gitmodules has it, or for a relative one, as Git completes it.
	URL      string
	Revision string
}

// Submodule tells what is recorded for the submodule at name: by the commit or, in a work tree, by Git's index.
func (s *Snapshot) Submodule(name string) (Submodule, error) {
	e, err := s.resolve(name, true)
	switch {
	case err != nil:
		return Submodule{}, err
	case e.mode != modeSubmodule:
		return Submodule{}, fs.ErrInvalid
	case e.hash.IsZero():
		return Submodule{}, errors.New("the index of Git records no commit for it; run git add on it")
	}
	urls, err := s.submoduleURLs()
	if err != nil {
		return Submodule{}, err
	}
	address := urls[e.path]
	if address == "" {
		return Submodule{}, errors.New(modulesFile + " gives no URL for it; add it with git submodule add, or remove it with git rm")
	}
	if strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../") {
		address, err = completeURL(s.upstream(), address)
	}
	return Submodule{URL: address, Revision: e.hash.String()}, err
}

// submoduleURLs returns what .gitmodules says, by path.
func (s *Snapshot) submoduleURLs() (map[string]string, error) {
	data, err := s.ReadFile(modulesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if data, err = textfile.Decode(modulesFile, data); err != nil {
		return nil, err
	}
	modules := config.NewModules()
	// The parser's own error may quote a URL with its password.
	if modules.Unmarshal(data) != nil {
		return nil, errors.New(modulesFile + " does not parse; resolve any conflict, and lay it out as git submodule add does")
	}
	urls := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(modules.Submodules)) {
		urls[path.Clean(modules.Submodules[name].Path)] = modules.Submodules[name].URL
	}
	return urls, nil
}

// completeURL takes the repository's own URL for a folder, as Git does. Its credentials are not passed on.
func completeURL(base, relative string) (string, error) {
	endpoint, err := transport.NewEndpoint(base)
	if base == "" || err != nil {
		return "", errors.New("its URL is relative, and the repository has no remote to go by; add one with git remote add origin")
	}
	if endpoint.Password = ""; endpoint.Protocol != "ssh" {
		endpoint.User = ""
	}
	endpoint.Path = path.Join("/", endpoint.Path, relative)
	return endpoint.String(), nil
}

// upstreamOf returns the URL of the remote that a local repository's branch follows, or else that of origin. It may be empty.
func upstreamOf(top string) string {
	own, _ := gitFolders(top)
	settings := gitSettingsOf(top)
	head, _ := os.ReadFile(filepath.Join(own, "HEAD")) // Without it, there is no branch.
	branch := strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: "+branchPrefix)
	urlOf := func(remote string) string { return settings.Section("remote").Subsection(remote).Option("url") }
	return cmp.Or(urlOf(settings.Section("branch").Subsection(branch).Option("remote")), urlOf("origin"))
}

// gitSettingsOf is empty where a local repository's configuration cannot be read.
func gitSettingsOf(top string) *gitconfig.Config {
	_, shared := gitFolders(top)
	settings := gitconfig.New()
	text, err := os.ReadFile(filepath.Join(shared, "config"))
	if err != nil || gitconfig.NewDecoder(bytes.NewReader(text)).Decode(settings) != nil {
		return gitconfig.New()
	}
	return settings
}

// URLs returns where the repository is known to be: at the URL that it was fetched from or, for a local one, at those of its remotes.
func (s *Snapshot) URLs() (urls []string) {
	if s.local == "" {
		return []string{s.upstream()}
	}
	for _, remote := range gitSettingsOf(s.local).Section("remote").Subsections {
		urls = slices.Concat(urls, remote.OptionAll("url"), remote.OptionAll("pushurl"))
	}
	return urls
}

// recordedCommits returns the commit of each submodule in a work tree's index, by path.
func recordedCommits(top string) map[string]plumbing.Hash {
	own, _ := gitFolders(top)
	data, err := os.ReadFile(filepath.Join(own, "index"))
	if err != nil {
		return nil
	}
	var staged index.Index
	// The entries come before the extensions, such as that of a sparse checkout.
	if err := index.NewDecoder(bytes.NewReader(data)).Decode(&staged); err != nil && !errors.Is(err, index.ErrUnknownExtension) {
		return nil
	}
	commits := map[string]plumbing.Hash{}
	for _, e := range staged.Entries {
		if e.Mode == filemode.Submodule && e.Stage == 0 { // The other stages are the sides of a conflict.
			commits[e.Name] = e.Hash
		}
	}
	return commits
}
