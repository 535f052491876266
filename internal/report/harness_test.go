package report_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/github"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

const (
	token    = "s3cr3t-t0k3n"
	summary  = "holdfast/prod"
	webSync  = "holdfast/prod/apps/web/sync"
	webDrift = "holdfast/prod/apps/web/drift"
)

var (
	c1, c2, c3, c4 = strings.Repeat("1", 40), strings.Repeat("2", 40), strings.Repeat("3", 40), strings.Repeat("4", 40)
	noon           = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
)

// harness is a stand-in for GitHub and a reporter that talks to it. Every test
// ends by checking that no request broke a rule and no log holds the token.
type harness struct {
	*githubserver.Server
	t        *testing.T
	github   github.Options
	options  report.Options
	reporter *report.Reporter
	logs     *observer.ObservedLogs
}

func start(t *testing.T, options githubserver.Options) *harness {
	t.Helper()
	t.Parallel()
	options.Repo, options.Token = "acme/deploy", token
	server, err := githubserver.Start(options)
	require.NoError(t, err)
	core, logs := observer.New(zap.DebugLevel)
	h := &harness{Server: server, t: t, logs: logs}
	h.github.Access = forge.Access{Repo: options.Repo, API: server.URL(), Token: func() string { return token }}
	h.options = report.Options{Logger: zap.New(core), Pacing: report.Pacing{
		Backoff: retry.Backoff{First: time.Millisecond, Last: 100 * time.Millisecond}, VisibilityTTL: time.Hour, Recheck: time.Hour,
	}}
	t.Cleanup(func() {
		server.Close()
		assert.Empty(t, server.Violations())
		for _, entry := range logs.All() {
			assert.NotContains(t, fmt.Sprint(entry.Message, entry.ContextMap()), h.github.Token())
		}
	})
	h.restart()
	return h
}

// restart replaces the reporter with a new one, made from h.github and h.options.
func (h *harness) restart() {
	h.t.Helper()
	client, err := github.New(h.github)
	require.NoError(h.t, err)
	h.reporter = report.New(client, h.options)
}

// run reports in the background, as the daemon does.
func (h *harness) run() {
	reporter, done := h.reporter, make(chan struct{})
	go func() {
		defer close(done)
		reporter.Run(h.t.Context())
	}()
	h.t.Cleanup(func() { <-done })
}

func (h *harness) flush(cluster status.Cluster) error {
	h.reporter.Update(cluster)
	return h.reporter.Flush(h.t.Context())
}

// report brings GitHub in line with the paths, and returns the requests that took.
func (h *harness) report(head string, paths ...status.Path) []githubserver.Request {
	h.t.Helper()
	before := len(h.Requests())
	require.NoError(h.t, h.flush(at(head, paths...)))
	return h.Requests()[before:]
}

// eventually has no limit of its own, which a slow machine could pass: go test's timeout ends a wait in vain.
func (h *harness) eventually(condition func() bool) {
	h.t.Helper()
	require.Eventually(h.t, condition, math.MaxInt64, 5*time.Millisecond)
}

func (h *harness) state(sha, context string) string { return h.LatestStatus(sha, context).State }

func (h *harness) states(sha, context string) []string {
	var states []string
	for _, posted := range h.Statuses(sha) {
		if posted.Context == context {
			states = append(states, posted.State)
		}
	}
	return states
}

func (h *harness) onlyIssue() githubserver.Issue {
	h.t.Helper()
	issues := h.Issues()
	require.Len(h.t, issues, 1)
	return issues[0]
}

func writes(requests []githubserver.Request) []githubserver.Request {
	var writes []githubserver.Request
	for _, request := range requests {
		if request.Method != http.MethodGet {
			writes = append(writes, request)
		}
	}
	return writes
}

// at is a cluster whose paths have all got as far as head, unless they say otherwise.
func at(head string, paths ...status.Path) status.Cluster {
	cluster := status.Cluster{Cluster: "prod", Revision: head}
	for _, path := range paths {
		if path.AttemptedRevision == "" {
			path.AttemptedRevision = head
		}
		cluster.Paths = append(cluster.Paths, path)
	}
	return cluster
}

// applied is a clean path with default settings.
func applied(name, changedBy string) status.Path {
	defaults := config.Defaults(name)
	return ready(status.Path{
		Path: name, ChangedRevision: changedBy, Checked: true,
		Drift: defaults.Drift, Notify: defaults.Notify, ShowValues: defaults.ShowValues,
	}, metav1.ConditionTrue, status.Applied, "")
}

func web() status.Path { return applied("apps/web", c1) }

func ready(path status.Path, state metav1.ConditionStatus, reason status.Reason, message string) status.Path {
	path.Conditions = []status.Condition{{Type: status.Ready, Status: state, Reason: reason, Message: message}}
	return path
}

func applying(path status.Path) status.Path {
	return ready(path, metav1.ConditionUnknown, status.Applying, "")
}

func drifted(path status.Path, drift ...status.Drift) status.Path {
	path.Drifted = drift
	return path
}

func deployment(name string) resource.ID {
	return resource.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: name}
}

func scaledTo(replicas int) status.Drift {
	return status.Drift{
		ID: deployment("web"), File: "apps/web/deploy.yaml", Cause: status.Manual, Manager: "kubectl-edit", Time: noon,
		Changes: []fields.Change{change("spec.replicas", 2, replicas)},
	}
}

func change(path string, before, after any) fields.Change {
	oldJSON, _ := json.Marshal(before)
	newJSON, _ := json.Marshal(after)
	return fields.Change{Path: path, Op: fields.Changed, Old: oldJSON, New: newJSON}
}
