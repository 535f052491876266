package forge

import (
	"cmp"
	"net/url"
	"strings"
)

// Remote is the address of a repository, as Git takes it.
type Remote struct {
	// Scheme is "ssh" for Git's short form too. Host has the port for HTTP and HTTPS only, and only if it is not the default.
	Scheme, Host string
	// Path has no slash at either end, and no ".git".
	Path string
}

// ParseRemote gives the zero one for a local path.
func ParseRemote(address string) Remote {
	if host, path, isShort := strings.Cut(address, ":"); isShort && !strings.HasPrefix(path, "//") && !strings.Contains(host, "/") {
		address = "ssh://" + host + "/" + path
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme == "file" {
		return Remote{}
	}
	remote := Remote{Scheme: parsed.Scheme, Path: strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git")}
	port := cmp.Or(map[string]string{"http": "80", "https": "443"}[parsed.Scheme], parsed.Port())
	remote.Host = strings.ToLower(strings.TrimSuffix(parsed.Host, ":"+port))
	return remote
}

// SameServer reports whether both have one scheme, host and port.
func (r Remote) SameServer(other Remote) bool {
	return r.Host != "" && r.Scheme == other.Scheme && r.Host == other.Host
}
