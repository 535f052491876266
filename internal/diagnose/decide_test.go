package diagnose

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &value), text)
	return value
}

func TestPodSaysWhatIsWrong(t *testing.T) {
	const (
		spec = `{restartPolicy: Always, initContainers: [{name: setup, image: tools}], ` +
			`containers: [{name: web, image: "shop:2", readinessProbe: {}}]}`
		crashed = "lastState: {terminated: {exitCode: 3, reason: Error, message: a log}}, restartCount: 4, "
		pull    = "container web cannot pull the image shop:2 (ErrImagePull, ImagePullBackOff)"
		loop    = "container web is in CrashLoopBackOff with exit code 3"
		config  = "container web cannot start (CreateContainerConfigError): "
	)
	web := func(status string) string { return "containerStatuses: [{name: web, " + status + "}]" }
	waiting := func(reason, message string) string {
		return "state: {waiting: {reason: " + reason + ", message: '" + message + "'}}"
	}
	for _, test := range []struct{ status, want string }{
		{web(waiting("ContainerCreating", "")), ""},
		{web("ready: true, " + crashed + "state: {running: {}}"), ""},
		{web(waiting("ErrImagePull", "rpc error")), pull},
		{web(waiting("ImagePullBackOff", "Back-off pulling image")), pull},
		{web(crashed + waiting("CrashLoopBackOff", "back-off 40s")), loop},
		{web(crashed + "state: {running: {}}"), loop},
		{web(crashed + "state: {terminated: {exitCode: 3}}"), loop},
		{
			web("lastState: {terminated: {exitCode: 137, reason: OOMKilled}}, " + waiting("CrashLoopBackOff", "")),
			"container web is in CrashLoopBackOff with exit code 137 (OOMKilled)",
		},
		{"phase: Failed, " + web("state: {terminated: {exitCode: 2}}"), "container web failed with exit code 2"},
		{"phase: Failed, reason: Evicted, message: low on memory", "a pod was stopped (Evicted)"},
		{web(waiting("CreateContainerConfigError", `secret "login" not found`)), config + "Secret login is not found"},
		{web(waiting("CreateContainerConfigError", "couldn''t find key url in ConfigMap shop/db")), config + "ConfigMap db has no key url"},
		{web(waiting("CreateContainerConfigError", `root (pod: "web-x7k_shop")`)), config + `‹root (pod: "..._shop")›`},
		{web("state: {running: {}}"), "container web does not pass its readiness probe"},
		{"initContainerStatuses: [{name: setup, state: {terminated: {exitCode: 0}}}]", ""},
		{
			"initContainerStatuses: [{name: setup, " + crashed + waiting("CrashLoopBackOff", "") + "}], " +
				web(waiting("PodInitializing", "")),
			"init container setup is in CrashLoopBackOff with exit code 3",
		},
		{
			"conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: '0/3 nodes: no cpu. preemption: none'}]",
			"a pod cannot be scheduled (Unschedulable): ‹0/3 nodes: no cpu.›",
		},
	} {
		pod := parse[corev1.Pod](t, "{metadata: {name: web-x7k}, spec: "+spec+", status: {"+test.status+"}}")
		assert.Equal(t, test.want, podsTrouble([]corev1.Pod{pod}), test.status)
	}
}

func TestEventsSayWhatPodsDoNot(t *testing.T) {
	const (
		mount = `{involvedObject: {uid: p}, reason: FailedMount, message: 'SetUp failed for volume "v" : configmap "site" not found'}`
		slow  = `{involvedObject: {uid: p}, reason: FailedMount, message: timed out}`
		quota = `{reason: FailedCreate, lastTimestamp: "2025-01-01T00:00:01Z", message: 'Error creating: pods "a-x7k" is forbidden: ` +
			`exceeded quota: small, requested: cpu=1,pods=1, used: cpu=2,pods=2, limited: pods=2'}`
		probe = `{involvedObject: {uid: p}, reason: Unhealthy, message: 'Readiness probe failed: 10.0.0.7'}`
	)
	for _, test := range []struct{ phase, events, want string }{
		{"Pending", slow + "," + mount, "a volume cannot be mounted (FailedMount): ConfigMap site is not found"},
		{"Pending", slow, "a pod cannot start (FailedMount): ‹timed out›"},
		{"Pending", mount + ", {involvedObject: {uid: p}, reason: Pulling}", ""},
		{"Running", mount + "," + probe, "a pod does not pass its readiness probe"},
		{"Pending", quota, refusal + ": ‹exceeded quota: small, requested: cpu=1,pods=1, limited: pods=2›"},
		{"Pending", quota + `, {reason: SuccessfulCreate, lastTimestamp: "2025-01-01T00:00:02Z"}`, ""},
	} {
		pods := parse[[]corev1.Pod](t, "[{metadata: {uid: p}, status: {phase: "+test.phase+"}}]")
		assert.Equal(t, test.want, eventsTrouble(pods, parse[[]corev1.Event](t, "["+test.events+"]")), test.events)
	}
	withheld := fields.Withhold(eventsTrouble(nil, parse[[]corev1.Event](t, "["+quota+"]")))
	assert.Contains(t, withheld, "exceeded quota: small")
	assert.NotContains(t, withheld, "cpu")
}

func TestSuspectsAreTheOwnBrokenPodsOfTheNewestRevision(t *testing.T) {
	pod := func(name, owner, labels, status string) string {
		return "- {metadata: {name: " + name + ", labels: {" + labels + "}, ownerReferences: [{uid: " + owner + ", controller: true}]}, " +
			"status: {" + status + "}}\n"
	}
	const ready = "phase: Running, conditions: [{type: Ready, status: 'True'}]"
	for _, test := range []struct{ workload, pods, want string }{
		{"kind: Deployment", pod("a", "old", "", "") + pod("b", "new", "", "") + pod("c", "other", "", ""), "b"},
		{"kind: Deployment", pod("a", "old", "", "") + pod("b", "new", "", ready) + pod("c", "new", "", "phase: Failed"), "a"},
		{"kind: Job", pod("a", "old", "", "phase: Failed") + pod("b", "old", "", "phase: Succeeded"), "a"},
		{"kind: DaemonSet", pod("a", "old", "pod-template-generation: '10'", "") +
			pod("b", "old", "pod-template-generation: '9'", ""), "a"},
		{"{kind: StatefulSet, status: {updateRevision: r}}", pod("a", "old", "", "") +
			pod("b", "old", "controller-revision-hash: r", ""), "b"},
	} {
		found := suspects(parse[workload](t, test.workload), map[types.UID]int{"old": 0, "new": 2}, parse[[]corev1.Pod](t, test.pods))
		require.Len(t, found, 1, test.pods)
		assert.Equal(t, test.want, found[0].Name, test.pods)
	}
}
