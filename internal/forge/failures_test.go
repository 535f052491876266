package forge_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// behind returns a client whose host is the handler.
func (s *suite) behind(t *testing.T, handler http.HandlerFunc) forge.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	target := s.Target
	target.API = server.URL
	return must(target.Open(nil))(t)
}

func (s *suite) failures(t *testing.T) {
	for code, want := range map[int]forge.Reason{
		http.StatusUnauthorized: forge.Unauthorized, http.StatusForbidden: forge.Forbidden, http.StatusNotFound: forge.NotFound,
		http.StatusUnprocessableEntity: forge.Invalid, http.StatusTooManyRequests: forge.RateLimited,
		http.StatusRequestTimeout: forge.Transient, http.StatusBadGateway: forge.Transient, http.StatusOK: forge.Transient,
	} {
		var requests atomic.Int32
		client := s.behind(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1); code == http.StatusTooManyRequests {
				w.Header().Set("Retry-After", "120")
			}
			http.Error(w, "<html>a proxy quotes "+s.Token(), code)
		})
		_, err := client.Repository(t.Context())
		var failed *forge.Error
		require.ErrorAs(t, err, &failed, code)
		assert.Equal(t, want, failed.Reason, code)
		assert.NotContains(t, err.Error(), s.Token())
		assert.EqualValues(t, 1, requests.Load(), "a client does not retry")
		if want == forge.RateLimited {
			assert.InDelta(t, 120, failed.RetryAfter.Seconds(), 60)
		}
	}

	token, target := "expired", s.Target
	target.Token = func() string { return token }
	client := must(target.Open(nil))(t)
	_, err := client.Repository(t.Context())
	assert.Equal(t, forge.Unauthorized, forge.ReasonFor(err), err)
	before := client.Credentials()
	token = s.Token()
	must(client.Repository(t.Context()))(t)
	assert.NotEqual(t, before, client.Credentials())
}

func (s *suite) redirects(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a server that nobody named was sent %s with %v", r.URL, r.Header)
	}))
	defer elsewhere.Close()
	for _, code := range []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect} {
		client := s.behind(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL+r.URL.Path, code) })
		_, err := client.Repository(t.Context())
		assert.True(t, forge.ReasonFor(err).IsRefusal(), err)

		client = s.behind(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				_, _ = w.Write([]byte("{}"))
			} else {
				http.Redirect(w, r, "/moved", code)
			}
		})
		status := forge.Status{SHA: s.first, Context: "x", State: forge.Success}
		assert.Error(t, client.SetStatus(t.Context(), status), "a write that became a read has not succeeded")
	}
}
