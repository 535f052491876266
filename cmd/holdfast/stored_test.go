package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/source"
)

// No case makes a request.
func TestAStoredURLGetsOnlyTheTokensThatTheUserTiedToItsHost(t *testing.T) {
	for _, variable := range []string{"HOLDFAST_GIT_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"} {
		t.Setenv(variable, variable)
	}
	top := t.TempDir()
	for name, content := range map[string]string{
		"clone/.git/config":                     "[remote \"origin\"]\n\turl = git@clone.test:a/b.git\n",
		"clone/.git/worktrees/linked/commondir": "../..\n",
		"clone/apps/a.yaml":                     "",
		"linked/.git":                           "gitdir: ../clone/.git/worktrees/linked\n",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(top, name), []byte(content), 0o600))
	}
	for _, c := range []struct {
		stored, folder string
		flags          []string
		token          string
	}{
		{"https://other.test/a/b", ".", nil, ""},
		{"https://github.com/a/b", ".", nil, "GITHUB_TOKEN"},
		{"https://github.com.other.test/a/b", ".", nil, ""},
		{"https://gitlab.com/a/b", ".", nil, "GITLAB_TOKEN"},
		{"https://gitlab.com/a/b", ".", []string{"--forge=gitlab"}, "GITLAB_TOKEN"},
		{"https://gitlab.com/a/b", ".", []string{"--forge=gitea"}, ""},
		{"https://other.test/a/b", ".", []string{"--forge=gitlab"}, ""},
		{"https://other.test/a/b", ".", []string{"--forge=gitea"}, ""},
		{"https://other.test/a/b", ".", []string{"--forge=gitea", "--forge-api=https://git.test"}, ""},
		{"https://git.test/a/b", ".", []string{"--forge=gitea", "--forge-api=https://git.test"}, "GITEA_TOKEN"},
		{"https://git.test/a/b", ".", []string{"--github-api=https://git.test/api/v3"}, "GITHUB_TOKEN"},
		{"https://clone.test/a/b", "clone/apps", nil, "HOLDFAST_GIT_TOKEN"},
		{"https://clone.test/a/b", "linked", nil, "HOLDFAST_GIT_TOKEN"},
		{"https://clone.test/a/c", "clone", nil, ""},
		{"https://clone.test:8443/a/b", "clone", nil, ""},
		{"https://other.test/a/b", "clone", nil, ""},
	} {
		var f syncFlags
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		f.register(flags)
		require.NoError(t, flags.Parse(c.flags))
		t.Chdir(filepath.Join(top, c.folder))
		remote := source.Options{URL: c.stored}
		require.NoError(t, f.authorizeStored(&remote))
		assert.Equal(t, c.token, remote.Token, "%+v", c)
		assert.Equal(t, c.token != "", remote.TokenFunc != nil, "%+v", c)
	}
}
