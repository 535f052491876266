package render

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/source"
)

// mount is a snapshot and where it lies in a tree: at its root, or in the place of a submodule.
type mount struct {
	snapshot *source.Snapshot
	tree     int
	folder   string
}

// isRepository is true for what a later commit can change.
func (m mount) isRepository() bool { return m.tree == 0 && m.folder == "." }

// fetchedSubmodule has either a snapshot or the answer that says why not.
type fetchedSubmodule struct {
	snapshot *source.Snapshot
	refusal  build.Answer
}

// find follows a name into submodules, so that a worker sees the files as a recursive checkout has them.
// It also returns the snapshot that holds them, and the name there.
func (h *host) find(ctx context.Context, place build.Place) (answer build.Answer, in mount, name string) {
	in, name = mount{h.trees[place.Tree], place.Tree, "."}, place.Name
	for {
		found, err := locate(in.snapshot, name)
		if err != nil {
			return h.failed(err), in, ""
		}
		if in.isRepository() {
			h.record.located[name] = found
		}
		reached := build.Place{Tree: place.Tree, Name: path.Join(in.folder, found.name)}
		switch {
		case found.kind == build.Refused && !fs.ValidPath(path.Clean(name)):
			refusal := "a symbolic link leads through the submodule " + in.folder + " and out of it; point it straight at its target"
			return build.Answer{Kind: build.Refused, Refusal: refusal}, in, ""
		case found.kind == build.Refused && in.folder != ".":
			return build.Answer{Kind: build.Refused, Refusal: "in the submodule " + in.folder + ", " + found.refusal}, in, ""
		case found.kind == build.Refused || found.kind == build.Absent:
			return build.Answer{Kind: found.kind, Refusal: found.refusal}, in, ""
		case found.submodule == source.Submodule{}:
			return build.Answer{Kind: found.kind, Place: reached}, in, found.name
		}
		fetched, known := h.submodules[reached]
		if !known {
			fetched = h.fetchSubmodule(ctx, reached.Name, found.submodule)
			h.submodules[reached] = fetched
		}
		if fetched.snapshot == nil {
			return fetched.refusal, in, ""
		}
		in, name = mount{fetched.snapshot, place.Tree, reached.Name}, found.below
	}
}

func (h *host) fetchSubmodule(ctx context.Context, name string, submodule source.Submodule) fetchedSubmodule {
	refusal := build.Answer{Kind: build.Refused}
	if address, ok := webAddress(submodule.URL); !ok {
		refusal.Refusal = "its URL names no server; give it an https:// URL in .gitmodules"
	} else if h.offline {
		refusal = h.withhold(address, build.Clone)
	} else if snapshot, _, err := h.remotes.clone(ctx, gitBase{repository: address, ref: submodule.Revision}); err != nil {
		refusal.Refusal = build.Redact(address) + ": " + h.fetched(refusal, time.Time{}, err).Refusal
	} else {
		return fetchedSubmodule{snapshot: snapshot}
	}
	refusal.Refusal = fmt.Sprintf(badSubmodule, name, refusal.Refusal)
	return fetchedSubmodule{refusal: refusal}
}

const badSubmodule = "%s is a Git submodule: %v"

// webAddress gives the HTTPS form of a URL for SSH or Git's own protocol, as forges serve each repository under both.
// The recorded commit says what the files are, whichever way they come.
func webAddress(repository string) (string, bool) {
	endpoint, err := transport.NewEndpoint(repository)
	switch {
	case err != nil:
		return "", false
	case endpoint.Protocol == "http" || endpoint.Protocol == "https":
		return strings.TrimSuffix(repository, "/"), true
	}
	address := url.URL{Scheme: "https", Host: endpoint.Host, Path: path.Join("/", endpoint.Path)}
	return address.String(), endpoint.Protocol != "file" && endpoint.Host != ""
}
