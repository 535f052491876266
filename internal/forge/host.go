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

// The permissions. All but Metadata include writing.
const (
	Metadata Permission = "Metadata"
	Statuses Permission = "Commit statuses"
	Issues   Permission = "Issues"
	Pulls    Permission = "Pull requests"
	Contents Permission = "Contents"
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
	// Grant says what to do to give the credentials a permission.
	Grant func(Permission) string
}

// PullRef returns the ref at which the repository serves the head of a pull request, that of a fork too.
func (h Host) PullRef(number int) string { return fmt.Sprintf("%s/%d/head", h.PullRefs, number) }
