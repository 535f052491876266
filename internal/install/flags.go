package install

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// checkFlags refuses what a pod cannot use, and credentials, since every viewer reads the
// ConfigMap. Its errors quote no value.
func checkFlags(flags map[string]string) error {
	if flags["branch"] != "" && flags["tag"] != "" {
		return errors.New("a branch and a tag exclude each other; give one of them")
	}
	for _, flag := range []string{"branch", "tag"} {
		if flags[flag] != "" && plumbing.NewBranchReferenceName(flags[flag]).Validate() != nil {
			return fmt.Errorf("the %s is not a name that Git allows", flag)
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		if flag != "repo" && slices.ContainsFunc(strings.Split(flags[flag], ","), mayHoldCredentials) {
			return fmt.Errorf("--set %s may hold credentials, which do not belong in a ConfigMap; put it into the Secret %s as %s",
				flag, name, variable(flag))
		}
	}
	return checkRepo(flags["repo"])
}

func checkRepo(repo string) error {
	endpoint, err := transport.NewEndpoint(repo)
	switch {
	case repo == "":
		return errors.New("name the repository with --repo or HOLDFAST_REPO")
	case err != nil || !slices.Contains([]string{"https", "http", "ssh"}, endpoint.Protocol) || endpoint.Host == "":
		return errors.New("--repo is not a URL that a pod can fetch; write https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH")
	case endpoint.Password != "" || strings.Contains(endpoint.User, ":") || endpoint.Protocol != "ssh" && mayHoldCredentials(repo):
		return fmt.Errorf("--repo holds credentials, which do not belong in a ConfigMap; "+
			"remove them, put the token into the Secret %s as HOLDFAST_GIT_TOKEN, "+
			"and give a user's name with --set git-username=NAME", name)
	}
	return nil
}

// mayHoldCredentials counts in a query, and a lone user that is not plainly a name, since tokens are passed as either.
func mayHoldCredentials(value string) bool {
	if !strings.Contains(value, "://") {
		return strings.Contains(value, "AGE-SECRET-KEY-") || strings.Contains(value, "PRIVATE KEY")
	}
	address, err := url.Parse(strings.TrimSpace(value))
	if err != nil || address.RawQuery != "" || address.Fragment != "" {
		return true
	}
	_, hasPassword := address.User.Password()
	return hasPassword || address.User != nil && address.Scheme != "ssh" && !isUserName(address)
}

// isUserName tells the user that Azure DevOps and Bitbucket put into a clone URL from a token, which is long and random.
func isUserName(address *url.URL) bool {
	user := address.User.Username()
	owner, _, _ := strings.Cut(strings.TrimPrefix(address.Path, "/"), "/")
	lower := strings.ToLower(user)
	return strings.EqualFold(user, owner) || len(user) < 20 && user != strings.ToUpper(user) ||
		len(user) <= 30 && user == lower && !strings.ContainsAny(user, "0123456789")
}
