package tests

import (
	"context"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/dashboard"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const podCannotPull = `{phase: Pending, containerStatuses: [{name: app, image: x, imageID: "", ready: false, restartCount: 0,
	state: {waiting: {reason: ImagePullBackOff}}}]}`

// copyCommand reaches a command's button with the keyboard, and returns the arguments that it has copied.
func copyCommand(e *Env, b *Browser, command string) []string {
	e.T.Helper()
	b.TabTo("Copy holdfast " + command)
	b.Press("Enter")
	var copied string
	e.Eventually(func(c *assert.CollectT) {
		copied = b.Clipboard()
		assert.Contains(c, copied, "holdfast "+command)
	})
	return strings.Fields(copied)[1:]
}

func longSettings(workers int) string {
	var lines []string
	for i := range 120 {
		lines = append(lines, fmt.Sprintf("route.%d.timeout = %ds", i, 10+i%7))
	}
	lines[80] = fmt.Sprint("pool.workers = ", workers)
	return strings.Join(lines, `\n`)
}

func TestDashboardLeadsThroughAnIncidentByKeyboard(t *testing.T) {
	e := New(t)
	b, github := e.Browser(), startGitHub(e)
	withAdmission(e)
	shop := func(version string) string {
		return Documents(Deployment("storefront", "registry.example.com/shop/storefront:"+version), Service("storefront"))
	}
	good := e.CommitAs("Open the shop", Files{
		"holdfast.yaml": Config("path: infra/*, drift: block",
			"path: apps/shop, wait: true, timeout: 10m, dependsOn: [infra/database, infra/dns]",
			"path: apps/checkout, dependsOn: [apps/shop, infra/database]", "path: apps/cart, dependsOn: [infra/dns]",
			"path: apps/gateway, drift: notify", "path: apps/search, drift: revert"),
		"infra/database/all.yaml": ConfigMap("database", "1"),
		"infra/dns/all.yaml":      ConfigMap("dns", "1"),
		"apps/shop/all.yaml":      shop("1.4"),
		"apps/checkout/all.yaml":  ConfigMap("checkout", "1"),
		"apps/cart/all.yaml":      Documents(ConfigMap("cart", "1"), Claim("orders")),
		"apps/gateway/all.yaml":   `{apiVersion: v1, kind: ConfigMap, metadata: {name: gateway}, data: {conf: "` + longSettings(4) + `"}}`,
		"apps/search/all.yaml":    Deployment("search", "registry.example.com/shop/search:2.0"),
	})
	link, linked := NewLink(t, Cluster.Config().Host), filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*link.Kubeconfig(e.Kubeconfig), linked))
	home := e.Start("--kubeconfig", linked).Dashboard()
	e.FinishRollout("storefront")
	e.FinishRollout("search")
	e.AwaitReady(good)

	t.Log("A clean path that only reports has one word for its state.")
	b.Open(home + "path?cluster=default&path=apps/gateway")
	b.AwaitText("main", "✓ synced", "edits are reported", "Open the shop")
	assert.NotRegexp(t, "False|Synced|What you can do", b.Eval("document.body.innerText"))

	alice := e.Person("alice")
	alice.Do("scale", "deployment/search", "--replicas", "8")
	alice.Do("patch", "configmap/gateway", "-p", `{"data":{"conf":"`+longSettings(64)+`"}}`)
	awaitSynced(e, "infra/dns", status.SyncActive)
	denial(alice, "delete", "configmap/dns")
	const failsSoon = "replicas: 2\n  strategy: {type: Recreate}\n  progressDeadlineSeconds: 2"
	bad := e.CommitAs("Upgrade the storefront to 1.5 (#42)", Files{
		"apps/shop/all.yaml":     strings.Replace(shop("1.5"), "replicas: 2", failsSoon, 1),
		"apps/checkout/all.yaml": ConfigMap("checkout", "2"), "apps/cart/all.yaml": ConfigMap("cart", "1"),
	})
	e.Eventually(func(c *assert.CollectT) {
		assert.Equal(c, "1.5 1.5", strings.ReplaceAll(e.Kubectl("get", "pods", "-l", "app=storefront", "-o",
			"jsonpath={.items[*].spec.containers[0].image}"), "registry.example.com/shop/storefront:", ""))
	})
	setPods(e, "storefront", podCannotPull)

	t.Log("The picture says what waits for what.")
	b.Open(home + "order")
	b.AwaitText(".waiting", "apps/checkout: it depends on apps/shop")
	b.Await("[...document.querySelectorAll('.edge.waits')].map(e => e.textContent).join()", "apps/checkout waits for apps/shop")
	b.Review("order")
	b.Open(home)
	b.AwaitText("main", "Upgrade the storefront", "2 failed", "1 drifted", "1 held")
	b.Review("grid")

	t.Log("An image leads to its object, and that to its pods.")
	b.Press("/")
	b.Type("storefront:1.5")
	b.AwaitText("main", "Objects 1 ", "Deployment $NS/storefront", "apps/shop on default")
	b.Review("search")
	b.Press("ArrowDown", "Enter")
	b.AwaitText("dl", "Degraded", "cannot pull the image", "shop/storefront:1.5", "apps/shop/all.yaml", "Upgrade the storefront")
	b.AwaitText(".objects", "ReplicaSet storefront-", "Pod storefront-", "0 of 1 containers ready", "storefront:1.4")
	b.Review("object")

	t.Log("Its path names the commit, links to the forge, and offers the rollback.")
	b.TabTo("apps/shop")
	b.Press("Enter")
	b.AwaitText("dl", bad[:7]+" Upgrade the storefront to 1.5 (#42)", "Last healthy "+good[:7]+" Open the shop", "failure issue")
	links := b.Eval("[...document.querySelectorAll('dl a')].map(e => e.href).join(' ')")
	issues := slices.DeleteFunc(github.Issues(), func(issue githubserver.Issue) bool { return !strings.Contains(issue.Title, "apps/shop") })
	require.Len(t, issues, 1)
	assertContainsAll(t, links, githubRepo+"/commit/"+bad, githubRepo+"/pull/42", fmt.Sprint(githubRepo, "/issues/", issues[0].Number))
	b.AwaitText(".deployments", "failed", "deployed")
	b.Review("path")
	copied, rollback := copyCommand(e, b, "rollback apps/shop --to "+good[:7]), make(chan Result, 1)
	go func() { rollback <- e.Holdfast(copied...) }()
	e.AwaitField("deployment/storefront", ".spec.template.spec.containers[0].image", "registry.example.com/shop/storefront:1.4")
	e.FinishRollout("storefront")
	// The command may give up if it still sees the missed deadline of the commit before. The timeline tells how the rollback ends.
	t.Log((<-rollback).Stderr)
	b.AwaitText(".deployments li:first-child", "deployed", good[:7]+" Open the shop", "rolled back to "+good[:7]+" by "+e.User, "took")
	b.AwaitText(".deployments li:nth-child(2)", "failed", bad[:7], "rolled back")
	b.Review("rolled-back")

	t.Log("One line of a long value shows with its neighbours, and the commands settle drift and a hold.")
	b.Open(home + "path?cluster=default&path=apps/gateway")
	b.AwaitText(".diff", "route.79.timeout = 12s - pool.workers = 4 + pool.workers = 64 route.81.timeout")
	b.Review("drift")
	e.Succeed(copyCommand(e, b, "revert apps/gateway")...)
	b.AwaitText(".title", "✓ synced")
	b.Open(home + "path?cluster=default&path=apps/cart")
	e.Succeed(copyCommand(e, b, "approve apps/cart")...)

	t.Log("The history reads forwards, here and at the terminal.")
	story := "alice (kubectl) changed spec.replicas from 2 to 8, and Holdfast put 2 back"
	b.Open(home + "history?since=7d&type=revert")
	b.AwaitText(".entry", story, "by Holdfast", "- pool.workers = 4 + pool.workers = 64")
	assert.NotContains(t, b.Eval("document.body.innerText"), "+ 8")
	b.Review("history")
	b.Press("/", "Tab")
	b.Type("sear")
	b.Await(shownTypes, "revert")
	assert.Equal(t, "?object=sear&type=revert&since=7d", b.Eval("location.search"))
	printed := e.Succeed("history", "--since", "7d", "--type", "revert,denial")
	assertContainsAll(t, printed, story, " Holdfast ", "+ pool.workers = 64", "dns: denied: an attempt to delete it")
	assert.NotContains(t, printed, "was deleted")

	t.Log("Without the API server, a page that was not open shows the last known state.")
	b.Open("about:blank")
	link.Stall()
	e.Eventually(func(c *assert.CollectT) {
		_, page := askDashboard(e, "GET", home, "")
		assert.Contains(c, page, "This is the last known state, from ")
	})
	b.Open(home + "?path=search")
	b.AwaitText("main", "s ago", "apps/search ! stale ✓ synced", "shop/search:2.0")
	b.Open(home)
	b.AwaitText(gridRow("apps/shop"), "stale", "failed")
	assert.NotContains(t, b.Eval("document.querySelector('.counts').innerText"), "synced")
	b.AwaitText("#live", "Stale")
	b.Review("stale")
}

// ringCluster is one of a fleet whose rollout has stopped at a canary.
type ringCluster struct{ name, ring string }

func (c ringCluster) ReadStatus(context.Context) (status.Cluster, error) {
	ready := map[string]status.Condition{
		"canary-1": status.Succeeding(status.Applied, ""),
		"canary-2": status.Failing(status.Unhealthy, "Deployment shop/web has no ready pod"),
	}[c.name]
	if c.ring != "canary" {
		ready = status.Failing(status.WaitingForWave, "the rollout has stopped in the wave ring=canary, at cluster canary-2 (Unhealthy)")
	}
	path := status.Path{Path: "apps/a-path-with-a-name-that-is-longer-than-a-phone-is-wide/overlays/production", Checked: true}
	path.Conditions, path.Waves = []status.Condition{ready}, []string{"ring=canary", "ring=main"}
	return status.Cluster{Labels: map[string]string{"ring": c.ring}, Paths: []status.Path{path}}, nil
}

func (ringCluster) ReadHistory(context.Context) ([]audit.Entry, []error, error) { return nil, nil, nil }

func TestDashboardDrawsTheWavesOfAFleet(t *testing.T) {
	b := New(t).Browser()
	var clusters []dashboard.Cluster
	for _, c := range []ringCluster{{"canary-1", "canary"}, {"canary-2", "canary"}, {"eu", "main"}, {"us", "main"}, {"edge", "late"}} {
		clusters = append(clusters, dashboard.Cluster{Name: c.name, Store: c})
	}
	pages := dashboard.New(dashboard.Options{Clusters: func() []dashboard.Cluster { return clusters }})
	t.Cleanup(pages.Close)
	server := httptest.NewServer(pages)
	t.Cleanup(server.Close)
	b.Open(server.URL + "/order")
	b.AwaitText(".stages li", "ring=canary ✕ canary-2 Deployment shop/web has no ready pod ✓ canary-1 ring=main waiting",
		"all others waiting")
	b.Review("waves")
	b.Open(server.URL + "/")
	b.AwaitText(".counts", "4 failed")
	b.Review("fleet-of-five")
}
