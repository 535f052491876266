package fields

import "strings"

// enumerations are the words that the fields of Kubernetes' own kinds, and a Helm release's status, choose from.
var enumerations = setOf(`
	true false True False *
	Always Never IfNotPresent OnFailure NotRequired RestartContainer File FallbackToLogsOnError
	ClusterFirst ClusterFirstWithHostNet Default None PreemptLowerPriority linux windows
	TCP UDP SCTP HTTP HTTPS
	RollingUpdate Recreate OnDelete OrderedReady Parallel Retain Delete Recycle
	Allow Forbid Replace NonIndexed Indexed Failed TerminatingOrFailed FailJob FailIndex Ignore Count DisruptionTarget
	ClusterIP NodePort LoadBalancer ExternalName ClientIP Cluster Local IPv4 IPv6 FQDN
	SingleStack PreferDualStack RequireDualStack PreferClose PreferSameZone PreferSameNode
	Exact Prefix ImplementationSpecific Ingress Egress
	In NotIn Exists DoesNotExist Gt Lt Equal NoSchedule PreferNoSchedule NoExecute DoNotSchedule ScheduleAnyway Honor
	ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod Filesystem Block Immediate WaitForFirstConsumer
	Memory HugePages Directory DirectoryOrCreate FileOrCreate Socket CharDevice BlockDevice
	HostToContainer Bidirectional Disabled IfPossible Enabled OnRootMismatch Persistent Ephemeral ReadWriteOnceWithFSType
	RuntimeDefault Unconfined Localhost Unmasked Merge Strict MountOption Recursive privileged baseline restricted
	ALL AUDIT_WRITE BPF CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID IPC_LOCK KILL MKNOD NET_ADMIN NET_BIND_SERVICE NET_RAW
	PERFMON SETFCAP SETGID SETPCAP SETUID SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME
	Resource ContainerResource Pods Object External Utilization Value AverageValue Max Min Percent cpu memory
	IfHealthyBudget AlwaysAllow Container Terminating NotTerminating BestEffort NotBestEffort CrossNamespacePodAffinity
	get list watch create update patch delete deletecollection bind escalate impersonate use approve sign
	User Group ServiceAccount Role ClusterRole rbac.authorization.k8s.io
	CREATE UPDATE DELETE CONNECT Fail Equivalent NoneOnDryRun IfNeeded Namespaced Webhook Deny Warn Audit
	Opaque Pod Service Secret ConfigMap PersistentVolumeClaim PriorityClass Deployment StatefulSet DaemonSet ReplicaSet Job CronJob
	v1 apps apps/v1 batch batch/v1
	deployed failed superseded
`)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
