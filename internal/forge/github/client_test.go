package github_test

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/keyutil"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/github"
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

func serve(t *testing.T, handle http.HandlerFunc) (url string) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAFailureHasAReasonAndNoToken(t *testing.T) {
	for _, test := range []struct {
		code   int
		header http.Header
		reason forge.Reason
		wait   time.Duration
	}{
		{code: 400, reason: forge.Refused},
		{code: 401, reason: forge.Unauthorized},
		{code: 403, reason: forge.Forbidden},
		{code: 404, reason: forge.NotFound},
		{code: 408, reason: forge.Transient},
		{code: 410, reason: forge.Gone},
		{code: 422, reason: forge.Invalid},
		{503, http.Header{"Retry-After": {"7"}}, forge.Transient, 0},
		{403, http.Header{"Retry-After": {"7"}}, forge.RateLimited, 7 * time.Second},
		{429, nil, forge.RateLimited, time.Minute},
		{429, http.Header{"Retry-After": {"86400"}}, forge.RateLimited, time.Hour},
		{429, http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"1"}}, forge.RateLimited, time.Second},
	} {
		api := serve(t, func(w http.ResponseWriter, r *http.Request) {
			for name := range test.header {
				w.Header().Set(name, test.header.Get(name))
			}
			w.WriteHeader(test.code)
			_, _ = fmt.Fprintf(w, `{"message": %q}`, r.Header.Get("Authorization"))
		})
		access := forge.Access{Repo: "acme/deploy", API: api, Token: func() string { return "s3cr3t" }}
		client, err := github.New(github.Options{Access: access})
		require.NoError(t, err)
		_, err = client.Repository(t.Context())
		var failed *forge.Error
		require.ErrorAs(t, err, &failed)
		assert.Equal(t, test.reason, failed.Reason, test)
		assert.Equal(t, test.wait, failed.RetryAfter, test)
		assert.Contains(t, failed.Message, "Bearer (token)")
	}
}

func appKey(t *testing.T) secretfile.Source {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	require.NoError(t, err)
	return secretfile.Source{Content: encoded}
}

func TestAnAppReplacesATokenThatIsTurnedAwayBeforeItsEnd(t *testing.T) {
	var installation atomic.Int32 // It is 0 during an outage.
	installation.Store(1)
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch now := installation.Load(); {
		case now == 0:
			w.WriteHeader(http.StatusBadGateway)
		case strings.Contains(r.URL.Path, "/installation"):
			_, _ = fmt.Fprintf(w, `{"id": %d, "token": "of-%[1]d", "expires_at": %q}`, now, time.Now().Add(time.Hour).Format(time.RFC3339))
		case r.Header.Get("Authorization") != fmt.Sprint("Bearer of-", now):
			w.WriteHeader(http.StatusNotFound)
		}
	})
	open := func() (*github.App, forge.Client) {
		app, err := github.NewApp(api, "acme/deploy", 1, appKey(t), nil)
		require.NoError(t, err)
		client, err := github.New(github.Options{Access: forge.Access{Repo: "acme/deploy", API: api}, App: app})
		require.NoError(t, err)
		require.NoError(t, client.SetStatus(t.Context(), forge.Status{SHA: "a"}))
		return app, client
	}
	_, client := open()
	installation.Store(2)
	require.NoError(t, client.SetStatus(t.Context(), forge.Status{SHA: "a"}))

	app, _ := open()
	installation.Store(0)
	require.True(t, app.Doubt())
	token, err := app.Token(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "of-2", token)
}

func TestAnAppAsksForATokenForTheOneRepository(t *testing.T) {
	app, err := github.NewApp(serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, `{"id": 7, "token": %q}`, body)
	}), "acme/deploy", 1, appKey(t), nil)
	require.NoError(t, err)
	echoed, err := app.Token(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, `{"repositories": ["deploy"]}`, echoed)
}
