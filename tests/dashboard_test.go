package tests

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/daemon"
	"github.com/holdfast-gitops/holdfast/internal/dashboard"
	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const (
	shownPaths = "[...document.querySelectorAll('tbody th')].map(e => e.innerText).join(' ')"
	shownTypes = "[...document.querySelectorAll('.entry .badge')].map(e => e.innerText).join(' ')"
	focusedRow = "document.activeElement.closest('tr').dataset.key"
)

func gridRow(path string) string { return "tr[data-key='" + path + "']" }

// askDashboard sends the host name, if there is one, to the same address.
func askDashboard(e *Env, method, url, host string) (code int, body string) {
	e.T.Helper()
	request, err := http.NewRequestWithContext(e.T.Context(), method, url, nil)
	require.NoError(e.T, err)
	request.Host, request.Close = host, true
	response, err := http.DefaultClient.Do(request)
	require.NoError(e.T, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	require.NoError(e.T, err)
	assert.Contains(e.T, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
	return response.StatusCode, string(content)
}

func TestDashboardFollowsTheClusterInABrowser(t *testing.T) {
	e := New(t)
	b := e.Browser()
	withAdmission(e)
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: CANARY1}}"
	e.KubectlWith(Deployment("legacy", "legacy:1"), "apply", "-f", "-")
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: apps/*, drift: revert", "path: apps/web, drift: notify", "path: apps/legacy, apply: never",
			"path: apps/sandbox, drift: off", "path: infra/*, drift: block"),
		"apps/web/all.yaml":      Documents(Deployment("web", "web:1.4"), Service("web"), ConfigMap("banner", "hello"), secret),
		"apps/cart/all.yaml":     Documents(ConfigMap("cart", "1"), Claim("orders")),
		"apps/legacy/all.yaml":   Deployment("legacy", "legacy:1"),
		"apps/sandbox/all.yaml":  ConfigMap("sandbox", "1"),
		"apps/search/all.yaml":   ConfigMap("search", "1"),
		"infra/dns/all.yaml":     ConfigMap("dns", "1"),
		"infra/network/all.yaml": ConfigMap("network", "1"),
	})
	running := e.Start()
	e.AwaitReady(revision)
	awaitSynced(e, "apps/cart", status.SyncActive)
	awaitSynced(e, "infra/dns", status.SyncActive)
	b.Open(running.Dashboard())
	b.AwaitText(gridRow("apps/web"), "✓ synced", "4 objects")

	// The page is never loaded again, and the focus follows its row up the grid.
	b.Press("/", "ArrowDown", "End")
	b.Await(focusedRow, "infra/network")
	alice := e.Person("alice")
	alice.Do("set", "image", "deployment/web", "app=web:hotfix")
	alice.Ask("unlock", "infra/network", "--for", "1h", "--reason", "checkout is down")
	e.Commit(Files{"apps/cart/all.yaml": ConfigMap("cart", "1"), "apps/search/all.yaml": "kind: [\n"})
	b.AwaitText(".counts", "1 failed", "1 drifted", "1 held", "1 unlocked")
	b.Await(shownPaths, "apps/search apps/web apps/cart infra/network apps/legacy apps/sandbox infra/dns")
	b.AwaitText("tbody", "✕ failed", "≠ drifted Deployment $NS/web by alice", "H held PersistentVolumeClaim $NS/orders",
		"U unlocked by alice", "unwatched")
	assert.Equal(t, "infra/network", b.Eval(focusedRow))
	b.Resize(1100, 450)
	b.Screenshot("grid")

	b.Press("/")
	b.Type("WEB")
	b.Await(shownPaths, "apps/web")
	b.Press("ArrowDown", "Enter")
	b.AwaitText("article", "Deployment $NS/web apps/web/all.yaml", "by alice (kubectl-set)", "containers[app].image")
	b.AwaitText(".diff del", "- web:1.4")
	b.AwaitText(".diff ins", "+ web:hotfix")
	b.AwaitText(".objects", "Deployment $NS/web ≠ drifted … Progressing", "Service $NS/web ✓ Healthy apps/web/all.yaml")
	style := func(selector, property string) string {
		return b.Eval("getComputedStyle(document.querySelector('" + selector + "'))." + property)
	}
	assert.NotEqual(t, style(".diff del", "color"), style(".diff ins", "color"))
	light := style("body", "backgroundColor")
	b.Prefer("dark")
	assert.NotEqual(t, light, style("body", "backgroundColor"))
	b.Resize(1100, 860)
	b.Screenshot("path")

	const markup = "<img src=x id=planted><b id=planted>"
	e.Patch("configmap/banner", markup, `{"data":{"value":"`+markup+`"}}`)
	e.Patch("secret/db", "kubectl-patch", `{"stringData":{"password":"CANARY2"}}`)
	e.FinishRollout("web")
	b.AwaitText("main", "+ "+markup, "("+markup+")", "changed (value hidden)", "Deployment $NS/web ≠ drifted ✓ Healthy")
	assert.Equal(t, "null", b.Eval("document.getElementById('planted')"))
	assert.NotRegexp(t, "CANARY|Q0FOQVJZ", b.Eval("document.documentElement.outerHTML"))

	b.Open(running.Dashboard() + "path?cluster=default&path=apps/legacy")
	b.AwaitText("main", "compared and never applied", "Deployment $NS/legacy … Progressing")
	b.Open(running.Dashboard() + "path?cluster=default&path=apps/sandbox")
	b.AwaitText(".objects", "ConfigMap $NS/sandbox – not watched")

	b.Open(running.Dashboard() + "history")
	denial(alice, "label", "configmap/dns", "a=b")
	b.AwaitText(".entry", "ConfigMap $NS/dns: denied", "checkout is down", "+ "+markup)
	assert.Equal(t, "null", b.Eval("document.getElementById('planted')"))
	b.Screenshot("history")
	b.Press("/", "Tab", "Tab")
	b.Type("alice")
	b.Await(shownTypes, "denial unlock drift")
	b.Press("Tab", "Tab", "u")
	b.Await(shownTypes, "unlock")
	assert.Equal(t, "?user=alice&type=unlock", b.Eval("location.search"))

	running.Stop()
	b.AwaitText("#live", "No answer since")
}

func TestDashboardOfAStandbyShowsWhatIsStoredAndAsksOnlyWhenAsked(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMap("a", "git"))
	setValue(e, "a", "hand")
	e.AwaitDrift("app", "ConfigMap a: data.value: git -> hand")
	e.User += "-standby"
	var err error
	e.Kubeconfig, err = Cluster.UserKubeconfig(e.User)
	require.NoError(t, err)
	standby := e.Start("--ui-hosts", "holdfast.example.com")
	// A start's reads come after "standing by" and before this.
	standby.AwaitLog("Attempting to acquire leader lease")
	url, start := standby.Dashboard(), time.Now()

	for host, want := range map[string]int{
		"localhost:9999":        200,
		"[::1]:8081":            200,
		"Holdfast.Example.com":  200,
		"example.com":           403,
		"localhost.example.com": 403,
		"192.0.2.1":             403,
	} {
		code, _ := askDashboard(e, http.MethodGet, url+"assets/style.css", host)
		assert.Equal(t, want, code, host)
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		code, _ := askDashboard(e, method, url, "")
		assert.Equal(t, http.StatusMethodNotAllowed, code, method)
	}
	assert.Never(t, func() bool { return len(e.Requests(start)) > 0 }, 3*time.Second, time.Second, "no page is open")

	e.Eventually(func(c *assert.CollectT) {
		_, page := askDashboard(e, http.MethodGet, url+"path?cluster=default&path=app", "")
		assert.Contains(c, page, "Standing by")
		assert.Contains(c, page, "<ins>+ hand</ins>")
		_, page = askDashboard(e, http.MethodGet, url+"history?type=drift", "")
		assert.Contains(c, page, "<ins>+ hand</ins>")
	})
	assert.NotEmpty(t, e.Requests(start))
}

func TestDashboardGivesWayAtItsDefaultAddressOnly(t *testing.T) {
	e := New(t)
	// If this fails, the address is taken all the same.
	if taken, err := net.Listen("tcp", daemon.DefaultDashboard); err == nil {
		defer func() { _ = taken.Close() }()
	}
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": ConfigMap("a", "1")})
	first := e.Start("--ui-listen", daemon.DefaultDashboard)
	first.AwaitLog("going on without the dashboard")
	e.AwaitReady(revision)

	second := e.Start("--ui-listen", first.Address())
	assert.Equal(t, 1, second.Wait())
	assert.Contains(t, second.Log(), "choose another address with --ui-listen")

	third := e.Start("--ui-listen", "off")
	third.AwaitLog("standing by")
	assert.NotContains(t, third.Log(), "dashboard")
}

// madeUpCluster is a stored status with 200 paths, of which one can be made to fail.
type madeUpCluster struct {
	number int
	fails  *atomic.Bool
}

func (c madeUpCluster) ReadStatus(context.Context) (cluster status.Cluster, err error) {
	if c.number == 7 {
		cluster.Unreachable = "connection refused"
	}
	for i := range 200 {
		path := status.Path{
			Path: fmt.Sprintf("apps/team-%03d", i), Drift: config.DriftRevert, Checked: true,
			Conditions: []status.Condition{{Type: status.Ready, Status: metav1.ConditionTrue}},
		}
		switch {
		case i == 150 && c.number == 2 && c.fails.Load():
			path.Conditions[0].Status = metav1.ConditionFalse
		case i == 40 && c.number%5 == 0:
			path.Drifted, path.Overrides = []status.Drift{{}}, []status.Override{{Kind: status.Unlocked}}
		case i%3 == 0 && c.number == 1:
			continue
		}
		cluster.Paths = append(cluster.Paths, path)
	}
	return cluster, nil
}

func (madeUpCluster) ReadHistory(context.Context) ([]audit.Entry, []error, error) {
	return nil, nil, nil
}

func TestDashboardOfAFleetKeepsFocusAndScrollWith200Paths(t *testing.T) {
	e := New(t)
	b := e.Browser()
	var fails atomic.Bool
	var clusters []dashboard.Cluster
	for i := range 30 {
		clusters = append(clusters, dashboard.Cluster{Name: fmt.Sprintf("edge-%02d", i), Store: madeUpCluster{i, &fails}})
	}
	pages := dashboard.New(dashboard.Options{Clusters: func() []dashboard.Cluster { return clusters }})
	defer pages.Close()
	server := httptest.NewServer(pages)
	defer server.Close()
	b.Open(server.URL + "/")
	b.AwaitText("main", "Unreachable (edge-07) connection refused", "Show 34 more paths")
	b.Eval("document.querySelector('[data-in-place]').click()")
	b.Await("document.querySelectorAll('tbody tr').length", "200")
	b.Screenshot("fleet")

	// The second cluster lacks the next path, so the arrow skips it.
	b.Open(server.URL + "/?cluster=edge-0")
	b.Await("[...document.querySelectorAll('tbody a')].map(a => a.ariaLabel).slice(0, 2)", "edge-00: drifted, unlocked,edge-01: synced")
	b.Eval(`document.querySelector("` + gridRow("apps/team-098") + ` a").focus()`)
	b.Press("ArrowDown", "ArrowRight")
	measure := func(expression string) float64 {
		pixels, err := strconv.ParseFloat(b.Eval(expression), 64)
		require.NoError(t, err)
		return pixels
	}
	const top = "document.activeElement.getBoundingClientRect().top"
	before := measure(top)
	assert.Greater(t, measure("scrollY"), 1000.0)
	for _, first := range []string{"apps/team-150", "apps/team-040"} {
		fails.Store(!fails.Load())
		b.Await("document.querySelector('tbody tr').dataset.key", first)
		assert.Equal(t, "?cluster=edge-02&path=apps%2Fteam-099", b.Eval("document.activeElement.search"))
		assert.InDelta(t, before, measure(top), 2)
	}

	b.Eval("document.querySelector('.counts .drifted').click()")
	b.Await(shownPaths, "apps/team-040")
	b.AwaitText("thead", "Path edge-00 edge-05")
}
