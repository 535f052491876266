package main

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/source"
)

// No case makes a request.
func TestATokenGoesOnlyToTheHostThatWasNamed(t *testing.T) {
	for _, variable := range []string{"GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"} {
		t.Setenv(variable, variable)
	}
	gitlab, gitea := "--forge=gitlab", "--forge=gitea"
	for _, c := range []struct {
		repo  string
		flags []string
		// reports is the token, the API and the name, or a part of the error. Fetches is Git's token.
		reports, fetches string
	}{
		{"https://gitlab.com/a/b/c.git", nil, "GITLAB_TOKEN https://gitlab.com a/b/c", "GITLAB_TOKEN"},
		{"ssh://git@altssh.gitlab.com:443/a/b", nil, "GITLAB_TOKEN https://gitlab.com a/b", ""},
		{"https://gitlab.com/a/b", []string{"--github-repo=c/d"}, "GITHUB_TOKEN https://api.github.com/ c/d", ""},
		{"https://gitlab.com/a/b", []string{"--forge-api=https://gitlab.com/api/v4"}, "https://gitlab.com/api/v4 a/b", "GITLAB_TOKEN"},
		{"https://git.test/a/b", []string{"--forge-api=https://git.test/api/v1"}, "say what the host is", ""},
		{"https://git.test/a/b", nil, "", ""},
		{"https://Git.test:443/a/b/", []string{gitea}, "GITEA_TOKEN https://git.test a/b", "GITEA_TOKEN"},
		{"https://me:mine@git.test/a/b", []string{gitea}, "GITEA_TOKEN https://git.test a/b", ""},
		{"git@git.test:a/b/c.git", []string{gitlab}, "GITLAB_TOKEN https://git.test a/b/c", ""},
		{"https://git.test/x/a/b", []string{gitlab, "--forge-api=https://git.test/x/api/v4/"}, "/x/api/v4/ a/b", "GITLAB_TOKEN"},
		{"git@git.test:x/a/b", []string{gitlab, "--forge-api=https://git.test/x"}, "https://git.test/x x/a/b", ""},
		{"https://git.test/x/a/b", []string{gitea, "--forge-api=https://git.test/x"}, "https://git.test/x a/b", "GITEA_TOKEN"},
		{"https://mirror.test/a/b", []string{gitea, "--forge-api=https://git.test"}, "GITEA_TOKEN https://git.test a/b", ""},
		{"https://git.test:8443/a/b", []string{gitea, "--forge-api=https://git.test"}, "GITEA_TOKEN https://git.test a/b", ""},
		{"http://git.test/a/b", []string{gitea, "--forge-api=http://git.test"}, "GITEA_TOKEN http://git.test a/b", ""},
		{"/srv/b", []string{gitea, "--forge-api=https://git.test", "--forge-repo=a/b"}, "GITEA_TOKEN https://git.test a/b", ""},
		{"https://git.test/a/b", []string{"--forge-api=https://git.test/v3"}, "GITHUB_TOKEN https://git.test/v3 a/b", "GITHUB_TOKEN"},
		{"http://git.test/a/b", []string{gitea}, "pass --forge-api", ""},
		{"https://github.com/a/b", []string{gitlab}, "pass --forge-api", ""},
		{"/srv/a/b", []string{gitea, "--forge-api=https://git.test"}, "pass --forge-repo", ""},
		{"https://git.test/a/b", []string{gitea, "--forge-repo=a/../b"}, "correct --forge-repo", ""},
		{"https://git.test/a/b", []string{gitlab, "--forge-api=https://me:mine@git.test"}, "correct --forge-api", ""},
		{"https://git.test/a/b", []string{gitlab, "--github-api=https://git.test"}, "are for GitHub", ""},
		{"https://git.test/a/b", []string{"--forge-api=https://a.test", "--github-api=https://b.test"}, "give one of each", ""},
		{"https://git.test/a/b", []string{"--forge=forgejo"}, "Forgejo counts as gitea", ""},
	} {
		var f forgeFlags
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		f.register(flags)
		require.NoError(t, flags.Parse(c.flags))
		remote := source.Options{URL: c.repo}
		authorizeErr := f.authorize(&remote)
		assert.Equal(t, c.fetches, remote.Token, c)
		switch target, err := f.target(c.repo, zap.NewNop()); {
		case err != nil:
			assert.NotEmpty(t, c.reports, err)
			assert.ErrorContains(t, authorizeErr, c.reports, c)
			assert.ErrorContains(t, f.check(c.repo), c.reports, c)
		case target == nil:
			assert.Empty(t, c.reports, c)
		default:
			assert.NotEmpty(t, c.reports, c)
			assert.Contains(t, target.Token()+" "+target.API+" "+target.Repo, c.reports, c)
		}
	}
}
