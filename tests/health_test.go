package tests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// awaitMessage waits until the path's Ready condition has the reason, and all the parts in its message.
func awaitMessage(e *Env, name string, reason status.Reason, parts ...string) status.Path {
	e.T.Helper()
	return e.AwaitPath(name, func(c *assert.CollectT, path status.Path) {
		ready := path.Condition(status.Ready)
		assert.Equal(c, reason, ready.Reason, ready.Message)
		for _, part := range parts {
			assert.Contains(c, ready.Message, e.Expand(part))
		}
	})
}

// awaitIdle waits until the daemon sends the cluster nothing while it polls Git twenty times.
func awaitIdle(e *Env) {
	e.T.Helper()
	start, polls := time.Now(), e.Git.Requests()
	e.Eventually(func(c *assert.CollectT) {
		require.Greater(c, e.Git.Requests(), polls+20)
		sent := e.Requests(start)
		start, polls = time.Now(), e.Git.Requests()
		assert.Empty(c, sent, "an idle daemon sends nothing")
	})
}

// reasonsOf lists what the path's entries of the type sync say, the oldest first.
func reasonsOf(e *Env, name string) (reasons []status.Reason) {
	for _, entry := range history(e, "--type", "sync") {
		if entry.Path == name {
			reasons = append(reasons, entry.Reason)
		}
	}
	return reasons
}

// setPods writes the status of a Deployment's two pods, as a kubelet would.
func setPods(e *Env, deployment, podStatus string) {
	e.T.Helper()
	var pods []string
	e.Eventually(func(c *assert.CollectT) {
		pods = strings.Fields(e.Kubectl("get", "pods", "-o", "name", "-l", "app="+deployment))
		assert.Len(c, pods, 2)
	})
	for _, pod := range pods {
		e.Kubectl("patch", pod, "--subresource", "status", "-p", "status: "+podStatus)
	}
}

const (
	podReady    = `{phase: Running, conditions: [{type: Ready, status: "True"}]}`
	podNotReady = `{phase: Running, conditions: [{type: Ready, status: "False"}]}`
)

// databaseCRD is that of a Widget, whose status an operator may write.
func databaseCRD() string {
	crd := strings.Replace(WidgetCRD("size: {type: integer}"), "      schema:", "      subresources: {status: {}}\n      schema:", 1)
	return crd + "            status: {type: object, x-kubernetes-preserve-unknown-fields: true}\n"
}

func setWidgetStatus(e *Env, name, to string) {
	e.T.Helper()
	e.Kubectl("patch", "widgets.$NS.example.com/"+name, "--subresource", "status", "--type", "merge", "-p", "status: "+to)
}

func TestAJobHoldsItsDependantsUntilItIsCompleteAndFailsItsPath(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"notify", "revert", "off"} {
		t.Run(policy, func(t *testing.T) {
			e := New(t)
			const cleanedUp = "backoffLimit: 0, ttlSecondsAfterFinished: 0,"
			revision := e.Commit(Files{
				"holdfast.yaml":    Config("path: migrate, wait: true, recreate: true, drift: "+policy, "path: app, dependsOn: [migrate]"),
				"migrate/job.yaml": job("migrate:1", cleanedUp), "app/a.yaml": ConfigMap("a", "1"),
			})
			daemon := e.Start()
			e.AwaitReason("migrate", revision, status.WaitingForHealth)
			e.AwaitReason("app", revision, status.WaitingForDependency)

			failed := endJob(e, "once", "", "Failed")
			e.AwaitGone("job/once")
			awaitMessage(e, "migrate", status.Unhealthy, "Job $NS/once has failed")
			awaitMessage(e, "app", status.WaitingForDependency, "migrate, which is not ready")
			daemon.Stop()
			e.Start()
			unrelated := e.Commit(Files{"README.md": "The failure outlasts the Job, a restart and other commits."})
			e.AwaitReason("migrate", unrelated, status.Unhealthy)
			assert.False(t, e.Exists("configmap/a"))

			mended := e.Commit(Files{"migrate/job.yaml": job("migrate:2", cleanedUp)})
			endJob(e, "once", failed, "Succeeded")
			e.AwaitGone("job/once")
			assert.Equal(t, mended, e.AwaitReady(mended).Paths[1].LastHealthyRevision)
			assert.True(t, e.Exists("configmap/a"))
		})
	}
}

