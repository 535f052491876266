package source

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
)

// origin is where commits come from: a server or a local repository.
type origin interface {
	// url holds no credentials.
	url() string
	// connect lists the refs. The session ends with ctx.
	connect(ctx context.Context) (session, error)
	close()
}

// session is good for one download at most.
type session interface {
	resolve(ref plumbing.ReferenceName) (target, error)
	// defaultBranch is "" where HEAD is detached, or the origin does not say.
	defaultBranch() string
	branches() (map[string]plumbing.Hash, error)
	download(ctx context.Context, request request, out *gitcache.Writer) error
	close()
}

// target is what a ref points to. The two differ for an annotated tag.
type target struct {
	object plumbing.Hash // what a server lets us ask for
	commit plumbing.Hash
}

// request asks for a commit and its ancestors, depth generations in all.
type request struct {
	want  plumbing.Hash
	depth int
	// commitsOnly lets the origin leave out all trees and files.
	commitsOnly bool
	// haves are commits that are complete in cached, without their parents.
	haves  []plumbing.Hash
	cached gitcache.Objects
}

var errEmptyRepository = errors.New("the repository is empty: push a first commit to it")

func missingRef(ref plumbing.ReferenceName) error {
	switch {
	case ref.IsTag():
		return fmt.Errorf("there is no tag %q: push it, or change --tag", ref.Short())
	case ref.IsBranch():
		return fmt.Errorf("there is no branch %q: push it, or change --branch", ref.Short())
	}
	return errors.New("the default branch does not exist: name a branch with --branch")
}

const branchPrefix = "refs/heads/"

// serverSaid quotes a server's complaint for the end of an error message.
func serverSaid(text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return fmt.Sprintf(" (the server said %q)", text)
}
