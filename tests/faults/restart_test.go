package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestInterruptedCommitIsNotRolledBackWhileGitIsDown(t *testing.T) {
	const count = 60
	for _, policy := range []string{"notify", "revert"} {
		t.Run(policy, func(t *testing.T) {
			e := New(t)
			p := interpose(e)
			daemon := e.Start()
			e.Deploy(Files{
				"holdfast.yaml": Config("path: app, drift: " + policy),
				"app/a.yaml":    ConfigMaps("m", count),
				"app/b.yaml":    ConfigMap("untouched", "1"),
			})
			written, killed := make(chan struct{}, count), make(chan struct{})
			p.set(func(r *http.Request) verdict {
				if r.Method != http.MethodPatch {
					return verdict{}
				} else if strings.HasSuffix(r.URL.Path, "/m0") {
					return verdict{drop: true, until: killed}
				}
				return verdict{accepted: func() { written <- struct{}{} }}
			})
			revision := e.Commit(Files{"app/a.yaml": strings.ReplaceAll(ConfigMaps("m", count), `"1"`, `"2"`)})
			assert.Eventually(t, func() bool { return len(written) == count-1 }, Patience, 10*time.Millisecond)
			daemon.Kill()
			close(killed)
			p.set(nil)
			expireLease(e)
			e.Git.SetFault(gitserver.Fault{Status: http.StatusBadGateway})
			restarted := time.Now()
			e.Start()
			e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
				assert.True(c, path.Checked)
				assert.Len(c, path.Unknown, count)
				assert.Empty(c, path.Drifted)
			})
			assert.Empty(t, e.Writes(restarted))

			if policy == "revert" {
				for name, want := range map[string]string{"untouched": "1", "m1": "2"} {
					e.Patch("configmap/"+name, "kubectl-patch", `{"data":{"value":"hand"}}`)
					e.AwaitField("configmap/"+name, ".data.value", want)
				}
			}
			e.Git.SetFault(gitserver.Fault{})
			e.AwaitReady(revision)
			e.AwaitDrift("app")
			assert.Equal(t, "2", e.Field("configmap/m0", ".data.value"))
		})
	}
}

// installWidgets creates WidgetCRD by hand, with any further versions, and waits until discovery has it.
func installWidgets(e *Env, versions string) {
	e.KubectlWith(WidgetCRD("")+versions, "create", "-f", "-")
	e.Eventually(func(c *assert.CollectT) {
		_, apis, _ := Admin().APIs(e.T.Context()) // An error lists none.
		assert.True(c, slices.Contains(apis, e.NS+".example.com/v1/Widget"))
	})
}

// takeAPIDown has the server answer 503 for the group of WidgetCRD, by routing it to a Service that does not exist.
func takeAPIDown(e *Env) (restore func()) {
	const service = "apiservice/v1.$NS.example.com"
	available := func(want string) {
		e.AwaitField(service, `.status.conditions[?(@.type=="Available")].status`, want)
	}
	available("True")
	e.Kubectl("patch", service, "--type", "merge", "--patch",
		`{"metadata":{"labels":null},"spec":{"service":{"namespace":"$NS","name":"absent"}}}`)
	available("False")
	return func() {
		e.Kubectl("patch", service, "--type", "merge", "--patch", `{"spec":{"service":null}}`)
		available("True")
	}
}

const chartFile = "apiVersion: v2\nname: app\nversion: 1.0.0\n"

// An API that does not answer holds up the Namespaces of all tests, so these two have the cluster to themselves.

func TestAPIThatIsDownChangesNoChart(t *testing.T) {
	e := NewSerial(t)
	installWidgets(e, "")
	template := `{{ if .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" }}` + "\n" +
		Documents(Widget("w", ""), ConfigMap("conditional", "1")) + "{{ end }}"
	daemon := e.Start()
	e.Deploy(Files{
		"holdfast.yaml":        Config("path: app, prune: always"),
		"app/Chart.yaml":       chartFile,
		"app/templates/a.yaml": template,
		"app/templates/b.yaml": ConfigMap("b", "1"),
	})
	uids := e.UID("widget.$NS.example.com/w") + e.UID("configmap/conditional")
	assert.NotContains(t, uids, Absent)
	daemon.Stop()
	restore := takeAPIDown(e)
	e.Start()
	e.Commit(Files{"app/templates/b.yaml": ConfigMap("b", "2")})
	e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) {
		assert.Contains(c, fmt.Sprint(cluster), "unable to handle")
	})
	restore()
	e.AwaitField("configmap/b", ".data.value", "2")
	e.Deploy(nil)
	assert.Equal(t, uids, e.UID("widget.$NS.example.com/w")+e.UID("configmap/conditional"))
}

func TestNamespaceWithAKindThatCannotBeListedIsHeld(t *testing.T) {
	e := NewSerial(t)
	installWidgets(e, "    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}\n")
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml":      Config("path: app, prune: always"),
		"app/a.yaml":         ConfigMap("a", "1"),
		"app/namespace.yaml": Namespace("$NS-more"),
	})
	e.KubectlWith(strings.Replace(Widget("kept", ""), "name:", "annotations: {helm.sh/resource-policy: keep}, name:", 1),
		"create", "-n", "$NS-more", "-f", "-")
	conversion := func(settings string) {
		e.Kubectl("patch", "crd/widgets.$NS.example.com", "--type", "merge", "--patch", `{"spec":{"conversion":`+settings+`}}`)
	}
	conversion(`{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],` +
		`"clientConfig":{"service":{"namespace":"$NS","name":"absent"}}}}`)
	defer conversion(`{"strategy":"None","webhook":null}`)
	e.Eventually(func(c *assert.CollectT) {
		assert.Error(c, Cluster.Kubectl("get", "widgets.v2."+e.NS+".example.com", "-n", e.NS+"-more").Run())
	})
	held := e.AwaitReason("app", e.Commit(nil, "app/namespace.yaml"), status.PruneHeld).Held
	assert.Contains(t, held[0].Message, "what it would take with it is unknown")
	assert.True(t, e.Exists("namespace/$NS-more"))
}
