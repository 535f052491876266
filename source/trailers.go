package source

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/holdfast-gitops/holdfast/internal/lazy"

	"github.com/holdfast-gitops/holdfast/internal/signers"
)

// Trailer is one "Key: value" line from the end of a commit message.
type Trailer struct {
	Revision string // the commit that carries it
	Parent   string // that commit's first parent
	Value    string
	// Later lists the commits of the range that descend from Revision, any of which may have undone it.
	Later []string
}

// Trailers returns the trailers named key, in any case, of the commits that are
// reachable from until and not from since, oldest first. Both are full hashes.
// [Remote.At] can open the Revision and the Parent of each.
//
// A trailer grants something, so doubt leaves it out. A commit counts only if it
// is proven not to be an ancestor of since, within 1,024 generations; if it has
// a parent; and, with VerifyKeys, if it and its parent are signed. An empty
// since gives no trailers.
func (r *Remote) Trailers(ctx context.Context, key, since, until string) ([]Trailer, error) {
	if since == "" {
		return nil, nil
	}
	list, err := r.signers()
	if err != nil {
		return nil, err
	}
	var trailers []Trailer
	err = r.readRange(ctx, since, until, func(h *history, from, to plumbing.Hash, depth int) (settled bool) {
		trailers, settled = h.trailers(key, from, to, list)
		return settled || depth > 0 && h.isWhole(to, depth)
	})
	if err != nil {
		return nil, err
	}
	return trailers, nil
}

// trailers returns the trailers that the cache proves to be in the range,
// and whether more history could not add to them.
func (h *history) trailers(key string, since, until plumbing.Hash, list *signers.List) (trailers []Trailer, settled bool) {
	old, oldEdge := h.ancestry(since, nil)
	candidates, missing := h.ancestry(until, old)
	settled = len(missing) == 0

	var commits []*object.Commit
	for hash := range candidates {
		if commit := h.commit(hash); commit != nil && len(commit.ParentHashes) > 0 {
			commits = append(commits, commit)
		}
	}
	slices.SortFunc(commits, func(a, b *object.Commit) int {
		return cmp.Or(a.Committer.When.Compare(b.Committer.When), slices.Compare(a.Hash[:], b.Hash[:]))
	})
	for _, commit := range commits {
		values := trailerValues(commit.Message, key)
		if len(values) == 0 || verify(list, commit) != nil {
			continue
		}
		// The unknown ancestors of since all lie behind oldEdge. A commit that
		// descends from every commit there cannot be one of them. Dates prove
		// nothing, as anyone can set them.
		parent := h.commit(commit.ParentHashes[0])
		if parent == nil || !h.descendsFromAll(commit.Hash, oldEdge) {
			settled = false
			continue
		}
		if verify(list, parent) != nil {
			continue
		}
		later := descendants(commit.Hash, commits)
		for _, value := range values {
			trailers = append(trailers, Trailer{Revision: commit.Hash.String(), Parent: parent.Hash.String(), Value: value, Later: later})
		}
	}
	return trailers, settled
}

var (
	paragraphBreak = lazy.MustCompile(`\n[ \t]*\n`)
	foldedLine     = lazy.MustCompile(`\n[ \t]+`)
	trailerLine    = lazy.MustCompile(`^([A-Za-z0-9-]+)[ \t]*:(.*)$`)
)

// trailerValues reads the message's last paragraph, if that is not its first and
// holds only trailers. Prose that mentions one is thus never taken for it.
func trailerValues(message, key string) []string {
	paragraphs := paragraphBreak.Split(strings.TrimSpace(strings.ReplaceAll(message, "\r\n", "\n")), -1)
	if len(paragraphs) < 2 {
		return nil
	}
	block := foldedLine.ReplaceAllString(strings.TrimLeft(paragraphs[len(paragraphs)-1], "\n"), " ")
	var values []string
	for line := range strings.SplitSeq(block, "\n") {
		if strings.HasPrefix(line, "(cherry picked from commit ") {
			continue
		}
		match := trailerLine.FindStringSubmatch(line)
		if match == nil {
			return nil
		}
		if value := strings.TrimSpace(match[2]); value != "" && strings.EqualFold(match[1], key) {
			values = append(values, value)
		}
	}
	return values
}
