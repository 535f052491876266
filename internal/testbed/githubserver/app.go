package githubserver

import (
	"net/http"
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
	writeJSON(w, http.StatusOK, object{"id": 7})
}

func (a *api) createToken(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("installation_id") != "7" {
		writeError(w, http.StatusNotFound, "Not Found")
		return
	}
	writeJSON(w, http.StatusCreated, object{"token": a.options.Token, "expires_at": time.Now().Add(tokenLife)})
}
