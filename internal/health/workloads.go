package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// byKstatus follows a rolling update. For the kinds that it is given, kstatus words its messages from counts alone.
func byKstatus(live fields.Object) Verdict {
	if isBehind(live) {
		return unobserved()
	}
	// kstatus goes by the group, which an object that was cut down may lack.
	workload := fields.Object{"apiVersion": "apps/v1", "kind": live["kind"], "spec": live["spec"], "status": resource.Map(live, "status")}
	switch result, err := kstatus.Compute(&unstructured.Unstructured{Object: workload}); {
	case err != nil:
		return Verdict{State: Unknown, Message: saying("its status cannot be read", err.Error())}
	case result.Status == kstatus.CurrentStatus:
		return healthy()
	case result.Status == kstatus.FailedStatus:
		return failed(result.Message)
	default:
		return progressing(result.Message)
	}
}

func judgeDeployment(live fields.Object) Verdict {
	if isTrueAt(live, "spec", "paused") {
		return suspended("spec.paused is true")
	}
	return byKstatus(live)
}

func judgeStatefulSet(live fields.Object) Verdict {
	if updatesOnDelete(live) {
		return judgeReadyReplicas(live)
	}
	return byKstatus(live)
}

// updatesOnDelete says that old pods stay until someone deletes them, so that there is no rollout to wait for.
func updatesOnDelete(live fields.Object) bool {
	return resource.Text(live, "spec", "updateStrategy", "type") == "OnDelete"
}

func judgeReadyReplicas(live fields.Object) Verdict {
	if isBehind(live) {
		return unobserved()
	}
	wanted, given := numberAt(live, "spec", "replicas")
	if !given {
		wanted = 1
	}
	return tooFew("Ready", countAt(live, "status", "readyReplicas"), wanted)
}

func judgeDaemonSet(live fields.Object) Verdict {
	// A new one wants no pods until its controller has counted the nodes.
	if _, counted := numberAt(live, "status", "observedGeneration"); isBehind(live) || !counted {
		return unobserved()
	}
	status := resource.Map(live, "status")
	wanted := countAt(status, "desiredNumberScheduled")
	available := tooFew("Available", countAt(status, "numberAvailable"), wanted)
	if updatesOnDelete(live) {
		return available
	}
	return worst(tooFew("Updated", countAt(status, "updatedNumberScheduled"), wanted), available)
}

func judgeJob(live fields.Object) Verdict {
	all := conditionsOf(live)
	// FailureTarget comes first, while the pods still terminate.
	for _, name := range []string{"Failed", "FailureTarget"} {
		if c, _ := all.find(name); c.isTrue() {
			return failed(saying(fields.QuoteUnlessWord(c.reasonOrName()), c.message))
		}
	}
	switch complete, _ := all.find("Complete"); {
	case complete.isTrue():
		return healthy()
	case isTrueAt(live, "spec", "suspend"):
		return suspended("spec.suspend is true")
	}
	return progressing("it has not completed")
}

// judgeCronJob ignores how past runs went, since no commit could make up for them before the next one.
func judgeCronJob(live fields.Object) Verdict {
	if isTrueAt(live, "spec", "suspend") {
		return suspended("spec.suspend is true")
	}
	return healthy()
}

func judgePod(live fields.Object) Verdict {
	status := resource.Map(live, "status")
	switch status["phase"] {
	case "Succeeded":
		return healthy()
	case "Failed":
		return failed(saying("it ended with a failure", resource.Text(status, "message")))
	}
	for _, container := range slices.Concat(objectsIn(status["initContainerStatuses"]), objectsIn(status["containerStatuses"])) {
		if reason := resource.Text(container, "state", "waiting", "reason"); toneOf(reason) >= trouble {
			return degraded("a container cannot run")
		}
	}
	if policy := resource.Text(live, "spec", "restartPolicy"); policy == "Never" || policy == "OnFailure" {
		return progressing("it has not completed")
	}
	if ready, _ := conditionsOf(live).find("Ready"); !ready.isTrue() {
		return progressing("it is not ready")
	}
	return healthy()
}
