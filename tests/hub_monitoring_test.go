package tests

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestHubAndItsStandbyShowEveryPathOfTheFleet(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	north.Join("env: prod")
	south.Join("env: prod")
	revision := e.Commit(Files{
		"holdfast.yaml":      Config(`path: "c/${cluster.name}/*", clusters: env`),
		"c/north/db/a.yaml":  "kind: [\n",
		"c/north/web/a.yaml": ConfigMap("web", "1"), "c/south/web/a.yaml": ConfigMap("web", "1"),
	})
	// Its selector leaves out its own cluster.
	leader := e.Start("--hub", "--cluster-selector", "env")
	south.AwaitReady(revision)
	north.AwaitReason("c/north/web", revision, status.Applied)
	standby := e.Start("--hub", "--cluster-selector", "env")
	standby.AwaitLog("standing by")
	await := func(daemon *Daemon, page, pattern string) (body string) {
		url := daemon.Dashboard()
		e.Eventually(func(c *assert.CollectT) {
			_, body = askDashboard(e, http.MethodGet, url+page, "")
			assert.Regexp(c, pattern, body)
		})
		return body
	}
	for _, daemon := range []*Daemon{leader, standby} {
		await(daemon, "", `(?s)c/\$\{cluster.name\}/db.*badge failed.*c/\$\{cluster.name\}/web.*c%2Fnorth%2Fweb.*c%2Fsouth%2Fweb`)
		await(daemon, "history?cluster=south", `class="entry"`)
	}
	await(standby, "", `Standing by</b> \(north, south\)`)
	assert.Subset(t, scrape(standby), map[string]float64{"holdfast_leader": 0})

	south.Leave()
	assert.NotContains(t, await(standby, "", `Standing by</b> \(north\)`), "south")
}

func TestHubsMetricsShowARefusedMemberAndTheClustersOfAHubThatIsDown(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	refused := north.Credentials(north.User)
	for _, user := range refused.AuthInfos {
		user.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc"}
	}
	north.JoinWith("shard: a", refused)
	south.Join("shard: b")
	e.Commit(Files{"holdfast.yaml": Config(`path: app, clusters: "*"`), "app/a.yaml": ConfigMap("a", "1")})
	one, other := e.Start("--hub", "--cluster-selector", "shard!=b"), e.Start("--hub", "--cluster-selector", "shard=b")
	awaitMetrics(e, other, map[string]float64{`holdfast_cluster_leader{cluster="south"}`: 1, "holdfast_cluster_leader": 0})
	other.Kill()
	awaitMetrics(e, one, map[string]float64{
		"holdfast_cluster_leader": 1, `holdfast_cluster_leader{cluster="south"}`: 0, `holdfast_cluster_unreachable{cluster="north"}`: 1,
	})

	north.Join("shard: a")
	south.Leave()
	awaitMetrics(e, one, map[string]float64{
		`holdfast_cluster_leader{cluster="north"}`:      1,
		`holdfast_cluster_unreachable{cluster="north"}`: 0,
	})
	e.Eventually(func(c *assert.CollectT) {
		assert.NotContains(c, scrape(one), `holdfast_cluster_leader{cluster="south"}`, "one that has left raises no alert")
	})
}
