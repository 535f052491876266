package render

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/source"
)

const (
	remoteRepositoryBytes = 1 << 30
	refsPath              = "/info/refs"
)

// repositoryEnds are the ways in which kustomize finds where a URL's repository
// ends and its folder begins, in order.
var repositoryEnds = []*lazy.Regexp{
	lazy.MustCompile(`^(.*?/_git/[^/]+)(.*)$`),
	lazy.MustCompile(`^(/.+?)//(.*)$`),
	lazy.MustCompile(`^(.*?\.git)(/.*|)$`),
	lazy.MustCompile(`^(/[^/]+/[^/]+)(.*)$`),
}

// gitBase is a folder of another repository.
type gitBase struct {
	repository, ref, folder string
}

// parseGitBase reads kustomize's URL forms for HTTP and HTTPS. The others would
// use the daemon's SSH identity or its disk.
func parseGitBase(reference string) (gitBase, bool) {
	reference = strings.TrimPrefix(reference, "git::")
	if lower := strings.ToLower(reference); strings.HasPrefix(lower, "github.com/") || strings.HasPrefix(lower, "github.com:") {
		reference = "https://github.com/" + reference[len("github.com/"):]
	}
	u, err := url.Parse(reference)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return gitBase{}, false
	}
	for _, end := range repositoryEnds {
		if parts := end.FindStringSubmatch(u.Path); parts != nil {
			repository := url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: parts[1]}
			base := gitBase{
				repository: repository.String(),
				ref:        cmp.Or(u.Query().Get("ref"), u.Query().Get("version")),
				folder:     path.Join(".", parts[2]),
			}
			return base, fs.ValidPath(base.folder)
		}
	}
	return gitBase{}, false
}

// clone returns the commit of a base, and the time until which it will be
// served from the cache. That is zero for a base pinned to a commit.
func (r *remotes) clone(ctx context.Context, base gitBase) (*source.Snapshot, time.Time, error) {
	if !r.allowed.allows(base.repository) {
		return nil, time.Time{}, errNotAllowed
	}
	entry, release, err := r.cache.acquire(ctx, r.now(), "git "+base.repository+" "+base.ref)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer release()
	pinned := plumbing.IsHash(base.ref)
	if entry.snapshot == nil || !pinned && !r.now().Before(entry.fetched.Add(remoteLifetime)) {
		snapshot, err := r.fetchCommit(ctx, base, entry.path)
		if err != nil {
			return nil, time.Time{}, fetchFailed(err)
		}
		entry.snapshot, entry.fetched = snapshot, r.now()
	}
	if pinned {
		return entry.snapshot, time.Time{}, nil
	}
	return entry.snapshot, entry.fetched.Add(remoteLifetime), nil
}

func (r *remotes) fetchCommit(ctx context.Context, base gitBase, cacheDir string) (*source.Snapshot, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errFetchTimeout)
	defer cancel()
	repository, refs, err := r.listRefs(ctx, base.repository)
	if err != nil {
		return nil, err
	}
	options := source.Options{
		URL:      repository,
		CacheDir: cacheDir,
		Limits:   source.Limits{RepositoryBytes: remoteRepositoryBytes, FileBytes: remoteFileBytes},
	}
	has := func(prefix string) bool {
		return !refs.References[prefix+strings.TrimPrefix(base.ref, prefix)].IsZero()
	}
	switch {
	case base.ref == "" || base.ref == "HEAD" || plumbing.IsHash(base.ref):
	case has("refs/tags/"):
		options.Tag = base.ref
	case has("refs/heads/"):
		options.Branch = base.ref
	default:
		return nil, errors.New("its ref is no tag, branch or full commit hash there")
	}

	remote, err := source.Open(options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = remote.Close() }() // the snapshot stays readable
	if plumbing.IsHash(base.ref) {
		return remote.At(ctx, base.ref)
	}
	return remote.Fetch(ctx)
}

// listRefs follows a repository's redirects under the allowlist, and returns
// the URL that they end at.
func (r *remotes) listRefs(ctx context.Context, repository string) (string, *packp.AdvRefs, error) {
	response, err := r.request(ctx, repository+refsPath+"?service=git-upload-pack")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = response.Body.Close() }()
	refs := packp.NewAdvRefs()
	if refs.Decode(io.LimitReader(response.Body, remoteFileBytes)) != nil {
		return "", nil, errors.New("the server does not answer as a Git repository with commits does")
	}
	final := *response.Request.URL
	final.RawQuery, final.Fragment = "", ""
	repository, ok := strings.CutSuffix(final.String(), refsPath)
	if !ok || !r.allowed.allows(repository) {
		return "", nil, errors.New("it redirects to something other than an allowed repository")
	}
	return repository, refs, nil
}
