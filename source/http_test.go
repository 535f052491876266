package source

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// front puts a handler before the Git server, and returns the repository's URL.
func (f *fixture) front(handle func(w http.ResponseWriter, r *http.Request, git http.Handler)) string {
	git := f.server.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, git) }))
	f.t.Cleanup(server.Close)
	return server.URL + "/shop.git"
}

// peek returns a request's body and leaves it to be read again.
func peek(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}

func TestHTTPSNeedsTheTokenAndTheAuthority(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commit("First", nil)
	assert.ErrorContains(t, fetchError(t, Options{URL: f.HTTPSURL(), Token: f.server.Token()}), "--git-ca-file")
	assert.ErrorContains(t, fetchError(t, Options{URL: f.HTTPSURL(), CABundle: f.server.CABundle()}), "HOLDFAST_GIT_TOKEN")

	remote := open(t, Options{URL: strings.Replace(f.HTTPSURL(), "://", "://user:"+f.server.Token()+"@", 1), CABundle: f.server.CABundle()})
	assert.NotEmpty(t, fetch(t, remote).Revision())
	assert.Equal(t, f.HTTPSURL(), remote.URL())
}

func TestErrorsHoldNoCredentials(t *testing.T) {
	t.Parallel()
	const token = "s3cr3t-t0ken"
	echo := newFixture(t).front(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		user, password, _ := r.BasicAuth()
		http.Error(w, "bad login "+user+" "+password+" "+r.Header.Get("Authorization"), http.StatusForbidden)
	})
	for _, options := range []Options{
		{URL: echo, Token: token},
		{URL: strings.Replace(echo, "://", "://user:"+token+"@", 1)},
		{URL: strings.Replace(echo, "://", "://"+token+"@", 1)},
	} {
		err := fetchError(t, options)
		assert.ErrorContains(t, err, "bad login")
		assert.ErrorContains(t, err, "Basic ***")
		assert.NotContains(t, err.Error(), token)
	}
}

func TestTheTokenFollowsARedirectOnlyOnTheSameServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	sha := f.commit("First", nil)
	var leaked atomic.Bool
	elsewhere := f.front(func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		git.ServeHTTP(w, r)
	})
	home := f.front(func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if _, password, _ := r.BasicAuth(); password != "token" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if rest, ok := strings.CutPrefix(r.RequestURI, "/renamed.git"); ok {
			http.Redirect(w, r, "/shop.git"+rest, http.StatusMovedPermanently)
		} else if rest, ok := strings.CutPrefix(r.RequestURI, "/moved.git"); ok {
			http.Redirect(w, r, elsewhere+rest, http.StatusMovedPermanently)
		} else {
			git.ServeHTTP(w, r)
		}
	})
	for _, name := range []string{"renamed.git", "moved.git"} {
		remote := open(t, Options{URL: strings.Replace(home, "shop.git", name, 1), Token: "token"})
		assert.Equal(t, sha, fetch(t, remote).Revision(), name)
	}
	assert.False(t, leaked.Load())
}

func TestARedirectFromHTTPSToHTTPIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	server := httptest.NewTLSServer(http.RedirectHandler(f.URL()+"/info/refs?service=git-upload-pack", http.StatusFound))
	defer server.Close()
	// All test servers share one certificate.
	assert.ErrorContains(t, fetchError(t, Options{URL: server.URL, CABundle: f.server.CABundle()}), "from HTTPS to plain HTTP")
	assert.Zero(t, f.server.Requests())
}

func TestALoginPageIsNotTakenForARepository(t *testing.T) {
	t.Parallel()
	url := newFixture(t).front(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, "<html>Sign in</html>")
	})
	assert.ErrorContains(t, fetchError(t, Options{URL: url}), "needs no browser login")
}

func TestAServerThatDemandsMultiAckIsFollowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	remote := open(t, Options{URL: f.front(func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if r.Method == http.MethodPost && !strings.Contains(peek(r), "multi_ack") {
			http.Error(w, "clients must support multi-ack", http.StatusBadRequest)
			return
		}
		git.ServeHTTP(w, r)
	})})
	for range 3 {
		sha := f.commit("Change", contents{"a": noise(10)})
		assert.Equal(t, sha, fetch(t, remote).Revision())
	}
	assert.Equal(t, 6, f.server.Requests(), "no download was tried twice")
}

func TestTroubleWithAnIncrementalFetchFallsBackToAFreshOne(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]func(w http.ResponseWriter, answer []byte){
		"refused": func(w http.ResponseWriter, _ []byte) { w.WriteHeader(http.StatusBadRequest) },
		"cut off": func(w http.ResponseWriter, answer []byte) { _, _ = w.Write(answer[:len(answer)-60]) },
		"corrupted": func(w http.ResponseWriter, answer []byte) {
			answer[len(answer)-60] ^= 0xff
			_, _ = w.Write(answer)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			remote := open(t, Options{URL: f.front(func(w http.ResponseWriter, r *http.Request, git http.Handler) {
				if !strings.Contains(peek(r), "have ") {
					git.ServeHTTP(w, r)
					return
				}
				answer := httptest.NewRecorder()
				git.ServeHTTP(answer, r)
				w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
				trouble(w, answer.Body.Bytes())
			})})
			f.commit("First", contents{"a": "1"})
			fetch(t, remote)
			f.commit("Second", contents{"a": "2"})
			require.Equal(t, "2", read(t, fetch(t, remote), "a"))
			assert.Equal(t, 6, f.server.Requests())
		})
	}
}
