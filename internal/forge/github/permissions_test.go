package github_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/github"
)

func TestWhatATokenLacksIsFoundByReading(t *testing.T) {
	const mayPush = `{"pull": true, "push": true}`
	for name, test := range map[string]struct {
		rights, scopes, forbidden string
		want                      []forge.Permission
	}{
		"nothing":            {rights: mayPush, scopes: "gist, repo"},
		"an installation's":  {rights: `{"pull": false, "push": false}`},
		"a reader's":         {rights: `{"pull": true}`, want: []forge.Permission{forge.Statuses, forge.Contents}},
		"a classic one":      {rights: mayPush, scopes: "repo:status", want: []forge.Permission{forge.Issues, forge.Pulls, forge.Contents}},
		"a fine-grained one": {rights: mayPush, forbidden: "/issues", want: []forge.Permission{forge.Issues}},
		"a stranger's":       {forbidden: "/deploy", want: []forge.Permission{forge.Metadata}},
	} {
		api := serve(t, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, http.MethodGet, r.Method)
			if test.scopes != "" {
				w.Header().Set("X-OAuth-Scopes", test.scopes)
			}
			if test.forbidden != "" && strings.HasSuffix(r.URL.Path, test.forbidden) {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = fmt.Fprintf(w, `{"private": true, "default_branch": "main", "permissions": %s}`, test.rights)
		})
		client, err := github.New(github.Options{Access: forge.Access{Repo: "acme/deploy", API: api, Token: func() string { return "t" }}})
		require.NoError(t, err)
		lacking, err := client.Lacks(t.Context())
		require.NoError(t, err, name)
		assert.Equal(t, test.want, lacking, name)
	}
}
