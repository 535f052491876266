package health

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var shortCondition = regexp.MustCompile(`([\w.]+)=(\w+)(?:/(\w+))?(?:!(\w+))?(?:@(\d+))?(?:~(\d))?`)

// conditionList spells out conditions that are written as Type=Status/Reason!Severity@generation~second.
func conditionList(short string) string {
	var items []string
	for _, m := range shortCondition.FindAllStringSubmatch(short, -1) {
		const form = "{type: %q, status: %q, reason: %q, severity: %q, observedGeneration: %q, lastTransitionTime: %q}"
		items = append(items, fmt.Sprintf(form, m[1], m[2], m[3], m[4], m[5], m[6]))
	}
	return "conditions: [" + strings.Join(items, ", ") + "]"
}

func withConditions(short string) string { return "status: {" + conditionList(short) + "}" }

func byConventions(t *testing.T, kind, rest string) State {
	return outcome(Rules{}.Judge(object(t, "shop.io/v1", kind, rest)))
}

func TestConditionsOfEitherPolarity(t *testing.T) {
	for want, all := range map[State][]string{
		Healthy: {
			"Ready=True Active=False/ScalerNotActive Fallback=False Paused=Unknown",
			"Ready=True ContinuousArchiving=True LastBackupSucceeded=False/LastBackupFailed",
			"Ready=True Warning=True/UnknownFields",
			"Bound=True Ready=True Running=False/Completed",
			"AllReplicasReady=True ClusterAvailable=True NoWarnings=False/MemoryRequestAndLimitDifferent ReconcileSuccess=True",
			"Available=True Degraded=False Progressing=False/AsExpected Upgradeable=False UpdateAvailable=False",
			"Available=True Progressing=True/NewReplicaSetAvailable",
			"Available=True RollingOut=False/NotRollingOut ScalingUp=False Deleting=False Paused=False/NotPaused",
			"Accepted=True Programmed=True ResolvedRefs=True Conflicted=False/NoConflicts",
			"ACK.ResourceSynced=True ACK.Terminal=False",
			"Created=True Running=False Succeeded=True",
			"Ready=True HasErrors=False RollingUpdate=False",
			"Ready=True@2 Released=True@1",
			"Installed=True TLSReady=False/Disabled FailureDomainsReady=True ScalingLimited=True",
			"error=True~1 initializing=True~2 ready=True~3",
			"Succeeded=True", "RecommendationProvided=True", "Failed=False", "Ready=True ErrorFree=True",
			"Ready=True Reconciling=True/Succeeded", "Available=True Progressing=True/Reconciled", "Ready=True Progressing=Unknown",
		},
		Progressing: {
			"Ready=False", "Ready=Unknown", "Ready=False/Creating", "Ready=False/DependencyNotReady",
			"Ready=False/WaitingForInfrastructure!Info", "Ready=False/ProvisioningFailed!Info",
			"NotReady=True/Creating", "Succeeded=Unknown/Running", "Promoted=Unknown/Progressing",
			"Ready=True Reconciling=True", "Ready=True RollingUpdate=True", "Ready=True@1", "Accepted=True@1",
			"Available=True Progressing=True/ReplicaSetUpdated", "Accepted=True Programmed=False/Pending",
			"AllReplicasReady=False/NotAllPodsReady ClusterAvailable=True", "IPsReady=False",
			"ready=True~1 initializing=True~2", "", "Reconcile=False/Pending", "Bootstrapped=True PendingRestart=True",
		},
		Degraded: {
			"Ready=False/SecretSyncedError", "Ready=False/Whatever!Error", "Ready=False/BackendNotFound",
			"NotReady=True/InvalidResourceException",
			"Ready=True Synced=False/ReconcileError", "Ready=True~2 Degraded=True~1", "Ready=True Failed=True",
			"Ready=False HasErrors=True", "ACK.Recoverable=True", "Available=Degraded/SomePodsNotReady Reconciled=True",
			"Accepted=True ResolvedRefs=False/InvalidKind", "Ready=False/UpgradeFailed Reconciling=True/ProgressingWithRetry",
			"Failed=True@1 Accepted=True@2", "DashboardSynchronized=False/ApplyFailed", "NoMatchingInstance=True InvalidConfig=True",
			"Ready=True Synced=True LastAsyncOperation=False/ApplyFailure", "Initialized=True Irreconcilable=True",
		},
		outright: {
			"Ready=False Stalled=True", "Succeeded=False/Failed", "Created=True Failed=True", "ACK.Terminal=True",
			"Available=True Progressing=False/ProgressDeadlineExceeded", "Complete=True/JobFailed",
		},
		Suspended: {"ReconciliationPaused=True", "Ready=True Paused=True", "Ready=True Synced=False/ReconcilePaused"},
	} {
		for _, short := range all {
			assert.Equal(t, want, byConventions(t, "Cart", "metadata: {generation: 2}, "+withConditions(short)), short)
		}
	}
}

