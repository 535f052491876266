package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// commit has only its revision where Git's cache and the history have no more.
type commit struct {
	status.Commit
	Revision, URL string
	// Pull is the pull request that its subject names.
	Pull link
}

type link struct{ Text, URL string }

// namedCommit is a commit with what it is to a path.
type namedCommit struct {
	Role string
	commit
}

func (c clusterStatus) commit(revision string) commit {
	described := commit{Commit: c.Commits[revision], Revision: revision}
	repository, host := cmp.Or(c.from.Forge.Repository, webAddress(c.Source.Repo)), c.from.Forge.Host
	if repository == "" || revision == "" {
		return described
	}
	described.URL = repository + cmp.Or(host.CommitPath, "/commit/") + url.PathEscape(revision)
	if strings.HasPrefix(repository, "https://github.com/") {
		host.PullPath = "/pull/"
	}
	if number := pullNumber(described.Subject); number != "" && host.PullPath != "" {
		described.Pull = link{cmp.Or(host.PullName, "pull request") + " " + number, repository + host.PullPath + number}
	}
	return described
}

// webAddress is where the common Git hosts show the repository that has this clone URL. It is empty for one on this machine.
func webAddress(repo string) string {
	if host, path, isSCP := strings.Cut(repo, ":"); isSCP && !strings.HasPrefix(path, "//") && !strings.Contains(host, "/") {
		repo = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	parsed, err := url.Parse(repo)
	if err != nil || parsed.Host == "" {
		return ""
	}
	web := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: strings.TrimSuffix(strings.TrimSuffix(parsed.Path, "/"), ".git")}
	if web.Scheme != "http" && web.Scheme != "https" {
		web.Scheme, web.Host = "https", strings.TrimPrefix(parsed.Hostname(), "ssh.")
	}
	return web.String()
}

// pullNumber reads the subjects that the hosts give to merges and squashes, and returns "" for any other.
func pullNumber(subject string) string {
	var digits string
	if rest, isMerge := strings.CutPrefix(subject, "Merge pull request #"); isMerge {
		digits, _, _ = strings.Cut(rest, " ")
	} else if i := max(strings.LastIndex(subject, "(#"), strings.LastIndex(subject, "(!")); i >= 0 {
		var rest string
		if digits, rest, _ = strings.Cut(subject[i+2:], ")"); rest != "" && !strings.HasPrefix(subject, "Merge pull request ") {
			return ""
		}
	}
	if _, err := strconv.ParseUint(digits, 10, 32); err != nil {
		return ""
	}
	return digits
}

// learnCommits adds those that only the history still describes.
func (c *clusterStatus) learnCommits(entries []audit.Entry) {
	commits := map[string]status.Commit{}
	for i := range entries {
		if rollout := entries[i].Rollout; rollout != nil && rollout.Commit != (status.Commit{}) {
			commits[rollout.Revision] = rollout.Commit
		}
	}
	maps.Copy(commits, c.Commits)
	c.Commits = commits
}

// commitsOf names each commit once, by what matters most about it.
func commitsOf(cluster clusterStatus, path status.Path) (commits []namedCommit) {
	add := func(role, revision string) {
		if revision != "" && !slices.ContainsFunc(commits, func(known namedCommit) bool { return known.Revision == revision }) {
			commits = append(commits, namedCommit{role, cluster.commit(revision)})
		}
	}
	latest := cmp.Or(path.ChangedRevision, path.AttemptedRevision, path.Revision)
	if path.Failure != nil && !path.Failure.WasHealthy && path.Failure.Revision != latest {
		add("Failed at", path.Failure.Revision)
	}
	add("Commit", latest)
	for _, o := range path.Overrides {
		if o.Kind == status.RolledBack {
			add("Rolled back to", o.Revision)
		}
		add("Pinned at", o.Revision)
	}
	if path.Condition(status.Ready).Status != metav1.ConditionTrue || path.KeptBack {
		add("Last healthy", path.LastHealthyRevision)
	}
	return commits
}

// linksOf returns the path's open issues, and the pull requests that were opened for drift which still stands.
func linksOf(cluster clusterStatus, path status.Path, entries []audit.Entry) (links []link) {
	for _, issue := range cluster.from.Forge.IssuesOf(path) {
		links = append(links, link{fmt.Sprintf("%s issue %d", issue.Topic, issue.Number), issue.URL})
	}
	for i := range entries {
		entry := &entries[i]
		address, isProposal := strings.CutPrefix(entry.Message, "proposed in ")
		stands := func(drift status.Drift) bool { return drift.ID == entry.Object && !drift.Time.After(entry.Time) }
		proposal := link{cmp.Or(cluster.from.Forge.Host.PullName, "pull request") + " that accepts the drift", address}
		if isProposal && entry.Type == audit.Accept && slices.ContainsFunc(path.Drifted, stands) && !slices.Contains(links, proposal) {
			links = append(links, proposal)
		}
	}
	return links
}

// deployment is one row of a path's timeline.
type deployment struct {
	audit.Deployment
	Commit commit
}

func deploymentsOf(cluster clusterStatus, path string, entries []audit.Entry) (rows []deployment) {
	for _, d := range audit.Deployments(entries, path) {
		rows = append(rows, deployment{d, cluster.commit(d.Revision)})
	}
	return rows
}

var resultLooks = map[audit.Result]State{
	audit.Deploying: working, audit.Deployed: synced, audit.Failed: failed, audit.Held: held,
	audit.KeptBack: paused, audit.Replaced: unwatched,
}

// Look is the state whose colour and symbol its result is shown with.
func (d deployment) Look() State { return resultLooks[d.Result] }

// Took is empty until it has a result.
func (d deployment) Took() string {
	if d.Ended.IsZero() {
		return ""
	}
	return span(d.Ended.Sub(d.Started))
}

// Why says what began it, unless a commit did.
func (d deployment) Why() string {
	switch {
	case d.Cause == nil:
		return ""
	case d.Cause.Type == audit.Resume:
		return "resumed by " + d.Cause.User
	}
	return d.Cause.Message
}

// Detail is its message without the commit, which need not be the one that it is about.
func (d deployment) Detail() string {
	_, rest, _ := strings.Cut(d.Message, ": ")
	if rest == d.Why() {
		return ""
	}
	return clip(rest)
}