func TestANewCustomResourceWaitsForItsOperator(t *testing.T) {
	e := New(t)
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: crds", "path: db, wait: true"), "crds/a.yaml": databaseCRD(), "db/a.yaml": ConfigMap("a", "1"),
	})
	start := time.Now()
	revision := e.Commit(Files{"db/orders.yaml": Widget("orders", "size: 1")})
	awaitMessage(e, "db", status.WaitingForHealth, "Widget $NS/orders (its operator has yet to answer)")
	setWidgetStatus(e, "orders", `{conditions: [{type: Ready, status: "False", reason: Creating}]}`)
	creating := awaitMessage(e, "db", status.WaitingForHealth, "Creating")
	assert.True(t, creating.LastHealthyRevision != revision || time.Since(start) > 5*time.Second, "it was ready before the time was up")
	setWidgetStatus(e, "orders", `{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`)
	e.AwaitReady(revision)

	resized := e.Commit(Files{"db/orders.yaml": Widget("orders", "size: 2")})
	e.AwaitReason("db", resized, status.WaitingForHealth)
	setWidgetStatus(e, "orders", "{observedGeneration: 2}")
	e.AwaitReady(resized)

	setWidgetStatus(e, "orders", "{phase: Failed, message: no space}")
	awaitMessage(e, "db", status.Unhealthy, "Widget $NS/orders has failed", "no space")
	setWidgetStatus(e, "orders", "{phase: Running, message: null}")
	e.AwaitReady(resized)

	// The timeout of five minutes is beyond the test's patience.
	e.Deploy(Files{"db/silent.yaml": Widget("silent", "size: 1")})
	awaitIdle(e)
	setWidgetStatus(e, "silent", "{phase: Provisioning}")
	awaitMessage(e, "db", status.WaitingForHealth, "Widget $NS/silent", "Provisioning")
}

func TestReadyFollowsADeploymentLongAfterItsRollout(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"notify", "off"} {
		t.Run(policy, func(t *testing.T) {
			e := New(t)
			github := startGitHub(e)
			revision := e.Commit(Files{
				"holdfast.yaml": Config("path: app, wait: true, timeout: 3s, drift: " + policy), "app/web.yaml": Deployment("web", "web:1"),
			})
			daemon := e.Start()
			setPods(e, "web", podReady)
			awaitCommitStatus(e, github, revision, "holdfast/default", "success")

			dropped := time.Now()
			setPods(e, "web", podNotReady)
			path := awaitMessage(e, "app", status.Unhealthy, "not healthy after 3s: Deployment $NS/web")
			assert.Greater(t, time.Since(dropped), 3*time.Second)
			assert.False(t, path.Healthy)
			assert.Equal(t, revision, path.LastHealthyRevision)
			awaitCommitStatus(e, github, revision, "holdfast/default", "failure")
			assert.Equal(t, 1, e.Holdfast("status", "--wait", "--revision", revision).Code)
			awaitIdle(e)

			daemon.Stop()
			before := reasonsOf(e, "app")
			e.Start()
			awaitIdle(e)
			assert.Equal(t, before, reasonsOf(e, "app"), "a restart changes no verdict")
			setPods(e, "web", podReady)
			awaitCommitStatus(e, github, revision, "holdfast/default", "success")
			e.Succeed("status", "--wait", "--revision", revision)
		})
	}
}

func TestAScaleUpOrADrainCausesNoNoiseAndAFailureCountsAtOnce(t *testing.T) {
	e := New(t)
	web := strings.Replace(Deployment("web", "web:1"), "  replicas: 2\n", "", 1)
	const ignored = "ignoreFields: [spec.replicas, spec.progressDeadlineSeconds, spec.template]"
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, wait: true, timeout: 1h, " + ignored), "app/web.yaml": web})
	e.Start()
	e.AwaitReason("app", revision, status.WaitingForHealth)
	e.FinishRollout("web")
	e.AwaitReady(revision)
	awaitIdle(e)

	start := time.Now()
	e.Kubectl("scale", "deployment/web", "--replicas", "2")
	e.AwaitField("deployment/web", ".status.unavailableReplicas", "1")
	setPods(e, "web", podNotReady)
	e.AwaitField("deployment/web", ".status.unavailableReplicas", "2")
	awaitIdle(e)
	setPods(e, "web", podReady)
	e.AwaitField("deployment/web", ".status.availableReplicas", "2")
	for _, request := range e.Requests(start) {
		assert.Equal(t, "horizontalpodautoscalers", request.Resource, "no status is written, and no pod is read")
	}

	e.Patch("deployment/web", "kubectl-patch", `{"spec":{"progressDeadlineSeconds":1}}`)
	e.Kubectl("set", "image", "deployment/web", "app=web:stuck")
	awaitMessage(e, "app", status.Unhealthy, "Deployment $NS/web has failed")
}

