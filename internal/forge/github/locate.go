package github

import (
	"net/url"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// PublicAPI is the base URL of github.com's API.
const PublicAPI = "https://api.github.com/"

var (
	repoPattern = lazy.MustCompile(`^[\w.-]*\w[\w.-]*/[\w.-]*[\w-][\w.-]*$`)
	// scpPattern is Git's short form of an SSH address: user@host:path.
	scpPattern = lazy.MustCompile(`^(?:[^@/:]+@)?([^@/:]+):(.+)$`)
)

// Locate returns owner/name and the API's base URL for a clone URL on
// github.com. Any other host gives false, because the token must not go to a
// host that the operator did not name as GitHub.
func Locate(repoURL string) (repo, api string, ok bool) {
	host, path := splitRemote(repoURL)
	switch strings.ToLower(host) {
	case "github.com", "www.github.com", "ssh.github.com":
		if repoPattern.MatchString(path) {
			return path, PublicAPI, true
		}
	}
	return "", "", false
}

// RepoName returns the last two path elements of a remote URL on any host, for
// use with an API that the operator named. A local path gives false.
func RepoName(repoURL string) (string, bool) {
	host, path := splitRemote(repoURL)
	elements := strings.Split(path, "/")
	repo := strings.Join(elements[max(0, len(elements)-2):], "/")
	if host == "" || !repoPattern.MatchString(repo) {
		return "", false
	}
	return repo, true
}

func splitRemote(remote string) (host, path string) {
	if strings.Contains(remote, "://") {
		parsed, err := url.Parse(remote)
		if err != nil || parsed.Scheme == "file" {
			return "", ""
		}
		host, path = parsed.Hostname(), parsed.Path
	} else if match := scpPattern.FindStringSubmatch(remote); match != nil {
		host, path = match[1], match[2]
	}
	return host, strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}
