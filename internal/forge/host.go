package forge

import "fmt"

// Kind is a sort of host, as --forge spells it.
type Kind string

// The kinds. Forgejo counts as Gitea.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// Permission is a part of the API that credentials may be allowed or denied.
type Permission string

// The permissions. All but Metadata and Members include writing.
const (
	Metadata Permission = "Metadata"
	Statuses Permission = "Commit statuses"
	Issues   Permission = "Issues"
	Pulls    Permission = "Pull requests"
	Contents Permission = "Contents"
	// Members is for asking who may write, on a host where Metadata does not cover that.
	Members Permission = "Members"
)

// Host is what those who use a Client must know of the software behind it.
type Host struct {
	Kind Kind
	// Name is how the host writes its own, and PullName what it calls a pull request.
	Name, PullName string
	// TokenVariable is the environment variable that holds the token.
	TokenVariable string
	// Locators names the settings that say where the repository is.
	Locators string
	// PullRefs is the folder of refs in which each pull request has NUMBER/head.
	PullRefs string
	// CommitPath and PullPath stand between the repository's URL and a commit's hash or a pull request's number.
	CommitPath, PullPath string
	// LimitsWritesHourly says that the host caps the writes of an hour, and not only those of a minute.
	LimitsWritesHourly bool
}

// PullRef returns the ref at which the repository serves the head of a pull request, that of a fork too.
func (h Host) PullRef(number int) string { return fmt.Sprintf("%s/%d/head", h.PullRefs, number) }

// Host describes the kind. One that is not known counts as GitHub.
func (k Kind) Host() Host {
	switch k {
	case GitLab:
		return Host{
			Kind: k, Name: "GitLab", PullName: "merge request", TokenVariable: "GITLAB_TOKEN", Locators: "--forge-repo, --forge-api",
			PullRefs: "refs/merge-requests", CommitPath: "/-/commit/", PullPath: "/-/merge_requests/",
		}
	case Gitea:
		return Host{
			Kind: k, Name: "Gitea", PullName: "pull request", TokenVariable: "GITEA_TOKEN", Locators: "--forge-repo, --forge-api",
			PullRefs: "refs/pull", CommitPath: "/commit/", PullPath: "/pulls/",
		}
	case GitHub:
	}
	return Host{
		Kind: GitHub, Name: "GitHub", PullName: "pull request", TokenVariable: "GITHUB_TOKEN", Locators: "--github-repo, --github-api",
		PullRefs: "refs/pull", CommitPath: "/commit/", PullPath: "/pull/", LimitsWritesHourly: true,
	}
}

// Grant says what to do to give a token the permission.
func (h Host) Grant(p Permission) string {
	switch {
	case p == Metadata:
		return "give it access to the repository"
	case h.Kind == GitLab && p == Statuses:
		return "give it the scope api, and a role that may merge into the branch that is synced"
	case h.Kind == GitLab:
		return "give it the scope api, and at least the role Developer"
	case h.Kind == Gitea && p == Members:
		return "give it the scope read:organization, and make its user " +
			"an administrator of the repository and a member of each team that may push"
	case h.Kind == Gitea:
		return "give it the scopes write:repository, write:issue and read:user, and its user write access"
	}
	return fmt.Sprintf("grant it %q, read and write", p)
}
