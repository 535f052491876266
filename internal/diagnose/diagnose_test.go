package diagnose

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
)

// cluster has controllers and no kubelet, so a test writes the status of pods itself.
type cluster struct {
	*testing.T
	plane  *controlplane.ControlPlane
	client *kube.Client
}

func (c cluster) kubectl(input string, args ...string) string {
	c.Helper()
	command := c.plane.Kubectl(args...)
	command.Stdin = strings.NewReader(input)
	out, err := command.CombinedOutput()
	require.NoError(c, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func (c cluster) create(manifest string) { c.kubectl("---\n"+manifest, "create", "-f", "-") }

func (c cluster) awaitPod(selector string) (name string) {
	require.Eventually(c, func() bool {
		out, _ := c.plane.Kubectl("get", "pods", "-l", selector, "-o", "jsonpath={.items[0].metadata.name}").Output()
		name = string(out)
		return name != "" && !strings.Contains(name, " ")
	}, time.Minute, 100*time.Millisecond)
	return name
}

func (c cluster) setStatus(pod, status string) {
	c.kubectl("", "patch", "pod", pod, "--subresource=status", "--type=merge", "-p", "status: {"+status+"}")
}

func (c cluster) explain(object ...string) string {
	live, err := resource.Decode([]byte(c.kubectl("", append([]string{"get", "-o", "json"}, object...)...)))
	require.NoError(c, err)
	return Explain(c.Context(), c.client, live)
}

func (c cluster) awaitExplanation(want string, object ...string) {
	c.Helper()
	require.EventuallyWithT(c, func(t *assert.CollectT) { assert.Equal(t, want, c.explain(object...)) }, time.Minute, 100*time.Millisecond)
}

func TestExplainReadsFromTheServer(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{Controllers: true})
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	client, err := kube.New(plane.Config(), zap.NewNop())
	require.NoError(t, err)
	waiting := func(reason string) string {
		return "containerStatuses: [{name: web, state: {waiting: {reason: " + reason + "}}}]"
	}

	t.Run("a Deployment is explained by its newest pods, to those who may read them", func(t *testing.T) {
		c := cluster{t, plane, client}
		c.kubectl("", "create", "deployment", "web", "--image=web:1")
		old := c.awaitPod("app=web")
		assert.Empty(t, c.explain("deployment/web"))
		c.setStatus(old, waiting("ErrImagePull"))
		assert.Contains(t, c.explain("deployment/web"), "cannot pull the image web:1")
		assert.Contains(t, c.explain("pod/"+old), "cannot pull the image web:1")

		c.kubectl("", "patch", "deployment", "web", "-p", "spec: {template: {metadata: {labels: {round: second}}}}")
		c.setStatus(c.awaitPod("round=second"), waiting("CrashLoopBackOff"))
		assert.Equal(t, "container web is in CrashLoopBackOff", c.explain("deployment/web"))

		confined, err := client.As("system:serviceaccount:default:confined")
		require.NoError(t, err)
		assert.Empty(t, cluster{t, plane, confined}.explain("deployment/web"))
	})

	t.Run("a Job is explained by an Event, and then by its exit code", func(t *testing.T) {
		c := cluster{t, plane, client}
		c.kubectl("", "create", "job", "migrate", "--image=migrate")
		pod := c.awaitPod("job-name=migrate")
		uid := c.kubectl("", "get", "pod", pod, "-o", "jsonpath={.metadata.uid}")
		c.create(`{apiVersion: v1, kind: Event, metadata: {name: mount}, reason: FailedMount, message: 'secret "login" not found',
  involvedObject: {kind: Pod, namespace: default, name: ` + pod + `, uid: ` + uid + `}}`)
		assert.Equal(t, "a volume cannot be mounted (FailedMount): Secret login is not found", c.explain("job/migrate"))
		c.setStatus(pod, "phase: Failed, containerStatuses: [{name: migrate, state: {terminated: {exitCode: 7}}}]")
		assert.Equal(t, "container migrate failed with exit code 7", c.explain("job/migrate"))
	})

	t.Run("a quota is named for each kind of workload", func(t *testing.T) {
		c := cluster{t, plane, client}
		c.kubectl("", "create", "namespace", "full")
		c.kubectl("", "-n", "full", "create", "quota", "small", "--hard=pods=0")
		c.kubectl("", "-n", "full", "wait", "quota/small", "--for=jsonpath={.status.used.pods}=0", "--timeout=1m")
		c.kubectl("", "-n", "full", "wait", "serviceaccount/default", "--for=create", "--timeout=1m")
		c.kubectl("", "-n", "full", "create", "deployment", "web", "--image=web")
		c.kubectl("", "-n", "full", "create", "job", "once", "--image=web")
		c.create(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: full}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}}}`)
		for _, object := range []string{"deployment/web", "job/once", "statefulset/db"} {
			c.awaitExplanation(refusal+": ‹exceeded quota: small, requested: pods=1, limited: pods=0›", "-n", "full", object)
		}
	})

	t.Run("a claim is explained by its Events", func(t *testing.T) {
		c := cluster{t, plane, client}
		c.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
		c.awaitExplanation(`it has no volume (ProvisioningFailed): storageclass.storage.k8s.io "fast" not found`, "pvc/data")
	})
}
