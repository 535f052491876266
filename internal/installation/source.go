package installation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// ErrOtherSource is wrapped by CheckSource's refusal.
var ErrOtherSource = errors.New("the stored state belongs to another source")

// Source is the remote as the status names it.
func (o Options) Source() status.Source {
	return status.Source{Repo: o.Remote.URL(), Ref: o.Remote.Ref()}
}

// Follows reports whether the remote is that source.
func (o Options) Follows(other status.Source) bool {
	return o.IsRepository(other.Repo) && other.Ref == o.Remote.Ref()
}

// IsRepository reports whether the URL is that of the remote, give or take its ending.
func (o Options) IsRepository(url string) bool {
	trim := func(repo string) string { return strings.TrimSuffix(strings.TrimRight(repo, "/"), ".git") }
	return trim(url) == trim(o.Remote.URL())
}

// CheckSource refuses state that belongs to another repository or ref, whose objects would all look as if they had left Git.
func (o Options) CheckSource(stored status.Cluster) error {
	// A source that never gave a commit was most likely mistyped.
	if len(stored.Paths) == 0 || o.Follows(stored.Source) {
		return nil
	}
	return fmt.Errorf("%w: cluster %q follows %s at %s, not %s at %s; "+
		"pass --change-source to switch, or use another --namespace or --cluster",
		ErrOtherSource, stored.Cluster, stored.Source.Repo, stored.Source.Ref, o.Remote.URL(), o.Remote.Ref())
}

// NeedsBranch is false where the stored branch is of no concern. A hub's clusters share a remote, so its members go with the hub.
func (o Options) NeedsBranch() bool {
	return !o.ChangeSource && (o.Home == nil || o.Remote.Position().Branch == "")
}

// ResumeBranch has the remote keep to the branch that the default one was, for the first of the clusters that knows.
func (o Options) ResumeBranch(clusters ...status.Cluster) {
	for _, cluster := range clusters {
		if o.NeedsBranch() && cluster.Branch != "" && o.Follows(cluster.Source) {
			o.Remote.Resume(source.Position{Branch: cluster.Branch, Revision: cluster.Revision, Default: cluster.DefaultBranch})
			return
		}
	}
}

// Fetch returns the remote's tip. It makes do with a fetch that another cluster of the fleet began after that time.
func (o Options) Fetch(ctx context.Context, since time.Time) (*source.Snapshot, error) {
	if o.Shared == nil {
		return o.Remote.Fetch(ctx)
	}
	return o.Shared.lastFetch.since(ctx, o.Remote, since)
}
