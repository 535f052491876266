package githubserver

import (
	"cmp"
	"net/http"
	"strings"
)

func (a *api) login() string {
	if a.options.InstallationToken {
		return "holdfast[bot]"
	}
	return "holdfast-user"
}

func (a *api) webURL() string { return a.url + "/" + a.options.Repo }

func (a *api) authorized(w http.ResponseWriter, r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	valid := token == a.options.Token
	path := strings.TrimPrefix(r.URL.Path, enterprisePrefix)
	if strings.HasPrefix(path, "/app") || strings.HasSuffix(path, "/installation") {
		valid = a.isSignedByApp(token)
	}
	if valid && (strings.EqualFold(scheme, "bearer") || strings.EqualFold(scheme, "token")) {
		return true
	}
	writeError(w, http.StatusUnauthorized, "Bad credentials")
	return false
}

func (a *api) knowsRepository(w http.ResponseWriter, r *http.Request) bool {
	owner := r.PathValue("owner")
	if owner == "" || strings.EqualFold(owner+"/"+r.PathValue("repo"), a.options.Repo) {
		return true
	}
	writeError(w, http.StatusNotFound, "Not Found")
	return false
}

func (a *api) getUser(w http.ResponseWriter, _ *http.Request) {
	if a.options.InstallationToken {
		writeError(w, http.StatusForbidden, "an installation token has no user")
		return
	}
	writeJSON(w, http.StatusOK, userJSON(a.login()))
}

func (a *api) getRepository(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, a.repositoryJSON())
}

func (a *api) repositoryJSON() object {
	return object{
		"id": repositoryID, "full_name": a.options.Repo, "html_url": a.webURL(), "private": a.options.Private, "default_branch": "main",
		"has_issues": !a.faults.issuesDisabled,
		// go-github v60 takes only text for a property.
		"custom_properties": object{"teams": []string{"platform", "shop"}, "tier": "gold", "retired": nil},
	}
}

func (a *api) getPermission(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, object{"permission": cmp.Or(a.options.Permissions[r.PathValue("username")], "read")})
}

func userJSON(login string) object {
	if strings.HasSuffix(login, "[bot]") {
		return object{"login": login, "type": "Bot"}
	}
	return object{"login": login, "type": "User"}
}
