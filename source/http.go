package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

const (
	refsPath     = "/info/refs"
	maxRedirects = 5
)

// httpOrigin is a server that speaks Git's smart HTTP protocol.
type httpOrigin struct {
	address *url.URL // without credentials
	user    string
	// password is replaced by what renew returns, if that is set.
	password atomic.Pointer[string]
	renew    func(context.Context) (string, error)
	refused  func()
	// anonymous says that the server turned away a user name that has no password, and serves those who give none.
	anonymous atomic.Bool
	client    *http.Client
}

func newHTTPOrigin(address *url.URL, options Options) (*httpOrigin, error) {
	o := &httpOrigin{
		address: address, user: cmp.Or(options.Username, address.User.Username()), renew: options.TokenFunc, refused: options.TokenRefused,
	}
	password, _ := address.User.Password()
	address.User = nil
	// A token that came from a file often ends in a newline.
	password = cmp.Or(strings.TrimSpace(options.Token), password)
	if o.password.Store(&password); password != "" || o.renew != nil {
		o.user = cmp.Or(o.user, "x-access-token")
	}
	if o.user != "" && address.Scheme == "http" && !isLoopback(address.Hostname()) {
		return nil, errors.New("credentials are not sent over plain HTTP: use an https:// URL for --repo, or remove them")
	}

	authorities := secretfile.Source{Setting: "--git-ca-file", File: options.CABundleFile, Content: options.CABundle}
	transport, err := secretfile.Trusting(authorities)
	if err != nil {
		return nil, err
	}
	o.client = &http.Client{Transport: transport, CheckRedirect: o.checkRedirect}
	return o, nil
}

func (o *httpOrigin) url() string { return o.address.String() }

func (o *httpOrigin) close() { o.client.CloseIdleConnections() }

func (o *httpOrigin) connect(ctx context.Context) (session, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if o.renew != nil {
		token, err := o.renew(ctx)
		if err != nil {
			return nil, err
		}
		o.password.Store(&token)
	}
	listing := strings.TrimRight(o.url(), "/") + refsPath + "?service=git-upload-pack"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, listing, nil)
	if err != nil {
		return nil, err
	}
	response, err := o.list(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	refs, err := readRefs(response.Body)
	if err != nil {
		return nil, err
	}
	// A renamed repository redirects the listing, and is then asked directly.
	moved := *response.Request.URL
	moved.RawQuery = ""
	return &serverSession{uploadPack: &httpUploadPack{origin: o, base: strings.TrimSuffix(moved.String(), refsPath)}, refs: refs}, nil
}

// list sends the first request of a session. A lone user name may be a token, but Azure DevOps and Bitbucket
// also put one into the clone URLs of public repositories, for which no login is right and a wrong one is refused.
func (o *httpOrigin) list(request *http.Request) (*http.Response, error) {
	const advertisement = "application/x-git-upload-pack-advertisement"
	response, err := o.send(request, advertisement)
	switch _, denied := errors.AsType[deniedError](err); {
	case denied && o.refused != nil:
		o.refused()
	case denied && o.user != "" && *o.password.Load() == "":
		wasAnonymous := o.anonymous.Swap(!o.anonymous.Load())
		if response, otherErr := o.send(request.Clone(request.Context()), advertisement); otherErr == nil {
			return response, nil
		}
		o.anonymous.Store(wasAnonymous)
	}
	return response, err
}

// deniedError is an answer that other credentials may change.
type deniedError struct{ error }

// send returns a response only if it is a success of the expected type.
func (o *httpOrigin) send(request *http.Request, expectedType string) (*http.Response, error) {
	o.authorize(request)
	// Some hosts serve the smart protocol only to agents named git/.
	request.Header.Set("User-Agent", "git/holdfast")
	response, err := o.client.Do(request)
	if err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // a redirect's URL may hold a secret
		}
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return nil, fmt.Errorf("%w; if the server has a private authority, set --git-ca-file", err)
		}
		return nil, err
	}
	contentType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if response.StatusCode == http.StatusOK && contentType == expectedType {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()

	failure := fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if contentType == "text/plain" {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10))
		// Redact before cutting, or half a secret could remain.
		line, _, _ := strings.Cut(o.redact(string(body)), "\n")
		failure += serverSaid(line[:min(len(line), 200)])
	}
	switch response.StatusCode {
	case http.StatusOK:
		return nil, fmt.Errorf("the answer is %q, not Git's protocol: check that --repo is the clone URL and needs no browser login",
			contentType)
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNonAuthoritativeInfo: // The last is Azure DevOps' login page.
		return nil, deniedError{fmt.Errorf("%s: set HOLDFAST_GIT_TOKEN to a token that may read the repository", failure)}
	case http.StatusNotFound:
		return nil, deniedError{fmt.Errorf("%s: check --repo, and for a private repository HOLDFAST_GIT_TOKEN", failure)}
	}
	return nil, errors.New(failure)
}

// authorize gives credentials only to the scheme, host and port that were
// configured. net/http alone would also pass them to other ports and subdomains.
func (o *httpOrigin) authorize(request *http.Request) {
	request.Header.Del("Authorization")
	isOwn := request.URL.Scheme == o.address.Scheme && strings.EqualFold(request.URL.Host, o.address.Host)
	if o.user != "" && isOwn && !o.anonymous.Load() {
		request.SetBasicAuth(o.user, *o.password.Load())
	}
}

func (o *httpOrigin) checkRedirect(request *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return errors.New("too many redirects: set --repo to the repository's present URL")
	case via[0].Method != http.MethodGet:
		return errors.New("the download was redirected: set --repo to the repository's present URL")
	case via[len(via)-1].URL.Scheme == "https" && request.URL.Scheme != "https":
		return errors.New("refusing a redirect from HTTPS to plain HTTP")
	}
	o.authorize(request)
	return nil
}

// redact hides the secret, which is the user name if there is no password.
func (o *httpOrigin) redact(text string) string {
	password := *o.password.Load()
	secret := cmp.Or(password, o.user)
	if secret == "" {
		return text
	}
	encoded := &http.Request{Header: http.Header{}}
	encoded.SetBasicAuth(o.user, password)
	return strings.NewReplacer(strings.TrimPrefix(encoded.Header.Get("Authorization"), "Basic "), "***", secret, "***").Replace(text)
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

type httpUploadPack struct {
	origin *httpOrigin
	base   string
}

func (w *httpUploadPack) exchange(ctx context.Context, body []byte) (io.ReadCloser, error) {
	const resultType = "application/x-git-upload-pack-result"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.base+"/git-upload-pack", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
	request.Header.Set("Accept", resultType)
	response, err := w.origin.send(request, resultType)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (w *httpUploadPack) close() {}
