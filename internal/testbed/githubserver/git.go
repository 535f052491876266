package githubserver

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// git runs the real program on the repository, with an index of its own.
func (a *api) git(input string, args ...string) (string, error) {
	if a.options.GitDir == "" {
		return "", errors.New("the stand-in was given no repository")
	}
	identity := []string{"-c", "user.name=" + a.login(), "-c", "user.email=testbed@holdfast.invalid"}
	command := exec.Command("git", append(identity, args...)...)
	command.Stdin = strings.NewReader(input)
	command.Env = []string{
		"GIT_DIR=" + a.options.GitDir, "GIT_INDEX_FILE=" + filepath.Join(a.options.GitDir, "stand-in-index"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	}
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %s", args[0], output)
	}
	return strings.TrimSpace(string(output)), nil
}

func (a *api) createTree(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Base string `json:"base_tree"`
		Tree []struct {
			Path, Mode, SHA string
			Content         *string
		}
	}
	if !a.decode(w, r, &request) {
		return
	}
	_, err := a.git("", "read-tree", request.Base)
	problems, entries := []error{err}, ""
	for _, entry := range request.Tree {
		mode, blob := "0", strings.Repeat("0", 40)
		if entry.Content != nil {
			mode = entry.Mode
			blob, err = a.git(*entry.Content, "hash-object", "-w", "--stdin")
		} else if entry.SHA != "" {
			mode, blob = entry.Mode, entry.SHA
		}
		problems, entries = append(problems, err), entries+mode+" "+blob+"\t"+entry.Path+"\n"
	}
	_, indexErr := a.git(entries, "update-index", "--index-info")
	if sha, err := a.git("", "write-tree"); a.passes(w, r, append(problems, indexErr, err)...) {
		writeJSON(w, http.StatusCreated, object{"sha": sha})
	}
}

func (a *api) createCommit(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Message, Tree string
		Parents       []string
	}
	if !a.decode(w, r, &request) {
		return
	}
	args := []string{"commit-tree", request.Tree}
	for _, parent := range request.Parents {
		args = append(args, "-p", parent)
	}
	if sha, err := a.git(request.Message, args...); a.passes(w, r, err) {
		writeJSON(w, http.StatusCreated, object{"sha": sha})
	}
}

func (a *api) createRef(w http.ResponseWriter, r *http.Request) {
	var request struct{ Ref, SHA string }
	if !a.decode(w, r, &request) {
		return
	}
	if _, err := a.git("", "update-ref", request.Ref, request.SHA, ""); err != nil {
		writeError(w, http.StatusUnprocessableEntity, err.Error())
		return
	}
	writeJSON(w, http.StatusCreated, object{"ref": request.Ref})
}

func (a *api) updateRef(w http.ResponseWriter, r *http.Request) {
	var request struct{ SHA string }
	if !a.decode(w, r, &request) {
		return
	}
	if _, err := a.git("", "update-ref", "refs/"+r.PathValue("ref"), request.SHA); a.passes(w, r, err) {
		writeJSON(w, http.StatusOK, object{"ref": "refs/" + r.PathValue("ref")})
	}
}
