package gitlabserver

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// run runs the real git on the repository, with an index of its own.
func (s *Server) run(input string, args ...string) ([]byte, error) {
	command := exec.Command("git", append([]string{"-c", "user.name=" + Bot, "-c", "user.email=testbed@holdfast.invalid"}, args...)...)
	command.Stdin = strings.NewReader(input)
	command.Env = []string{
		"GIT_DIR=" + s.repo.BareDir(), "GIT_INDEX_FILE=" + filepath.Join(s.repo.BareDir(), "stand-in-index"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	}
	return command.Output()
}

func (s *Server) git(input string, args ...string) (string, error) {
	output, err := s.run(input, args...)
	return strings.TrimSpace(string(output)), err
}

type commitRequest struct {
	Branch  string
	Start   string `json:"start_sha"`
	Message string `json:"commit_message"`
	Force   bool
	Actions []action
}

type action struct {
	Action, Content, Encoding string
	Path                      string `json:"file_path"`
	Executable                bool   `json:"execute_filemode"`
}

func (s *Server) addGitRoutes() {
	route(s, "GET /projects/{id}/repository/branches/{branch}", func(call[any]) (int, any) {
		return http.StatusOK, object{"protected": false, "can_push": true, "developers_can_merge": false}
	})
	route(s, "GET /projects/{id}/repository/blobs/{sha}/raw", func(c call[any]) (int, any) {
		if content, err := s.run("", "cat-file", "blob", c.PathValue("sha")); err == nil {
			return http.StatusOK, content
		}
		return http.StatusNotFound, "404 Blob Not Found"
	})
	route(s, "GET /projects/{id}/repository/files/{file_path}", func(c call[any]) (int, any) {
		if entry, _ := s.git("", "ls-tree", c.FormValue("ref"), "--", c.PathValue("file_path")); strings.Contains(entry, " blob ") {
			return http.StatusOK, object{"execute_filemode": strings.HasPrefix(entry, "100755")}
		}
		return http.StatusNotFound, "404 File Not Found"
	})
	route(s, "POST /projects/{id}/repository/commits", func(c call[commitRequest]) (int, any) {
		sha, err := s.commit(c.body)
		if err != nil {
			return http.StatusBadRequest, err.Error()
		}
		return http.StatusCreated, object{"id": sha}
	})
}

func (s *Server) commit(want commitRequest) (string, error) {
	if _, err := s.git("", "rev-parse", "--verify", "refs/heads/"+want.Branch); err == nil && !want.Force {
		return "", errors.New("the branch exists already")
	}
	_, err := s.git("", "read-tree", want.Start)
	for _, a := range want.Actions {
		err = errors.Join(err, s.act(a))
	}
	if err != nil {
		return "", err
	}
	tree, treeErr := s.git("", "write-tree")
	sha, commitErr := s.git(want.Message, "commit-tree", tree, "-p", want.Start)
	_, err = s.git("", "update-ref", "refs/heads/"+want.Branch, sha)
	return sha, errors.Join(treeErr, commitErr, err)
}

func (s *Server) act(a action) error {
	listed, err := s.git("", "ls-files", "--stage", "--", a.Path)
	if err != nil || (listed == "") != (a.Action == "create") {
		return fmt.Errorf("cannot %s %s", a.Action, a.Path)
	}
	entry := strings.Fields(listed + " 100644 -")
	mode, blob := entry[0], entry[1]
	switch a.Action {
	case "delete":
		mode = "0"
	case "chmod":
		mode = map[bool]string{true: "100755", false: "100644"}[a.Executable]
	default:
		content := []byte(strings.ReplaceAll(a.Content, "\r\n", "\n"))
		if a.Encoding == "base64" {
			content, _ = base64.StdEncoding.DecodeString(a.Content)
		}
		blob, _ = s.git(string(content), "hash-object", "-w", "--stdin") // A failure shows below.
	}
	_, err = s.git(mode+" "+blob+"\t"+a.Path+"\n", "update-index", "--index-info")
	return err
}
