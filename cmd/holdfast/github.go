package main

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/github"
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
	"github.com/holdfast-gitops/holdfast/source"
)

// githubFlags say where GitHub is, and who Holdfast is there.
type githubFlags struct {
	api, repo string
	appID     int64
	// app is made once, so that all who need a token share one.
	app *github.App
	// transport trusts --git-ca-file. It is set before authorize is called.
	transport http.RoundTripper
}

func (f *githubFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.api, "github-api", "", "base URL of GitHub's API (default: github.com's, for a repository there)")
	flags.StringVar(&f.repo, "github-repo", "", "owner/name on GitHub (default: from --repo)")
	flags.Int64Var(&f.appID, "github-app-id", 0, "act as this GitHub App, whose key is HOLDFAST_GITHUB_APP_KEY")
}

// locate gives an empty name where nothing says that the repository is on GitHub.
func (f *githubFlags) locate(repoURL string) (repo, api string) {
	repo, api, onGitHub := github.Locate(repoURL)
	if !onGitHub && f.api != "" {
		repo, _ = github.RepoName(repoURL)
	}
	return cmp.Or(f.repo, repo), cmp.Or(f.api, api, github.PublicAPI)
}

func (f *githubFlags) loadApp(repoURL string) error {
	key := secretfile.Env("HOLDFAST_GITHUB_APP_KEY")
	content, err := key.Read()
	hasKey := len(bytes.TrimSpace(content)) > 0
	repo, api := f.locate(repoURL)
	switch {
	case err != nil || f.app != nil || !hasKey && f.appID == 0:
		return err
	case !hasKey || f.appID == 0:
		return usage("a GitHub App needs both --github-app-id and HOLDFAST_GITHUB_APP_KEY")
	case repo == "":
		return usage("--repo does not tell the repository's name on GitHub; pass --github-repo owner/name")
	}
	f.app, err = github.NewApp(api, repo, f.appID, key, f.transport)
	return err
}

// authorize gives GitHub's credentials only to the host that is GitHub, and only if the remote has none of its own.
func (f *githubFlags) authorize(remote *source.Options) (err error) {
	if err := f.loadApp(remote.URL); err != nil || remote.Token != "" {
		return err
	}
	repository, repositoryErr := url.Parse(remote.URL)
	api, apiErr := url.Parse(cmp.Or(f.api, github.PublicAPI))
	switch {
	case repositoryErr != nil || apiErr != nil || repository.Host == "" || !strings.HasPrefix(repository.Scheme, "http"):
	case !strings.EqualFold(repository.Hostname(), strings.TrimPrefix(api.Hostname(), "api.")):
	case f.app != nil:
		remote.TokenFunc, remote.TokenRefused = f.app.Token, func() { f.app.Doubt() }
	default:
		err = fetchWith(remote, "GITHUB_TOKEN")
	}
	return err
}

// target returns nil where there are no credentials, or nothing says that the repository is on GitHub.
func (f *githubFlags) target(repoURL string, log *zap.Logger) (*forge.Target, error) {
	token, err := liveSecret("GITHUB_TOKEN")
	if err != nil {
		return nil, err
	} else if token() == "" && f.app == nil {
		log.Info("GITHUB_TOKEN is not set, so nothing is reported to GitHub")
		return nil, nil
	}
	target := &forge.Target{
		Access: forge.Access{Token: token, Transport: f.transport},
		New: func(access forge.Access) (forge.Client, error) {
			return github.New(github.Options{Access: access, App: f.app})
		},
	}
	switch target.Repo, target.API = f.locate(repoURL); {
	case target.Repo == "" && f.api != "":
		return nil, usage("--repo does not tell the repository's name on GitHub; pass --github-repo owner/name")
	case target.Repo == "":
		log.Info("the repository is not on github.com, so nothing is reported; to report, pass --github-api or --github-repo")
		return nil, nil
	}
	if _, err := target.Open(nil); err != nil {
		return nil, usageError{err}
	}
	return target, nil
}

// check refuses the flags that are wrong whatever the secrets are.
func (f *githubFlags) check(repoURL string) error {
	if f.api+f.repo == "" {
		return nil
	}
	repo, api := f.locate(repoURL)
	access := forge.Access{Repo: repo, API: api, Token: func() string { return "unused" }}
	if _, err := github.New(github.Options{Access: access}); err != nil {
		return usageError{err}
	}
	return nil
}
