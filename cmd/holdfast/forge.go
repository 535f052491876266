package main

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/gitea"
	"github.com/holdfast-gitops/holdfast/internal/forge/gitlab"
	"github.com/holdfast-gitops/holdfast/source"
)

const (
	forgeUsage    = "the Git host: github, gitlab or gitea (default: gitlab for gitlab.com, else github)"
	forgeAPIUsage = "URL of the Git host's API (default with --forge gitlab or gitea: the host of --repo)"
)

// forgeFlags say which host Holdfast reports to. GitHub's side is left to githubFlags.
type forgeFlags struct {
	githubFlags
	kind, address, name string
}

func (f *forgeFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.kind, "forge", "", forgeUsage)
	flags.StringVar(&f.address, "forge-api", "", forgeAPIUsage)
	flags.StringVar(&f.name, "forge-repo", "", "the repository's full name on the Git host (default: from --repo)")
	f.githubFlags.register(flags)
}

// resolve returns nil for GitHub, to whose flags it passes the general ones on. The target has no token.
func (f *forgeFlags) resolve(repoURL string) (*forge.Target, error) {
	remote, kind := forge.ParseRemote(repoURL), forge.Kind(f.kind)
	if remote.Host == "altssh.gitlab.com" {
		remote.Host = "gitlab.com"
	}
	namesGitHub := f.api+f.repo != "" || f.appID != 0
	if api := forge.ParseRemote(f.address); kind == "" && !namesGitHub {
		if cmp.Or(api.Host, remote.Host) == "gitlab.com" {
			kind = forge.GitLab
		} else if path := "/" + api.Path; strings.HasSuffix(path, gitlab.APIPath) || strings.HasSuffix(path, gitea.APIPath) {
			return nil, usage("--forge-api does not look like GitHub's; say what the host is with --forge")
		}
	}
	target := &forge.Target{Kind: kind, Access: forge.Access{Transport: f.transport}}
	switch kind {
	case "", forge.GitHub:
		return nil, f.passToGitHub()
	case forge.GitLab:
		target.New = gitlab.New
	case forge.Gitea:
		target.New = gitea.New
	default:
		return nil, usage("--forge must be github, gitlab or gitea; Forgejo counts as gitea")
	}
	if namesGitHub {
		return nil, usage("the --github-* flags are for GitHub; with --forge %s, use --forge-api and --forge-repo", kind)
	}
	if target.API = cmp.Or(f.address, serverOf(remote)); target.API == "" {
		return nil, usage("--repo does not tell where %s is; pass --forge-api with its URL", kind.Host().Name)
	}
	if target.Repo = cmp.Or(f.name, nameOn(kind, remote, forge.ParseRemote(target.API))); target.Repo == "" {
		return nil, usage("--repo does not tell the repository's name on %s; pass --forge-repo owner/name", kind.Host().Name)
	}
	if _, err := target.Open(nil); err != nil {
		return nil, usageError{err}
	}
	return target, nil
}

func (f *forgeFlags) passToGitHub() error {
	if f.address != "" && cmp.Or(f.api, f.address) != f.address || f.name != "" && cmp.Or(f.repo, f.name) != f.name {
		return usage("--forge-api and --forge-repo differ from --github-api and --github-repo; give one of each")
	}
	f.api, f.repo = cmp.Or(f.api, f.address), cmp.Or(f.repo, f.name)
	return nil
}

// serverOf returns "" where a token must not go unless the operator says so: over plain HTTP to another machine, or to GitHub.
func serverOf(remote forge.Remote) string {
	switch {
	case remote.Host == "" || strings.HasSuffix("."+remote.Host, ".github.com"):
		return ""
	case remote.Scheme == "ssh":
		return "https://" + remote.Host
	case isProtected(remote):
		return remote.Scheme + "://" + remote.Host
	}
	return ""
}

func isProtected(remote forge.Remote) bool {
	host := (&url.URL{Host: remote.Host}).Hostname()
	return remote.Scheme == "https" || remote.Scheme == "http" && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// nameOn takes off the folder that the server is installed under. Only GitLab has groups within groups.
func nameOn(kind forge.Kind, remote, api forge.Remote) string {
	name := remote.Path
	if kind != forge.GitLab {
		parts := strings.Split(name, "/")
		name = strings.Join(parts[max(0, len(parts)-2):], "/")
	} else if folder := strings.TrimSuffix("/"+api.Path, gitlab.APIPath); remote.Scheme != "ssh" {
		name = strings.TrimPrefix(strings.TrimPrefix("/"+name, folder+"/"), "/")
	}
	if !strings.Contains(name, "/") {
		return ""
	}
	return name
}

// authorize gives the host's token only to the server that has its API, and only if the remote has none of its own.
func (f *forgeFlags) authorize(remote *source.Options) error {
	target, err := f.resolve(remote.URL)
	if err != nil {
		return err
	} else if target == nil {
		return f.githubFlags.authorize(remote)
	}
	repository := forge.ParseRemote(remote.URL)
	if remote.Token != "" || !isProtected(repository) || !repository.SameServer(forge.ParseRemote(target.API)) || hasPassword(remote.URL) {
		return nil
	}
	return fetchWith(remote, target.Kind.Host().TokenVariable)
}

func hasPassword(address string) (has bool) {
	if parsed, err := url.Parse(address); err == nil {
		_, has = parsed.User.Password()
	}
	return has
}

// target returns nil where there are no credentials, or nothing says which host has the repository.
func (f *forgeFlags) target(repoURL string, log *zap.Logger) (*forge.Target, error) {
	target, err := f.resolve(repoURL)
	if err != nil {
		return nil, err
	} else if target == nil {
		if target, err = f.githubFlags.target(repoURL, log); target != nil {
			target.Kind = forge.GitHub
		} else if f.kind == "" {
			warnOfUnusedTokens(log)
		}
		return target, err
	}
	host := target.Kind.Host()
	if target.Token, err = liveSecret(host.TokenVariable); err != nil {
		return nil, err
	} else if target.Token() == "" {
		log.Info(host.TokenVariable + " is not set, so nothing is reported to " + host.Name)
		return nil, nil
	}
	return target, nil
}

func warnOfUnusedTokens(log *zap.Logger) {
	for _, kind := range []forge.Kind{forge.GitLab, forge.Gitea} {
		if variable := kind.Host().TokenVariable; os.Getenv(variable)+os.Getenv(variable+"_FILE") != "" {
			log.Warn(variable + " is set but not used; to report there, pass --forge " + string(kind))
		}
	}
}

// check refuses the flags that are wrong whatever the secrets are.
func (f *forgeFlags) check(repoURL string) error {
	if target, err := f.resolve(repoURL); err != nil || target != nil {
		return err
	}
	return f.githubFlags.check(repoURL)
}
