package github_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/github"
)

func TestOnlyGitHubIsLocated(t *testing.T) {
	for remote, want := range map[string]struct {
		name     string
		isGitHub bool
	}{
		"https://github.com/acme/deploy":              {"acme/deploy", true},
		"https://me:pw@GitHub.com/acme/deploy.git/":   {"acme/deploy", true},
		"git@github.com:acme/.github.git":             {"acme/.github", true},
		"ssh://git@ssh.github.com:443/acme/deploy":    {"acme/deploy", true},
		"https://github.com.example/acme/deploy":      {"acme/deploy", false},
		"https://github.com@git.example/acme/deploy":  {"acme/deploy", false},
		"git@git.example:group/acme/deploy.git":       {"acme/deploy", false},
		"http://127.0.0.1:8080/github.com/acme/d.git": {"acme/d", false},
		"https://github.com/acme":                     {},
		"https://github.com/acme/..":                  {},
		"/srv/github.com/acme/deploy":                 {},
		"file://github.com/acme/deploy":               {},
	} {
		name, ok := github.RepoName(remote)
		assert.Equal(t, want.name, name, remote)
		assert.Equal(t, want.name != "", ok, remote)

		name, api, ok := github.Locate(remote)
		assert.Equal(t, want.isGitHub, ok, remote)
		if ok {
			assert.Equal(t, want.name, name, remote)
			assert.Equal(t, "https://api.github.com/", api)
		}
	}
}

func TestBadOptionsNameTheSettingToCorrect(t *testing.T) {
	const api, token = "http://127.0.0.1:1", "s3cr3t-t0k3n"
	gives := func(token string) func() string { return func() string { return token } }
	for setting, access := range map[string]forge.Access{
		"--github-repo": {Repo: "deploy", API: api, Token: gives(token)},
		"--github-api":  {Repo: "acme/deploy", API: "http://" + token + "@127.0.0.1:1", Token: gives(token)},
		"GITHUB_TOKEN":  {Repo: "acme/deploy", API: api, Token: gives(token + "\nmore")},
	} {
		_, err := github.New(github.Options{Access: access})
		require.ErrorContains(t, err, setting)
		assert.NotContains(t, err.Error(), token)
	}
}
