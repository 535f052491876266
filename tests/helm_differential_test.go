package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const (
	releaseFacts = `"{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Values.text }}"`

	differentialObjects = `apiVersion: v1
kind: ConfigMap
metadata: {name: main}
data: {value: ` + releaseFacts + `}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "revision-{{ .Release.Revision }}"}
---
{{- if .Release.IsInstall }}
apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
data: {value: ` + releaseFacts + `}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {roll: {{ randAlphaNum 8 | quote }}}}
    spec: {containers: [{name: app, image: web}]}
`
)

// randomHooks gives each event a Job and some ConfigMaps, with random weights, policies, conditions and further events.
func randomHooks(random *rand.Rand) string {
	events := strings.Fields("pre-install post-install pre-upgrade post-upgrade pre-rollback post-rollback pre-delete post-delete")
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var hooks []string
	for i, event := range slices.Concat(events, events, events) {
		if random.IntN(4) == 0 {
			event += "," + pick(slices.DeleteFunc(slices.Clone(events), func(other string) bool { return other == event })...)
		}
		name := fmt.Sprint(pick("a", "b", "c"), i, pick("", "-{{ .Release.Revision }}"))
		metadata := fmt.Sprintf(
			"metadata: {name: %q, annotations: {helm.sh/hook: %q, helm.sh/hook-weight: %q, helm.sh/hook-delete-policy: %q}}\n",
			name, event, pick("-1", "0", "0", "10", "2"), "before-hook-creation"+pick("", ",hook-succeeded", ",hook-failed"))
		hook := "apiVersion: v1\nkind: ConfigMap\n" + metadata + "data: {value: " + releaseFacts + "}"
		condition := pick("true", ".Release.IsUpgrade")
		if i < len(events) {
			hook = "apiVersion: batch/v1\nkind: Job\n" + metadata +
				"spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: job, args: [" + releaseFacts + "]}]}}}"
			if condition = "true"; strings.HasSuffix(event, "upgrade") {
				condition = ".Release.IsUpgrade"
			}
		}
		hooks = append(hooks, "{{- if "+condition+" }}\n"+hook+"\n{{- end }}")
	}
	return Documents(hooks...)
}

// deployment is a namespace in which one of the two tools deploys the chart.
type deployment struct {
	*Env
	namespace string
	// rolls lists the different annotations that the pods have had.
	rolls []string
}

var (
	listedMaps = []schema.GroupVersionKind{{Version: "v1", Kind: "ConfigMap"}}
	listedPods = []schema.GroupVersionKind{{Version: "v1", Kind: "Pod"}}
	listedAll  = append(listedMaps[:1:1],
		schema.FromAPIVersionAndKind("apps/v1", "Deployment"), schema.FromAPIVersionAndKind("batch/v1", "Job"))
)

