package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/versions"
	"github.com/holdfast-gitops/holdfast/source"
)

// ErrOffline is wrapped by the error for what a Renderer with Options.Offline was asked to fetch.
var ErrOffline = errors.New("it is not fetched")

// Fetched is one revision of another Git repository.
type Fetched struct {
	Snapshot *source.Snapshot
	Revision recipe.Revision
	// Due is when the repository is to be polled again, or zero for a commit.
	Due time.Time
}

// Fetch is for Holdfast's engine. It returns the files that a render would take from a Git source.
func (r *Renderer) Fetch(ctx context.Context, from recipe.Source) (Fetched, error) {
	found, err := Fetched{}, ErrOffline
	switch {
	case from.Kind != recipe.Git:
		err = errors.New("only the files of a Git repository can be listed")
	case !r.options.Offline:
		found, err = r.remotes.of(&from).follow(ctx, from)
	}
	if err != nil {
		return Fetched{}, fmt.Errorf("%s: %w", build.Redact(fetchedFrom(from)), err)
	}
	return found, nil
}

// follow returns the commit that a source's ref means, as of at most one interval ago.
func (r *remotes) follow(ctx context.Context, from recipe.Source) (Fetched, error) {
	address, ok := gitAddress(from)
	if !ok {
		return Fetched{}, errors.New("the URL names no server; write an https:// or ssh:// URL")
	} else if !r.allowed.allows(address) {
		return Fetched{}, errNotAllowed
	}
	entry, release, err := r.acquire(ctx, fmt.Sprintf("source %s %q", address, from.Ref))
	if err != nil {
		return Fetched{}, err
	}
	defer release()
	pinned := from.Ref.Commit != "" || plumbing.IsHash(from.Ref.Name)
	if entry.snapshot == nil || !pinned && !r.now().Before(entry.fetched.Add(intervalOf(from))) {
		if err := r.refresh(ctx, entry, address, from); err != nil {
			return Fetched{}, fetchFailed(err)
		}
	}
	found := Fetched{Snapshot: entry.snapshot, Revision: recipe.Revision{
		Source: build.Redact(address), Revision: strings.TrimPrefix(entry.ref+"@sha1:"+entry.snapshot.Revision(), "@"),
	}}
	if !pinned {
		found.Due = entry.fetched.Add(intervalOf(from))
	}
	return found, nil
}

// refresh costs one listing of refs if the commit is the same.
func (r *remotes) refresh(ctx context.Context, entry *cacheEntry, address string, from recipe.Source) error {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errFetchTimeout)
	defer cancel()
	options, refs, err := r.listRefsOf(ctx, from, address, entry.path)
	if err != nil {
		return err
	}
	name, commit, err := chooseRef(from.Ref, refs)
	if err != nil {
		return err
	}
	if entry.snapshot == nil || !strings.HasPrefix(entry.snapshot.Revision(), commit) {
		snapshot, err := fetchRef(ctx, options, name, commit)
		if err != nil {
			return err
		}
		entry.snapshot = snapshot
	}
	entry.fetched, entry.ref = r.now(), name.Short()
	return nil
}

// listRefsOf also returns the options that reach the repository.
func (r *remotes) listRefsOf(ctx context.Context, from recipe.Source, address, cacheDir string) (source.Options, *packp.AdvRefs, error) {
	if sshEndpoint(from) != nil {
		return listRefsOverSSH(ctx, from, cacheDir)
	}
	u, err := url.Parse(address)
	if err != nil {
		return source.Options{}, nil, err
	}
	if from.Login.Password != "" && (u.Scheme == "https" || isLoopback(u.Hostname())) {
		u.User = url.UserPassword(from.Login.Username, from.Login.Password)
	}
	repository, refs, err := r.listRefs(ctx, u.String())
	return source.Options{URL: repository, CacheDir: cacheDir}, refs, err
}

// fetchRef needs the name for a server that does not send a commit by its hash. The hash may be abbreviated.
func fetchRef(ctx context.Context, options source.Options, name plumbing.ReferenceName, commit string) (*source.Snapshot, error) {
	options.Limits = source.Limits{RepositoryBytes: remoteRepositoryBytes, FileBytes: remoteFileBytes}
	if name.IsTag() {
		options.Tag = name.String()
	} else if name.IsBranch() {
		options.Branch = name.String()
	}
	remote, err := source.Open(options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = remote.Close() }() // the snapshot stays readable
	if !plumbing.IsHash(commit) {
		if commit, err = remote.Ancestor(ctx, commit); err != nil {
			return nil, err
		}
	}
	return remote.At(ctx, commit)
}

var abbreviatedHash = lazy.MustCompile(`^[0-9a-fA-F]{7,40}$`)

// isRange tells a range of versions from the name of a tag.
func isRange(name string) bool {
	return strings.ContainsAny(name, "*<>=^~|, ") || strings.HasSuffix(strings.ToLower(name), ".x")
}

// chooseRef returns the commit that a ref means, and the reference that has it, if that is known.
func chooseRef(ref recipe.Ref, refs *packp.AdvRefs) (name plumbing.ReferenceName, commit string, err error) {
	var candidates, tags []string
	for name := range refs.References {
		if tag, isTag := strings.CutPrefix(name, "refs/tags/"); isTag {
			tags = append(tags, tag)
		}
	}
	switch {
	case ref.Commit != "" && !abbreviatedHash.MatchString(ref.Commit):
		return "", "", fmt.Errorf("%q is not the hash of a commit", ref.Commit)
	case ref.Commit != "" && ref.Branch != "":
		return plumbing.NewBranchReferenceName(ref.Branch), strings.ToLower(ref.Commit), nil
	case ref.Commit != "" || plumbing.IsHash(ref.Name):
		return "", strings.ToLower(cmp.Or(ref.Commit, ref.Name)), nil
	case ref.Name == "HEAD", ref == recipe.Ref{}:
		if refs.Head == nil {
			return "", "", errors.New("it has no default branch")
		}
		return plumbing.HEAD, refs.Head.String(), nil
	case ref.Name != "":
		candidates = []string{ref.Name, "refs/heads/" + ref.Name, "refs/tags/" + ref.Name}
		if newest, err := versions.Newest(tags, ref.Name); err == nil && isRange(ref.Name) {
			candidates = append(candidates, "refs/tags/"+newest)
		}
	case ref.SemVer != "":
		newest, err := versions.NewestTag(tags, ref.SemVer, ref.SemVerFilter)
		if err != nil {
			return "", "", err
		}
		candidates = []string{"refs/tags/" + newest}
	case ref.Tag != "":
		candidates = []string{"refs/tags/" + ref.Tag}
	default:
		candidates = []string{"refs/heads/" + ref.Branch}
	}
	for _, candidate := range candidates {
		if hash := cmp.Or(refs.Peeled[candidate], refs.References[candidate]); !hash.IsZero() {
			return plumbing.ReferenceName(candidate), hash.String(), nil
		}
	}
	if abbreviatedHash.MatchString(ref.Name) {
		return "", strings.ToLower(ref.Name), nil
	}
	return "", "", fmt.Errorf("it has no branch or tag that is or fits %q", cmp.Or(ref.Name, ref.Tag, ref.Branch))
}
