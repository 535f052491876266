package report

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/accept"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

var oddInBranch = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// Propose opens a pull request for the branch and returns its URL. The new branch is
// named after the files' contents, so to accept the same drift twice gives one pull request.
func (r *Reporter) Propose(ctx context.Context, base string, proposal accept.Proposal, user string) (string, error) {
	cluster := r.cluster()
	branch, title := proposalBranch(cluster, proposal), "Accept d"+strings.TrimPrefix(issueTitle("Drift", cluster, proposal.Path), "D")
	find := func(ctx context.Context, w *worker) (string, error) { return w.client.FindPull(ctx, branch) }
	url, err := submitFor(ctx, r, task{name: "look for a pull request of " + branch, needs: pullPermission}, find)
	if url != "" || err != nil {
		return url, err
	}
	commit := forge.Commit{Parent: proposal.Base, ParentTree: proposal.Tree, Message: title, Files: proposal.Files}
	for _, step := range r.worker.client.PushSteps(branch, commit) {
		t := task{name: step.Name + " for " + branch, needs: contentsPermission, content: proposal.Base, run: step.Run}
		if err := r.submit(ctx, t); err != nil {
			return "", err
		}
	}
	t := task{name: "open a pull request for " + branch, needs: pullPermission, content: proposal.Base}
	return submitFor(ctx, r, t, func(ctx context.Context, w *worker) (string, error) {
		if url, err := find(ctx, w); url != "" || err != nil {
			return url, err
		}
		body := proposalBody(cluster, proposal, user, w.known.issueFor(newMarker(driftTopic, cluster, proposal.Path, "")))
		return w.client.CreatePull(ctx, base, branch, title, body)
	})
}

func proposalBranch(cluster string, proposal accept.Proposal) string {
	contents := cluster
	for _, name := range slices.Sorted(maps.Keys(proposal.Files)) {
		contents += "\x00" + name + "\x00" + string(proposal.Files[name])
	}
	slug := strings.Trim(oddInBranch.ReplaceAllString(cluster+"-"+proposal.Path, "-"), "-")
	return "holdfast/accept-" + slug[:min(len(slug), maxClusterName)] + "-" + digest.Of(contents)[:8]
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