func (d *deployment) list(kinds []schema.GroupVersionKind) (objects []fields.Object) {
	for _, gvk := range kinds {
		kind, err := Admin().Resolve(d.T.Context(), gvk)
		require.NoError(d.T, err)
		items, err := Admin().List(d.T.Context(), kube.Scope{Kind: kind, Namespace: d.namespace})
		require.NoError(d.T, err)
		for _, item := range items {
			if object := item.Object(); !resource.IsTerminating(object) && item.Name != "kube-root-ca.crt" {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

func (d *deployment) describe(kinds []schema.GroupVersionKind) (lines []string) {
	for _, object := range d.list(kinds) {
		line := fmt.Sprint(object["kind"], " ", resource.Text(object, "metadata", "name"), " ", object["data"])
		if roll := resource.Text(object, "spec", "template", "metadata", "annotations", "roll"); roll != "" {
			if !slices.Contains(d.rolls, roll) {
				d.rolls = append(d.rolls, roll)
			}
			line += fmt.Sprint(" with the pods of rollout ", slices.Index(d.rolls, roll))
		}
		lines = append(lines, line)
	}
	return lines
}

// observe lets each hook's Job succeed until the work is done. It tells what each Job saw, and then what is left.
func (d *deployment) observe(isDone func() bool) (story []string) {
	d.Eventually(func(c *assert.CollectT) {
		for _, pod := range d.list(listedPods) {
			if resource.Text(pod, "status", "phase") == "Pending" {
				arguments := resource.Map(pod, "spec")["containers"].([]any)[0].(fields.Object)["args"]
				story = append(story, fmt.Sprint("run ", resource.Labels(pod)["job-name"], arguments, " sees ", d.describe(listedMaps)))
				d.Kubectl("patch", "pod", resource.Text(pod, "metadata", "name"), "-n", d.namespace,
					"--subresource", "status", "-p", `{"status":{"phase":"Succeeded"}}`)
			}
		}
		assert.True(c, isDone())
	})
	return append(story, d.describe(listedAll)...)
}

func (d *deployment) helm(args ...string) []string {
	command := exec.Command(d.Tool("helm"), append(args, "-n", d.namespace)...)
	command.Dir = d.Repo.Dir()
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.T.TempDir(), "KUBECONFIG=" + Cluster.Kubeconfig()}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		output, err := command.CombinedOutput()
		assert.NoError(d.T, err, string(output))
	}()
	return d.observe(func() bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
}

func (d *deployment) reaches(revision string, reason status.Reason) []string {
	return d.observe(func() bool {
		path := d.Path("app")
		return path.AttemptedRevision == revision && path.Condition(status.Ready).Reason == reason
	})
}

// withoutReplaced drops the ConfigMaps of other revisions from what a Job saw,
// since Holdfast prunes after the last hook and helm before it.
func withoutReplaced(story []string) []string {
	for i, line := range story {
		if strings.HasPrefix(line, "run ") {
			story[i] = revisionMaps.ReplaceAllString(line, "")
		}
	}
	return story
}

var revisionMaps = regexp.MustCompile(` ?ConfigMap revision-\d+ <nil>`)

func TestChartGoesThroughItsLifeAsItDoesWithHelm(t *testing.T) {
	for _, seed := range []uint64{1, 2} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			e := New(t)
			ours, theirs := &deployment{Env: e, namespace: e.NS}, &deployment{Env: e, namespace: e.NS + "-helm"}
			e.Kubectl("create", "namespace", theirs.namespace)
			alike := func(step string, want, got []string) {
				t.Helper()
				require.Contains(t, want[0], "run ", step)
				require.Equal(t, withoutReplaced(want), withoutReplaced(got), step)
			}
			e.Commit(Files{"holdfast.yaml": Config("path: other"), "other/a.yaml": Service("other")})
			daemon := e.Start()
			revision := e.Commit(Files{
				"holdfast.yaml": Config("path: app", "path: other"), "app/Chart.yaml": chartFile("app", ""), "app/values.yaml": "text: one",
				"app/templates/objects.yaml": differentialObjects, "app/templates/hooks.yaml": randomHooks(rand.New(rand.NewPCG(seed, 0))),
			})
			e.AwaitReason("app", revision, status.WaitingForHook)
			alike("install", theirs.helm("install", "app", "app"), ours.reaches(revision, status.Applied))

			bad := e.Commit(Files{"app/values.yaml": "text: two"})
			upgraded := ours.reaches(bad, status.Applied)
			alike("upgrade", theirs.helm("upgrade", "app", "app"), upgraded)

			daemon.Stop()
			daemon = e.Start()
			bad = e.Commit(Files{"app/values.yaml": "text: two # and a comment", "app/README.md": "Neither is an upgrade."})
			left := slices.DeleteFunc(upgraded, func(line string) bool { return strings.HasPrefix(line, "run ") })
			require.Equal(t, left, ours.reaches(bad, status.Applied), "restart")

			command := e.StartExactly("rollback", "app")
			alike("rollback", theirs.helm("rollback", "app"), ours.reaches(bad, status.RolledBack))
			require.Zero(t, command.Wait())

			revision = e.Commit(Files{"app/values.yaml": "text: three"})
			alike("upgrade after the rollback", theirs.helm("upgrade", "app", "app"), ours.reaches(revision, status.Applied))

			daemon.Stop()
			revision = e.Commit(Files{"holdfast.yaml": Config("path: other")}, "app")
			e.Start()
			e.AwaitReason("app", revision, status.PruneHeld)
			assert.Empty(t, e.Kubectl("get", "pods", "-o", "name", "--field-selector", "status.phase=Pending"), "before the approval")
			assert.Contains(t, e.Succeed("approve", "app"), "it waits for the pre-delete hook")
			alike("removal", theirs.helm("uninstall", "app"), ours.observe(func() bool {
				return len(e.AwaitStatus(func(*assert.CollectT, status.Cluster) {}).Paths) == 1
			}))
		})
	}
}
