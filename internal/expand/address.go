package expand

import (
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// address is a Git URL without what varies among the spellings of one repository.
type address struct {
	host, path string
	// port is zero for the protocol's own. Web says that this is HTTP or HTTPS.
	port int
	web  bool
}

// sshHosts maps the hosts that forges serve SSH from to those of their sites.
var sshHosts = map[string]string{
	"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com", "altssh.bitbucket.org": "bitbucket.org",
	"ssh.dev.azure.com": "dev.azure.com",
}

// addressOf returns the zero value for what is no URL.
func addressOf(url string) address {
	endpoint, err := transport.NewEndpoint(strings.TrimSpace(url))
	if url == "" || err != nil {
		return address{}
	}
	a := address{host: strings.ToLower(endpoint.Host), port: endpoint.Port, web: strings.HasPrefix(endpoint.Protocol, "http")}
	if a.path = strings.TrimSuffix(path.Join("/", endpoint.Path), ".git"); endpoint.Protocol == "file" {
		return address{path: strings.TrimSuffix(a.path, "/")}
	}
	if site, found := sshHosts[a.host]; found {
		a.host, a.port = site, 0
	}
	if a.host = strings.TrimPrefix(a.host, "www."); a.web && (a.port == 80 || a.port == 443) || !a.web && a.port == 22 {
		a.port = 0
	}
	if a.path = strings.ToLower(a.path); a.host == "dev.azure.com" {
		a.path = strings.Replace(strings.Replace(a.path, "/_git/", "/", 1), "/v3/", "/", 1)
	} else if rest, isBitbucket := strings.CutPrefix(a.path, "/scm/"); isBitbucket && a.web && strings.Contains(rest, "/") {
		a.path = "/" + rest
	}
	return a
}

// isSameAs compares ports within a protocol only, since a forge serves SSH and HTTPS at different ones.
func (a address) isSameAs(other address) bool {
	return a.path != "" && a.host == other.host && a.path == other.path && (a.web != other.web || a.port == other.port)
}
