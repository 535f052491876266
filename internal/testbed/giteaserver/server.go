// Package giteaserver runs the real Gitea for the tests and the demo: on loopback, with SQLite, and with all that would reach
// another machine turned off.
package giteaserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
)

// Admin is the user that Start creates.
const Admin = "operator"

// settings takes the folder, the port and git's path. Gitea must be told that it may run as root, as tests in a container do.
const settings = `RUN_MODE = prod
WORK_PATH = %[1]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
LOCAL_ROOT_URL = http://127.0.0.1:%[2]d/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_TIMEOUT = 60000
SQLITE_JOURNAL_MODE = WAL
[git]
PATH = %[3]s
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
DISABLE_REGISTRATION = true
[openid]
ENABLE_OPENID_SIGNIN = false
[oauth2]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[repository]
DISABLE_MIGRATIONS = true
[mirror]
ENABLED = false
[actions]
ENABLED = false
[packages]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// Server is a running Gitea. Its methods may be called concurrently.
type Server struct {
	// URL has no trailing slash. Password is that of every user.
	URL, Password string
	// Close stops the server.
	Close func()
}

// Start keeps all of the server's files in dir.
func Start(ctx context.Context, dir string) (*Server, error) {
	program, err := controlplane.Tool("gitea")
	if err != nil {
		return nil, err
	}
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("start Gitea: %w", err)
	}
	port, err := controlplane.FreePort()
	if err != nil {
		return nil, err
	}
	config := filepath.Join(dir, "app.ini")
	if err := os.WriteFile(config, fmt.Appendf(nil, settings, dir, port, git), 0o600); err != nil {
		return nil, err
	}
	s := &Server{URL: fmt.Sprintf("http://127.0.0.1:%d", port), Password: rand.Text()}
	ready := func(ctx context.Context) error { return s.Call(ctx, "", "GET", "/version", nil, nil) }
	if s.Close, err = controlplane.StartServer(ctx, dir, "gitea", ready, "--config", config, "web"); err != nil {
		return nil, err
	}
	create := exec.CommandContext(ctx, program, "--config", config, "admin", "user", "create", "--admin", "--username", Admin,
		"--password", s.Password, "--email", Admin+"@holdfast.invalid", "--must-change-password=false")
	create.Dir, create.Env = dir, []string{"HOME=" + dir}
	if output, err := create.CombinedOutput(); err != nil {
		s.Close()
		return nil, fmt.Errorf("create Gitea's first user: %w: %s", err, output)
	}
	return s, nil
}

// Object is a request's body.
type Object map[string]any

// Refusal is a reply with a status of 300 or above.
type Refusal struct {
	Code    int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Call makes a request of the API as a user, or as nobody. Body and reply may be nil.
func (s *Server) Call(ctx context.Context, user, method, path string, body Object, reply any) error {
	content, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL+"/api/v1"+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	if request.Header.Set("Content-Type", "application/json"); user != "" {
		request.SetBasicAuth(user, s.Password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	content, err = io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return &Refusal{response.StatusCode, fmt.Sprintf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(content))}
	case err != nil || reply == nil:
		return err
	}
	return json.Unmarshal(content, reply)
}

// AddUser creates one without any rights.
func (s *Server) AddUser(ctx context.Context, name string) error {
	user := Object{"username": name, "email": name + "@holdfast.invalid", "password": s.Password, "must_change_password": false}
	return s.Call(ctx, Admin, "POST", "/admin/users", user, nil)
}

// NewToken returns one of the user's, with these scopes.
func (s *Server) NewToken(ctx context.Context, user string, scopes ...string) (string, error) {
	var token struct{ SHA1 string }
	err := s.Call(ctx, user, "POST", "/users/"+user+"/tokens", Object{"name": rand.Text(), "scopes": scopes}, &token)
	return token.SHA1, err
}
