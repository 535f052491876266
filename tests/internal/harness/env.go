package harness

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

// Patience bounds every wait. It is generous, since no test measures time, and with
// the race detector on a busy machine the largest render alone takes a minute.
const Patience = 4 * time.Minute

const tick = 50 * time.Millisecond

// Files maps names to contents. "$NS" in either stands for the test's namespace.
type Files map[string]string

// Env is one test's repository, namespaces and user.
type Env struct {
	T    *testing.T
	Git  *gitserver.Server
	Repo *gitserver.Repo
	// NS is the namespace for workloads. It exists.
	NS string
	// Instance says where the state is.
	Instance resource.Instance
	// User is who Holdfast is to the cluster, by Kubeconfig.
	User, Kubeconfig string
	// Variables are added to Holdfast's environment.
	Variables []string

	store *state.Store
	// plane is nil for the shared Cluster.
	plane *plane
}

var envs atomic.Int32

// New returns an environment of the test's own, and lets the test run beside others.
func New(t *testing.T) *Env {
	t.Parallel()
	return NewSerial(t)
}

// NewSerial is New for a test that needs the cluster to itself.
func NewSerial(t *testing.T) *Env {
	name := fmt.Sprintf("t%d", envs.Add(1))
	e := &Env{
		T:        t,
		NS:       name,
		User:     "holdfast-" + name,
		Instance: resource.Instance{Namespace: name + "-state", Cluster: resource.DefaultCluster},
	}
	var err error
	e.Git, err = gitserver.Start(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(e.Git.Close)
	e.Repo, err = e.Git.NewRepo("clusters")
	require.NoError(t, err)
	e.Kubeconfig, err = Cluster.UserKubeconfig(e.User)
	require.NoError(t, err)
	e.Kubectl("create", "namespace", name)
	return e
}

// Expand replaces "$NS".
func (e *Env) Expand(text string) string { return strings.ReplaceAll(text, "$NS", e.NS) }

// Commit removes files or folders, writes files, pushes, and returns the commit's hash.
func (e *Env) Commit(files Files, remove ...string) string {
	e.T.Helper()
	return e.CommitAs("Change the cluster", files, remove...)
}

// CommitAs is Commit with a message.
func (e *Env) CommitAs(message string, files Files, remove ...string) string {
	e.T.Helper()
	expanded := make(map[string]string, len(files))
	for name, content := range files {
		expanded[e.Expand(name)] = e.Expand(content)
	}
	revision, err := e.Repo.Commit(message, expanded, remove...)
	require.NoError(e.T, err)
	return revision
}

// Deploy commits, and waits until every path is ready at that commit.
func (e *Env) Deploy(files Files, remove ...string) string {
	e.T.Helper()
	revision := e.Commit(files, remove...)
	e.AwaitReady(revision)
	return revision
}

// Eventually waits until check passes.
func (e *Env) Eventually(check func(c *assert.CollectT)) {
	e.T.Helper()
	require.EventuallyWithT(e.T, check, Patience, tick)
}

// Store reads the test's state as the admin.
func (e *Env) Store() *state.Store {
	if e.store == nil || e.store.Instance != e.Instance {
		var err error
		e.store, err = state.NewStore(Cluster.Config(), e.Instance)
		require.NoError(e.T, err)
	}
	return e.store
}

// AwaitStatus waits until check passes for the stored status, and returns that.
func (e *Env) AwaitStatus(check func(*assert.CollectT, status.Cluster)) (cluster status.Cluster) {
	e.T.Helper()
	store := e.Store()
	e.Eventually(func(c *assert.CollectT) {
		var err error
		cluster, err = store.ReadStatus(e.T.Context())
		require.NoError(c, err)
		check(c, cluster)
	})
	return cluster
}

// AwaitPath is AwaitStatus for one path.
func (e *Env) AwaitPath(name string, check func(*assert.CollectT, status.Path)) (path status.Path) {
	e.T.Helper()
	e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) {
		for _, path = range cluster.Paths {
			if path.Path == name {
				check(c, path)
				return
			}
		}
		c.Errorf("no path %s in %+v", name, cluster)
	})
	return path
}

// Path returns a path's present status.
func (e *Env) Path(name string) status.Path {
	e.T.Helper()
	return e.AwaitPath(name, func(*assert.CollectT, status.Path) {})
}

// AwaitReady waits until every path is ready and checked after the commit.
func (e *Env) AwaitReady(revision string) status.Cluster {
	e.T.Helper()
	return e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) {
		require.Equal(c, revision, cluster.Revision, "%+v", cluster)
		require.Empty(c, cluster.ConfigError)
		for _, path := range cluster.Paths {
			ready := path.Condition(status.Ready)
			assert.Equal(c, revision, path.AttemptedRevision, "%s: %+v", path.Path, ready)
			assert.Equal(c, metav1.ConditionTrue, ready.Status, "%s: %+v", path.Path, ready)
			assert.True(c, path.Checked, "%s is not checked", path.Path)
		}
	})
}

// AwaitReason waits until the path's attempt at the commit has ended for the reason.
func (e *Env) AwaitReason(name, revision string, reason status.Reason) status.Path {
	e.T.Helper()
	return e.AwaitPath(name, func(c *assert.CollectT, path status.Path) {
		assert.Equal(c, revision, path.AttemptedRevision, "%+v", path.Conditions)
		assert.Equal(c, reason, path.Condition(status.Ready).Reason, "%+v", path.Conditions)
	})
}

// AwaitDrift waits until the path's drift is exactly the given lines, such as
// "Deployment web: spec.replicas: 2 -> 5" or "Service web: deleted".
func (e *Env) AwaitDrift(name string, want ...string) status.Path {
	e.T.Helper()
	return e.AwaitPath(name, func(c *assert.CollectT, path status.Path) {
		assert.True(c, path.Checked)
		assert.Empty(c, path.Unknown)
		assert.Equal(c, SortedLines(want), SortedLines(Lines(path.Drifted)))
	})
}

// SortedLines joins lines in an order that makes two lists comparable.
func SortedLines(lines []string) string {
	return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
}

// Lines describes drift as AwaitDrift expects it.
func Lines(drifted []status.Drift) []string {
	var lines []string
	for _, drift := range drifted {
		prefix := drift.Kind + " " + drift.Name + ": "
		if drift.Deleted {
			lines = append(lines, prefix+"deleted")
		} else if drift.Cause == status.Lost {
			lines = append(lines, prefix+"lost")
		}
		for _, change := range drift.Changes {
			lines = append(lines, prefix+change.String())
		}
	}
	return lines
}

// Requests returns what Holdfast has sent since a time, without the lease's renewals.
func (e *Env) Requests(since time.Time) []controlplane.Request {
	e.T.Helper()
	all, err := Cluster.Requests(e.User, since)
	require.NoError(e.T, err)
	var requests []controlplane.Request
	for _, request := range all {
		if request.Resource != "leases" {
			requests = append(requests, request)
		}
	}
	return requests
}

// Writes returns Holdfast's writes to managed objects since a time, as "patch deployments/web".
func (e *Env) Writes(since time.Time) []string {
	e.T.Helper()
	var writes []string
	for _, request := range e.Requests(since) {
		reads := request.Verb == "get" || request.Verb == "list" || request.Verb == "watch" || strings.Contains(request.URI, "dryRun")
		own := request.Namespace == e.Instance.Namespace || request.Resource == "events" ||
			request.Resource == "namespaces" && request.Verb == "create"
		if !reads && !own {
			writes = append(writes, request.Verb+" "+request.Resource+"/"+request.Name)
		}
	}
	return writes
}
