package render

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

var errNotAllowed = errors.New("the URL is not fetched; commit a copy, or list its prefix in --allow-remote")

// allowlist holds the prefixes of Options.AllowRemote.
type allowlist []address

// address is a web URL in the form in which it is compared.
type address struct {
	origin   string
	segments []string
}

// newAllowlist takes a prefix without a scheme as https. One that is no web, OCI or SSH URL allows nothing.
func newAllowlist(prefixes []string) allowlist {
	var list allowlist
	for _, prefix := range prefixes {
		if prefix = strings.TrimSpace(prefix); !strings.Contains(prefix, "://") {
			prefix = "https://" + prefix
		}
		if parsed, ok := parseAddress(prefix); ok {
			list = append(list, parsed)
		}
	}
	return list
}

// allows matches the scheme, the whole host with its port, and whole path segments.
func (list allowlist) allows(rawURL string) bool {
	target, ok := parseAddress(rawURL)
	return ok && slices.ContainsFunc(list, func(prefix address) bool {
		n := len(prefix.segments)
		return prefix.origin == target.origin && n <= len(target.segments) && slices.Equal(prefix.segments, target.segments[:n])
	})
}

func parseAddress(rawURL string) (address, bool) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" {
		return address{}, false
	}
	defaultPort, web := map[string]string{"http": ":80", "https": ":443", "oci": ":443", "ssh": ":22"}[u.Scheme]
	parsed := address{origin: u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)}
	for _, segment := range strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' }) {
		// Some server would take each of these for a way out of the prefix.
		if strings.HasPrefix(segment, "..") || strings.ContainsAny(segment, `\%`) {
			return address{}, false
		}
		parsed.segments = append(parsed.segments, strings.TrimSuffix(segment, ".git"))
	}
	return parsed, web
}
