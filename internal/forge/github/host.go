package github

import (
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

func (c *client) Host() forge.Host {
	return forge.Host{
		Kind: forge.GitHub, Name: "GitHub", PullName: "pull request", TokenVariable: "GITHUB_TOKEN",
		Locators: "--github-repo, --github-api", PullRefs: "refs/pull",
		CommitPath: "/commit/", PullPath: "/pull/", LimitsWritesHourly: true,
		Grant: func(p forge.Permission) string {
			if p == forge.Metadata {
				return "give it access to the repository"
			}
			return fmt.Sprintf("grant it %q, read and write", p)
		},
	}
}
