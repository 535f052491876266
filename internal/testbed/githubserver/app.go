package githubserver

import (
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// tokenLife is so short that clients renew a token for nearly every request.
const tokenLife = 61 * time.Second

func (a *api) isSignedByApp(token string) bool {
	var claims jwt.RegisteredClaims
	key := func(*jwt.Token) (any, error) { return a.options.AppKey, nil }
	_, err := jwt.ParseWithClaims(token, &claims, key, jwt.WithValidMethods([]string{"RS256"}))
	return a.options.AppKey != nil && err == nil && claims.Issuer == "1"
}

func (a *api) getApp(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{"id": 1, "slug": "holdfast"})
}

func (a *api) getInstallation(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{"id": a.installation})
}

func (a *api) createToken(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("installation_id") != strconv.Itoa(a.installation) {
		writeError(w, http.StatusNotFound, "Not Found")
		return
	}
	var scope struct {
		Repositories []string
		IDs          []int `json:"repository_ids"`
	}
	if !a.decode(w, r, &scope) {
		return
	}
	if !slices.Contains(scope.Repositories, path.Base(a.options.Repo)) && !slices.Contains(scope.IDs, repositoryID) {
		writeError(w, http.StatusUnprocessableEntity, "the installation has no such repository")
		return
	}
	writeJSON(w, http.StatusCreated, object{
		"token": a.options.Token, "expires_at": time.Now().Add(tokenLife), "repositories": []object{a.repositoryJSON()},
	})
}
