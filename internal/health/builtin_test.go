package health

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBuiltInKinds(t *testing.T) {
	const (
		onDelete  = "spec: {replicas: 2, updateStrategy: {type: OnDelete}}, "
		partition = "spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}, "
		nodes     = "observedGeneration: 1, desiredNumberScheduled: 2, "
		v1HPA     = `metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: ` +
			`'[{"type": "AbleToScale", "status": "False", "reason": "FailedGetScale"}]'}}`
	)
	rolledOut := "status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, " +
		"conditions: [{type: Available, status: 'True'}]}"
	for _, test := range []struct {
		apiVersion, kind, rest string
		want                   State
	}{
		{"v1", "ConfigMap", "", Healthy},
		{"v1", "ConfigMap", "metadata: {deletionTimestamp: '2025-01-01T00:00:00Z'}", Progressing},
		{"networking.k8s.io/v1", "Ingress", "status: {loadBalancer: {}}", Healthy},
		{"batch/v1", "Job", "status: {active: 1, failed: 1, startTime: '2025-01-01T00:00:00Z'}", Progressing},
		{"", "Job", "status: {active: 1}", Progressing},
		{"batch/v1", "Job", withConditions("Complete=True"), Healthy},
		{"batch/v1", "Job", withConditions("FailureTarget=True/BackoffLimitExceeded"), outright},
		{"batch/v1", "Job", "spec: {suspend: true}", Suspended},
		{"batch/v1", "CronJob", "spec: {suspend: true}", Suspended},
		{"batch/v1", "CronJob", "", Healthy},
		{"apps/v1", "Deployment", "", Progressing},
		{"apps/v1", "Deployment", rolledOut, Healthy},
		{"apps/v1", "Deployment", "metadata: {generation: 2}, " + rolledOut, Progressing},
		{"apps/v1", "Deployment", "spec: {paused: true}", Suspended},
		{"apps/v1", "Deployment", withConditions("Progressing=False/ProgressDeadlineExceeded"), outright},
		{"apps/v1", "StatefulSet", onDelete + "status: {readyReplicas: 1}", Progressing},
		{"apps/v1", "StatefulSet", onDelete + "status: {readyReplicas: 2}", Healthy},
		{"apps/v1", "StatefulSet", partition + "status: {replicas: 2, readyReplicas: 2, updatedReplicas: 1}", Healthy},
		{"apps/v1", "StatefulSet", partition + "status: {replicas: 2, readyReplicas: 2}", Progressing},
		{"apps/v1", "DaemonSet", "status: {desiredNumberScheduled: 0}", Progressing},
		{"apps/v1", "DaemonSet", "status: {" + nodes + "numberAvailable: 2}", Progressing},
		{"apps/v1", "DaemonSet", onDelete + "status: {" + nodes + "numberAvailable: 2}", Healthy},
		{"v1", "ReplicationController", "spec: {replicas: 2}, status: {readyReplicas: 1}", Progressing},
		{"v1", "Pod", "status: {phase: Failed}", outright},
		{"v1", "Pod", "status: {phase: Succeeded}", Healthy},
		{"v1", "Pod", withConditions("Ready=True"), Healthy},
		{"v1", "Pod", withConditions("PodScheduled=False/Unschedulable"), Progressing},
		{"v1", "Pod", "spec: {restartPolicy: Never}, " + withConditions("Ready=True"), Progressing},
		{"v1", "Pod", "status: {initContainerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]}", Degraded},
		{"v1", "Service", "spec: {type: LoadBalancer}", Progressing},
		{"v1", "Service", "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}", Healthy},
		{"v1", "PersistentVolumeClaim", "status: {phase: Pending}", Progressing},
		{"v1", "PersistentVolumeClaim", "status: {phase: Lost}", outright},
		{"v1", "PersistentVolume", "status: {phase: Failed}", outright},
		{"autoscaling/v2", "HorizontalPodAutoscaler", withConditions("ScalingActive=False/ScalingDisabled ScalingLimited=True"), Healthy},
		{"autoscaling/v2", "HorizontalPodAutoscaler", withConditions("ScalingActive=False/FailedGetResourceMetric"), Degraded},
		{"autoscaling/v1", "HorizontalPodAutoscaler", v1HPA, Degraded},
		{"policy/v1", "PodDisruptionBudget", withConditions("DisruptionAllowed=False/InsufficientPods"), Healthy},
		{"policy/v1", "PodDisruptionBudget", withConditions("DisruptionAllowed=False/SyncFailed"), Degraded},
		{"apiregistration.k8s.io/v1", "APIService", "", Progressing},
		{"apiregistration.k8s.io/v1", "APIService", withConditions("Available=False/MissingEndpoints"), Degraded},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", withConditions("Established=True NamesAccepted=False"), outright},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", withConditions("Established=False/Installing"), Progressing},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", withConditions("NamesAccepted=True Established=True"), Healthy},
		{"shop.io/v1", "Job", "", silent},
	} {
		assert.Equal(t, test.want, outcome(Rules{}.Judge(object(t, test.apiVersion, test.kind, test.rest))), "%+v", test)
	}
}
