package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// scrape returns each series' value. The label of the cluster "default" is left out.
func scrape(daemon *Daemon) map[string]float64 {
	_, text := daemon.Get("/metrics")
	series := map[string]float64{}
	for line := range strings.Lines(strings.NewReplacer(`{cluster="default"}`, "", `cluster="default",`, "").Replace(text)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "holdfast_") {
			series[name], _ = strconv.ParseFloat(value, 64)
		}
	}
	return series
}

func awaitMetrics(e *Env, daemon *Daemon, want map[string]float64) {
	e.T.Helper()
	e.Eventually(func(c *assert.CollectT) { assert.Subset(c, scrape(daemon), want) })
}

func TestMetricsCountWhatHappens(t *testing.T) {
	e := New(t)
	withAdmission(e)
	revision := e.Commit(Files{
		"holdfast.yaml":   Config("path: blocked, drift: block", "path: reported"),
		"blocked/a.yaml":  ConfigMap("blocked", "git"),
		"reported/a.yaml": Documents(ConfigMap("reported", "git"), Claim("data")),
	})
	daemon := e.Start()
	e.AwaitReady(revision)
	awaitSynced(e, "blocked", status.SyncActive)
	awaitMetrics(e, daemon, map[string]float64{
		"holdfast_leader": 1, "holdfast_cluster_leader": 1, "holdfast_cluster_unreachable": 0, `holdfast_paths{state="synced"}`: 2,
		`holdfast_syncs_total{result="applied"}`: 2, `holdfast_syncs_total{result="failed"}`: 0, "holdfast_denials_total": 0,
	})
	series := len(scrape(daemon))

	// The history folds most of these into a count.
	kind := kube.Kind{GroupVersionKind: resource.ConfigMap.WithVersion("v1"), Resource: "configmaps", Namespaced: true}
	for i := range 25 {
		_, err := Admin().PatchMetadata(t.Context(), kind, resource.ID{Namespace: e.NS, Name: "blocked"},
			"", map[string]any{"labels": map[string]any{fmt.Sprint("l", i): "x"}})
		require.ErrorContains(t, err, "drift: block")
	}
	setValue(e, "reported", "hand")
	awaitMetrics(e, daemon, map[string]float64{
		"holdfast_denials_total":                         25,
		"holdfast_drifts_total":                          1,
		`holdfast_path_drifted_objects{path="reported"}`: 1,
	})
	e.Succeed("revert", "reported")
	e.Commit(Files{"reported/a.yaml": ConfigMap("reported", "git"), "blocked/a.yaml": "kind: [\n"})
	awaitMetrics(e, daemon, map[string]float64{
		"holdfast_reverts_total": 1, `holdfast_path_drifted_objects{path="reported"}`: 0,
		"holdfast_holds_total": 1, `holdfast_path_held_objects{path="reported"}`: 1, `holdfast_syncs_total{result="held"}`: 1,
		`holdfast_syncs_total{result="failed"}`: 1, `holdfast_path_ready{path="blocked"}`: 0, `holdfast_paths{state="failed"}`: 1,
	})
	e.Succeed("unlock", "blocked", "--for", "1h", "--reason", "a test")
	e.Commit(Files{"holdfast.yaml": "version: none\n"})
	awaitMetrics(e, daemon, map[string]float64{
		"holdfast_unlocks_total":           1,
		`holdfast_paths{state="unlocked"}`: 1,
		"holdfast_config_invalid":          1,
	})
	assert.Len(t, scrape(daemon), series, "no event adds a series")
}

func TestMetricsTimeEachPathThatACommitTouchesUntilItIsHealthy(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: quick", "path: slow, wait: true"),
		"quick/a.yaml":  ConfigMap("a", "1"),
		"slow/web.yaml": Deployment("web", "web:1"),
	})
	daemon := e.Start()
	e.AwaitReason("slow", revision, status.WaitingForHealth)
	e.AwaitReason("quick", revision, status.Applied)
	revision = e.Commit(Files{"quick/a.yaml": ConfigMap("a", "2")})
	e.AwaitReason("quick", revision, status.Applied)
	before := scrape(daemon)
	require.Equal(t, 2.0, before["holdfast_commit_to_live_seconds_count"])

	e.FinishRollout("web")
	e.AwaitReady(revision)
	e.Deploy(Files{"README.md": "It touches no path."})
	after := scrape(daemon)
	assert.Equal(t, 3.0, after["holdfast_commit_to_live_seconds_count"])
	assert.Greater(t, after["holdfast_commit_to_live_seconds_sum"], 2*before["holdfast_commit_to_live_seconds_sum"],
		"slow waited through both of quick's syncs")
}

// withQuota puts a proxy before the stand-in for GitHub, which tells of no quota until it is used up.
func withQuota(e *Env, github string) {
	target, err := url.Parse(github)
	require.NoError(e.T, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(target) },
		ModifyResponse: func(response *http.Response) error {
			for name, value := range map[string]string{"Limit": "5000", "Remaining": "4321", "Reset": "2000000000"} {
				response.Header.Set("X-RateLimit-"+name, value)
			}
			return nil
		},
	})
	e.T.Cleanup(proxy.Close)
	e.Variables = append(e.Variables, "HOLDFAST_GITHUB_API="+proxy.URL+"/api/v3")
}

func TestMetricsThatTheAlertsGrafanaAndTheDocsNameExist(t *testing.T) {
	e := New(t)
	withQuota(e, startGitHub(e).URL())
	daemon := running(e, "drift: notify", ConfigMap("a", "1"))
	awaitMetrics(e, daemon, map[string]float64{
		"holdfast_github_quota_limit": 5000, "holdfast_github_quota_remaining": 4321, "holdfast_github_quota_reset_timestamp_seconds": 2e9,
	})
	metricName := regexp.MustCompile(`holdfast_[a-z_]+`)
	namesIn := func(text string) []string {
		return metricName.FindAllString(regexp.MustCompile(`_(bucket|sum|count)\b`).ReplaceAllString(text, ""), -1)
	}
	_, scraped := daemon.Get("/metrics")
	component := filesIn(t, "../manifests/components/monitoring")
	require.True(t, json.Valid([]byte(component["grafana.json"])))
	for _, file := range []string{"alerts.yaml", "grafana.json"} {
		named := metricName.FindAllString(component[file], -1)
		assert.NotEmpty(t, named, file)
		assert.Subset(t, metricName.FindAllString(scraped, -1), named, file)
	}
	docs, err := os.ReadFile("../docs/dashboard.md")
	require.NoError(t, err)
	assert.Subset(t, namesIn(scraped), namesIn(string(docs)))
	assert.Subset(t, namesIn(string(docs)), namesIn(scraped))

	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../manifests")))
	require.NoError(t, os.WriteFile(dir+"/kustomization.yaml",
		[]byte(filesIn(t, dir)["kustomization.yaml"]+"components: [components/monitoring]\n"), 0o600))
	assertContainsAll(t, e.Kubectl("kustomize", dir), "kind: PodMonitor", "kind: PrometheusRule",
		"holdfast.json:", `grafana_dashboard: "1"`)
}
