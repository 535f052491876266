package status

import (
	"net/url"
	"strings"
)

// URL is the repository's for showing. Holdfast stores none with a password, but the state is not Holdfast's alone to write.
func (s Source) URL() string {
	scheme, rest, hasScheme := strings.Cut(s.Repo, "://")
	if !hasScheme {
		return s.Repo
	} else if parsed, err := url.Parse(s.Repo); err == nil && scheme == "ssh" {
		return parsed.Redacted()
	} else if err != nil || parsed.User != nil { // Otherwise an @ is the path's own, and what follows it is no host.
		rest = rest[strings.LastIndex(rest, "@")+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}

// String names the repository and the ref, or is empty.
func (s Source) String() string {
	if s.Repo == "" {
		return ""
	}
	return s.URL() + " at " + strings.TrimPrefix(s.Ref, "refs/heads/")
}