func TestADeletionDoesNotEndTheWaitForAnObject(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: web, wait: true, drift: revert", "path: job, wait: true, drift: off"),
		"web/a.yaml":    Documents(Deployment("web", "web:1"), ConfigMap("a", "1")),
		"job/a.yaml":    job("task:1", "ttlSecondsAfterFinished: 0,"),
	})
	e.Start()
	e.AwaitReason("web", revision, status.WaitingForHealth)
	e.AwaitReason("job", revision, status.WaitingForHealth)
	e.Kubectl("delete", "deployment/web", "job/once")
	awaitMessage(e, "job", status.WaitingForHealth, "it was deleted before it was healthy")
	e.AwaitField("deployment/web", Image, "web:1")
	e.AwaitDrift("web")
	assert.Empty(t, e.AwaitReason("web", revision, status.WaitingForHealth).LastHealthyRevision)

	e.FinishRollout("web")
	e.AwaitReason("web", revision, status.Applied)
	e.Kubectl("delete", "configmap/a")
	e.AwaitField("configmap/a", ".data.value", "1")
	e.Commit(Files{"holdfast.yaml": Config("path: web, wait: true, drift: revert", "path: job, drift: off")})
	awaitIdle(e)
	assert.NotContains(t, reasonsOf(e, "web"), status.Missing, "what is put back at once was never missing")
}

func TestAClaimThatWaitsForItsFirstPodIsNoObstacle(t *testing.T) {
	e := New(t)
	class := func(name, mode string) string {
		return fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, "+
			"provisioner: example.com/disks, volumeBindingMode: %s}", name, mode)
	}
	claim := func(name, class string) string {
		return strings.Replace(Claim(name), "spec: {", "spec: {storageClassName: "+class+", ", 1)
	}
	e.KubectlWith("---\n"+Documents(class("$NS-late", "WaitForFirstConsumer"), class("$NS-early", "Immediate")), "create", "-f", "-")
	daemon := e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: data, wait: true", "path: app, dependsOn: [data]"),
		"data/a.yaml":   claim("late", "$NS-late"), "data/old.yaml": ConfigMap("old", "1"), "app/a.yaml": ConfigMap("a", "1"),
	})
	daemon.Stop()
	e.Start()
	e.Deploy(nil, "data/old.yaml")
	assert.False(t, e.Exists("configmap/old"))
	assert.Equal(t, "Pending", e.Field("persistentvolumeclaim/late", ".status.phase"))
	awaitIdle(e)

	e.Commit(Files{"data/c.yaml": claim("ahead", "$NS-new")})
	awaitMessage(e, "data", status.WaitingForHealth, "PersistentVolumeClaim $NS/ahead")
	e.Deploy(Files{
		"holdfast.yaml":  Config("path: data, wait: true", "path: app, dependsOn: [data]", "path: classes"),
		"classes/a.yaml": class("$NS-new", "WaitForFirstConsumer"),
	})

	e.Commit(Files{"data/b.yaml": claim("early", "$NS-early")})
	waiting := awaitMessage(e, "data", status.WaitingForHealth, "PersistentVolumeClaim $NS/early")
	assert.NotContains(t, waiting.Condition(status.Ready).Message, "/late")
}

func TestWhatIsSuspendedIsNoObstacleUnlessItIsAJob(t *testing.T) {
	e := New(t)
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: app, wait: true"),
		"app/web.yaml":  strings.Replace(Deployment("web", "web:1"), "replicas: 2", "paused: true", 1),
	})
	e.Commit(Files{"app/job.yaml": job("task:1", "suspend: true,")})
	awaitMessage(e, "app", status.WaitingForHealth, "Job $NS/once")
}

