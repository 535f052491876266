package render

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

func intervalOf(from recipe.Source) time.Duration {
	return max(cmp.Or(from.Interval, remoteLifetime), time.Second)
}

// earlier takes zero for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// open fetches one of a recipe's sources. A Git repository becomes a tree, and an OCI artifact is a file for the worker to unpack.
func (h *host) open(ctx context.Context, from recipe.Source) build.Answer {
	var err error
	switch from.Kind {
	case recipe.ThisRepository:
		return build.Answer{Kind: build.Folder, Place: build.Place{Name: "."}}
	case recipe.Git:
		var found Fetched
		if found, err = h.remotes.of(&from).follow(ctx, from); err == nil {
			h.took(found.Revision, found.Due)
			root := build.Place{Tree: h.treeOf(found.Snapshot), Name: "."}
			return build.Answer{Kind: build.Folder, Place: root, Revision: found.Snapshot.Revision()}
		}
	case recipe.OCI:
		var found artifact
		if found, err = h.remotes.of(&from).artifact(ctx, from); err == nil {
			h.took(found.revision(from), found.due)
			return build.Answer{Kind: build.File, Data: found.layer, Revision: found.digest, IsChart: found.isChart}
		}
	default:
		err = fmt.Errorf("a source of the kind %q has no files; name a Git repository or an OCI artifact", from.Kind)
	}
	return h.fetched(build.Answer{}, time.Time{}, fmt.Errorf("%s: %w", build.Redact(fetchedFrom(from)), err))
}

// took records a revision, and when its source is to be polled.
func (h *host) took(revision recipe.Revision, due time.Time) {
	if !h.revisions[revision] {
		h.revisions[revision] = true
		h.record.sumUp(sumOf(revision.Source, []byte(revision.Revision)))
	}
	h.record.due = earlier(h.record.due, due)
}

// polled passes on a listing of versions, and records when it is due again.
func (h *host) polled(listing []byte, due time.Time, err error) ([]byte, error) {
	h.record.due = earlier(h.record.due, due)
	return listing, err
}

func (h *host) sortedRevisions() []recipe.Revision {
	return slices.SortedFunc(maps.Keys(h.revisions), func(a, b recipe.Revision) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Revision, b.Revision))
	})
}

// fetchedFrom returns the URL that --allow-remote must list for a source.
func fetchedFrom(from recipe.Source) string {
	if address, ok := gitAddress(from); ok && from.Kind == recipe.Git {
		return address
	}
	return from.URL
}

// remoteOf returns the URL from which a question would fetch, or "".
func remoteOf(question build.Question) string {
	switch {
	case question.Source != nil:
		return fetchedFrom(*question.Source)
	case question.Verb == build.Chart:
		return question.Archive.Repo
	}
	return question.URL
}

// withhold answers an offline render. A URL that was probed in vain is asked for again as a repository.
func (h *host) withhold(address string, verb build.Verb) build.Answer {
	if verb == build.Probe {
		return build.Answer{Kind: build.Absent}
	}
	if strings.HasPrefix(address, "github.com/") {
		address = "https://" + address
	}
	h.needs[build.Redact(address)] = true
	return build.Answer{Kind: build.Refused, Refusal: build.NotFetched}
}
