package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/accept"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

var oddInBranch = lazy.MustCompile(`[^A-Za-z0-9_-]+`)

// Propose opens a pull request for the branch and returns its URL. The new branch is
// named after the files' contents, so to accept the same drift twice gives one pull request.
func (r *Reporter) Propose(ctx context.Context, base string, proposal accept.Proposal, user string) (string, error) {
	cluster := r.cluster()
	title := "Accept d" + strings.TrimPrefix(issueTitle("Drift", cluster, proposal.Path), "D")
	commit := forge.Commit{Parent: proposal.Base, ParentTree: proposal.Tree, Message: title, Files: proposal.Files}
	return r.openPull(ctx, base, proposalBranch("accept", cluster, proposal.Path, commit), commit, func(w *worker) string {
		return proposalBody(cluster, proposal, user, w.known.issueFor(newMarker(driftTopic, cluster, proposal.Path, "")))
	})
}

// ProposeRollback is Propose for the change that makes Git agree with a rollback.
func (r *Reporter) ProposeRollback(ctx context.Context, base string, change accept.Restoration, user string) (string, error) {
	cluster := r.cluster()
	title := issueTitle("Roll back to "+shortHash(change.To), cluster, change.Path)
	commit := forge.Commit{Parent: change.Base, ParentTree: change.Tree, Message: title, Files: change.Files, Blobs: change.Blobs}
	return r.openPull(ctx, base, proposalBranch("rollback", cluster, change.Path, commit), commit, func(*worker) string {
		return restorationBody(cluster, change, user)
	})
}

// openPull returns the branch's pull request if it has one. A new one has the commit's message for its title.
func (r *Reporter) openPull(ctx context.Context, base, branch string, commit forge.Commit, body func(*worker) string) (string, error) {
	find := func(ctx context.Context, w *worker) (string, error) { return w.client.FindPull(ctx, branch) }
	url, err := submitFor(ctx, r, task{name: "look for a pull request of " + branch, needs: pullPermission}, find)
	if url != "" || err != nil {
		return url, err
	}
	for _, step := range r.worker.client.PushSteps(branch, commit) {
		t := task{name: step.Name + " for " + branch, needs: contentsPermission, content: commit.Parent, run: step.Run}
		if err := r.submit(ctx, t); err != nil {
			return "", err
		}
	}
	t := task{name: "open a pull request for " + branch, needs: pullPermission, content: commit.Parent}
	return submitFor(ctx, r, t, func(ctx context.Context, w *worker) (string, error) {
		if url, err := find(ctx, w); url != "" || err != nil {
			return url, err
		}
		return w.client.CreatePull(ctx, base, branch, commit.Message, body(w))
	})
}

func proposalBranch(purpose, cluster, path string, commit forge.Commit) string {
	contents := cluster
	for _, name := range slices.Sorted(maps.Keys(commit.Files)) {
		contents += "\x00" + name + "\x00" + string(commit.Files[name])
	}
	for _, name := range slices.Sorted(maps.Keys(commit.Blobs)) {
		contents += fmt.Sprint("\x00", name, "\x00", commit.Blobs[name])
	}
	slug := strings.Trim(oddInBranch.ReplaceAllString(cluster+"-"+path, "-"), "-")
	return "holdfast/" + purpose + "-" + slug[:min(len(slug), maxClusterName)] + "-" + digest.Of(contents)[:8]
}

// proposalBody does not have GitHub close the issue: Holdfast does, once the path is really clean.
func proposalBody(cluster string, proposal accept.Proposal, user string, drift issue) string {
	text := fmt.Sprintf("This puts into Git what is live in the path %s of cluster %s. "+
		"Holdfast rendered it and found that it equals the live objects.", code(proposal.Path), code(cluster))
	if user != "" {
		text += " " + code(user) + " asked for it."
	}
	if drift.Open {
		text += fmt.Sprintf(" The drift is in #%d.", drift.Number)
	}
	parts := appendList([]string{text}, "#### Accepted", proposal.Accepted, listBudget/2, func(found status.Drift) string {
		return code(found.String()) + ": " + code(driftedFields(found))
	})
	return strings.Join(appendList(parts, "#### Left out", proposal.Refusals, listBudget/2, code), "\n\n")
}

func restorationBody(cluster string, change accept.Restoration, user string) string {
	text := fmt.Sprintf("The path %s of cluster %s is rolled back to %s. This makes Git agree, and to merge it ends the rollback. "+
		"Any other cluster that has these files changes with them.", code(change.Path), code(cluster), change.To)
	if len(change.LeftOut) == 0 {
		text += " Holdfast found that the result renders as that commit does."
	}
	if user != "" {
		text += " " + code(user) + " asked for it."
	}
	parts := appendList([]string{text}, "#### Files outside the path's folder", change.Outside, listBudget/3, code)
	parts = appendList(parts, "#### Other paths that change", change.Sharing, listBudget/3, code)
	return strings.Join(appendList(parts, "#### Left out", change.LeftOut, listBudget/3, code), "\n\n")
}
