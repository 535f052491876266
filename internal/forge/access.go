package forge

import "net/http"

// Access says where a repository is, and who Holdfast is there.
type Access struct {
	// Repo is the repository's full name, such as "owner/name", and API the base URL.
	Repo, API string
	// Token is asked at each request, so that one that is replaced takes effect.
	Token func() string
	// Transport is http.DefaultTransport if it is nil.
	Transport http.RoundTripper
}

// Target is a repository for which clients can be made.
type Target struct {
	Kind Kind
	Access
	New func(Access) (Client, error)
}

// Open makes a client, and no request. Its requests go through what wrap makes of the transport, unless wrap is nil.
func (t Target) Open(wrap func(http.RoundTripper) http.RoundTripper) (Client, error) {
	if t.Transport == nil {
		t.Transport = http.DefaultTransport
	}
	if wrap != nil {
		t.Transport = wrap(t.Transport)
	}
	return t.New(t.Access)
}
