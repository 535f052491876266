// Package rest is what the clients for GitLab and Gitea share. Its HTTP client adds the token and turns each refusal into a
// *forge.Error, so that neither depends on what its host's library makes of a reply.
package rest

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

const (
	requestTimeout = 20 * time.Second
	maxRedirects   = 3
)

// Base returns the server's address without apiPath, which api may end in.
func Base(api, apiPath string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSuffix(strings.TrimRight(api, "/"), apiPath))
	if err != nil || base.Host == "" || base.User != nil || base.RawQuery+base.Fragment != "" ||
		base.Scheme != "https" && base.Scheme != "http" {
		return nil, errors.New("the API's address is not an HTTP or HTTPS URL without credentials or a query; correct --forge-api")
	}
	return base, nil
}

// NewClient returns a client that talks only to the scheme, host and port of base. Authorize puts the token into a header.
func NewClient(host forge.Host, base *url.URL, access forge.Access, authorize func(header http.Header, token string)) *http.Client {
	t := &transport{Access: access, host: host, base: base, authorize: authorize}
	if t.Transport == nil {
		t.Transport = http.DefaultTransport
	}
	return &http.Client{Transport: t, Timeout: requestTimeout, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return &forge.Error{Reason: forge.Refused, Message: "the API redirects without end; correct --forge-api"}
		}
		return nil
	}}
}

type transport struct {
	forge.Access
	host      forge.Host
	base      *url.URL
	authorize func(http.Header, string)
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	token := t.Token()
	if err := t.check(request.URL, token); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "holdfast")
	t.authorize(request.Header, token)
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return response, nil
	case response.Header.Get("Location") != "" && isMove(code, request.Method):
		// With any other code, net/http would turn a write to a renamed repository into a read that succeeds.
		response.StatusCode = http.StatusPermanentRedirect
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	return nil, refusal(request, response, token)
}

func (t *transport) check(address *url.URL, token string) error {
	if address.Scheme != t.base.Scheme || !strings.EqualFold(address.Host, t.base.Host) {
		message := fmt.Sprintf("the API redirects to %s://%s, which is not sent the token; if that is %s, name it with --forge-api",
			address.Scheme, address.Host, t.host.Name)
		return &forge.Error{Reason: forge.Refused, Message: message}
	}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return &forge.Error{Reason: forge.Unauthorized, Message: t.host.TokenVariable + " is empty or holds a character that no token has"}
	}
	return nil
}

// isMove reports whether a redirect asks for the same request at another address.
func isMove(code int, method string) bool {
	return code == http.StatusMovedPermanently || code == http.StatusTemporaryRedirect || code == http.StatusPermanentRedirect ||
		code == http.StatusFound && method == http.MethodGet
}