func TestWhatGoesWrongWhileNoDaemonRunsIsFoundEvenWithoutGit(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: web, wait: true, timeout: 2s", "path: map"),
		"web/a.yaml":    Deployment("web", "web:1"), "map/a.yaml": ConfigMap("a", "1"),
	})
	daemon := e.Start()
	setPods(e, "web", podReady)
	e.AwaitReady(revision)
	daemon.Stop()
	setPods(e, "web", podNotReady)
	e.Kubectl("delete", "configmap/a")
	e.Git.SetFault(gitserver.Fault{Status: http.StatusBadGateway})
	e.Start()
	e.AwaitReason("web", revision, status.Unhealthy)
	e.AwaitReason("map", revision, status.Missing)
	setPods(e, "web", podReady)
	e.AwaitReason("web", revision, status.Applied)
}

func TestARebuiltMemberIsNotReadyWhileItsObjectsAreMissing(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	before, rebuilt := e.Members("north", "spare")
	before.Join("env: prod")
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, clusters: env=prod"), "app/a.yaml": ConfigMaps("m", 2)})
	e.Start("--hub")
	awaitCommitStatus(e, github, revision, fleetContext, "success")

	before.JoinWith("env: prod", rebuilt.Credentials(e.User))
	awaitMessage(before.Env, "app", status.Missing, "ConfigMap $NS/m0", "ConfigMap $NS/m1")
	awaitCommitStatus(e, github, revision, fleetContext, "failure")
	assert.Equal(t, 1, e.Holdfast("status", "--wait", "--revision", revision).Code)

	e.Succeed("revert", "app", "--cluster", "north")
	awaitCommitStatus(e, github, revision, fleetContext, "success")
	assert.True(t, rebuilt.Exists("configmap/m0"))
}

func TestAnUnhealthyWorkloadSaysWhy(t *testing.T) {
	e := New(t)
	waiting := func(state, more string) string {
		return "{containerStatuses: [{name: app, image: web, imageID: '', ready: false, restartCount: 3, " +
			"state: {waiting: {" + state + "}}, " + more + "}]}"
	}
	causes := map[string]struct{ podStatus, want string }{
		"pull": {waiting("reason: ImagePullBackOff", ""), "cannot pull the image pull:1 (ErrImagePull, ImagePullBackOff)"},
		"crash": {
			waiting("reason: CrashLoopBackOff", "lastState: {terminated: {exitCode: 137}}"), "is in CrashLoopBackOff with exit code 137",
		},
		"secret": {waiting(`reason: CreateContainerConfigError, message: 'secret "db" not found'`, ""), "Secret db is not found"},
		"node": {
			`{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: Insufficient cpu}]}`,
			"cannot be scheduled (Unschedulable)",
		},
	}
	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: '0'}}}"
	e.Kubectl("create", "namespace", "$NS-full")
	e.KubectlWith(inNamespace("$NS-full", quota), "create", "--namespace", "$NS-full", "-f", "-")
	e.AwaitField("resourcequota/$NS-full/none", ".status.used.pods", "0")
	files := Files{
		"holdfast.yaml":     Config("path: apps/*, wait: true", "path: apps/quota, namespace: $NS-full"),
		"apps/quota/a.yaml": Deployment("quota", "quota:1"),
	}
	for name := range causes {
		files["apps/"+name+"/a.yaml"] = Deployment(name, name+":1")
	}
	e.Commit(files)
	e.Start()
	for name, cause := range causes {
		setPods(e, name, cause.podStatus)
	}
	for name, cause := range causes {
		awaitMessage(e, "apps/"+name, status.WaitingForHealth, cause.want)
	}
	awaitMessage(e, "apps/quota", status.WaitingForHealth, "quota", "none")

	e.Commit(Files{"holdfast.yaml": Config("path: apps/*, wait: true, timeout: 1s", "path: apps/quota, namespace: $NS-full")})
	for name, cause := range causes {
		awaitMessage(e, "apps/"+name, status.Unhealthy, cause.want)
		assert.Contains(t, e.Succeed("status", "apps/"+name), cause.want)
	}
	awaitIdle(e)
}