func TestWordsOfAPhase(t *testing.T) {
	for want, phases := range map[State][]string{
		Healthy: {
			"Running", "ready", "Cluster in healthy state", "ClusterRunning", "Provisioned", "Established", "UP_TO_DATE", "Valid",
			"ProvisioningSucceeded", "Available", "Online", "NoErrors", "In-Sync",
		},
		Progressing: {
			"Pending", "New", "Unknown", "Setting up primary", "Failing over", "Waiting for the instances to become active", "NotReady",
			"ClusterRollingUpgrading", "ImportInProgress", "WaitingPromotion", "DEPLOYED_NOT_READY", "Building Kit", "Bewildered",
		},
		Degraded:  {"Degraded", "Unavailable", "Warning", "Cluster is in an unrecoverable state", "FailedRetrying", "CrashLoopBackOff"},
		outright:  {"Failed", "error", "CreateFailed", "PartiallyFailed", "Invalid"},
		Suspended: {"Paused", "Stopped", "Hibernated", "Disabled"},
	} {
		for _, phase := range phases {
			assert.Equal(t, want, byConventions(t, "Cart", "status: {phase: "+phase+"}"), phase)
		}
	}
}

func TestShapesOfAStatus(t *testing.T) {
	parents := func(first, second string) string {
		return "metadata: {generation: 2}, status: {parents: [{" + conditionList(first) + "}, {" + conditionList(second) + "}]}"
	}
	for want, all := range map[State][]string{
		silent: {"spec: {paused: false}", "status: {}", "status: null"},
		Healthy: {
			"status: {users: 3}", "status: {readyToUse: true}", "status: Ready", "status: [odd]",
			"status: {phase: Bewildered, " + conditionList("Ready=True") + "}",
			"status: {phase: Ready, lastBackupStatus: Failed, desiredState: Stopped, tlsStatus: Disabled, error: ''}",
			"status: {lifecycleState: STABLE, jobStatus: {state: RUNNING}, reconciliationStatus: {state: DEPLOYED}}",
			"status: {conditions: {Ready: {status: true}}}",
			"metadata: {generation: 2}, status: {observedGeneration: 7c9f}",
			"spec: {replicas: 3, updateStrategy: {partition: 2}}, status: {readyReplicas: 3, updatedReplicas: 1}",
			parents("Accepted=True@2", "Accepted=False@1"),
			"status: {phase: Succeeded, " + conditionList("Running=False") + "}", "status: {compliant: Compliant}",
		},
		Progressing: {
			"metadata: {generation: 2}, status: {observedGeneration: 1, phase: Failed}",
			"metadata: {generation: 2}, status: {observedGeneration: '1', phase: Ready}",
			"metadata: {deletionTimestamp: '2025-01-01T00:00:00Z'}, status: {phase: Ready}",
			"spec: {forProvider: {}}", "spec: {forProvider: {}}, " + withConditions("Synced=True"),
			"status: {readyToUse: false}", "status: {health: unknown}", "status: {health: {status: Progressing}}",
			"spec: {replicas: 3}, status: {phase: Running, readyReplicas: 2}",
			"spec: {replicas: 3}, status: {replicas: 4, readyReplicas: 4, updatedReplicas: 3}",
			"status: {expectedNodes: 3, availableNodes: 1}", "status: {desiredNumberScheduled: 2, numberReady: 1}",
			"status: {lastOperation: {state: Processing}}", "status: {compliant: NonCompliant}",
			"status: {condition: {type: Ready, status: 'False'}}", "status: {clusterConditions: [{name: Ready, state: 'False'}]}",
			"status: {phase: Running, components: {api: {state: NotReady}}}",
			parents("Accepted=True@1", "Accepted=True@1"), parents("Accepted=True", "Accepted=Unknown/Pending"),
		},
		Degraded: {
			"status: {phase: Ready, health: red}", "status: {healthy: false}", "status: {PostgresClusterStatus: SyncFailed}",
			"status: {error: {message: no space}}", "status: {phase: Provisioned, failureMessage: gone}",
			"status: {conditions: [{type: ComparisonError, message: no access}]}",
			"status: {memberStatuses: [{state: Ready}, {state: Failed}]}",
			parents("Accepted=True", "Accepted=True ResolvedRefs=False/BackendNotFound"),
		},
		Suspended: {"spec: {suspend: true}", "metadata: {generation: 2}, spec: {paused: true}, status: {observedGeneration: 1}"},
	} {
		for _, rest := range all {
			assert.Equal(t, want, byConventions(t, "Cart", rest), rest)
		}
	}
}

func TestHintsCountOnlyWhereNothingElseSpeaks(t *testing.T) {
	for want, hints := range map[State][]string{
		Healthy: {"ready: 3/3", "network: 10/16", "enabled: false", "message: 3 passed and 0 failed", "history: [{phase: Failed}]"},
		Progressing: {
			"ready: 1/3", "scale: {statusReplicas: 0/1}", "isReady: false", "created: false", "sync: {status: OutOfSync}",
			"instances: [{replicas: 2, readyReplicas: 1}]",
		},
		Degraded: {
			"failed: true", "lastError: no space", "reason: ReconcileFailed", "message: 'Error: no space'", "cluster: {phase: Failed}",
		},
	} {
		for _, hint := range hints {
			assert.Equal(t, want, byConventions(t, "Cart", "status: {"+hint+"}"), hint)
			assert.Equal(t, Healthy, byConventions(t, "Cart", "status: {phase: Ready, "+hint+"}"), hint)
		}
	}
}

func TestRunningIsNotTheGoalOfWhatRunsOnce(t *testing.T) {
	for kind, want := range map[string]State{
		"Workflow": Progressing, "MySQLBackup": Progressing, "ScheduledBackup": Healthy, "Runner": Healthy,
	} {
		assert.Equal(t, want, byConventions(t, kind, "status: {phase: Running}"), kind)
	}
}
