package health

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// builtInGroups are the API server's own, besides the core group. Other groups under k8s.io are those of custom resources.
var builtInGroups = sets.New(
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "apps", "autoscaling", "batch",
	"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "extensions", "flowcontrol.apiserver.k8s.io",
	"internal.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io", "policy", "rbac.authorization.k8s.io", "resource.k8s.io",
	"scheduling.k8s.io", "storage.k8s.io", "storagemigration.k8s.io",
)

type judgeFunc func(live fields.Object) Verdict

var builtInJudges = map[string]judgeFunc{
	"APIService":               byCondition("Available"),
	"CronJob":                  judgeCronJob,
	"CustomResourceDefinition": judgeCRD,
	"DaemonSet":                judgeDaemonSet,
	"Deployment":               judgeDeployment,
	"HorizontalPodAutoscaler":  judgeAutoscaler,
	"Job":                      judgeJob,
	"Node":                     byCondition("Ready"),
	"PersistentVolume":         judgeVolume,
	"PersistentVolumeClaim":    judgeClaim,
	"Pod":                      judgePod,
	"PodDisruptionBudget":      judgeDisruptionBudget,
	"ReplicaSet":               judgeReadyReplicas,
	"ReplicationController":    judgeReadyReplicas,
	"Service":                  judgeService,
	"StatefulSet":              judgeStatefulSet,
}

// builtInJudge returns nil for a custom resource. An object that was cut down to its kind and status goes by that kind.
func builtInJudge(apiVersion, kind string) judgeFunc {
	judge := builtInJudges[kind]
	switch {
	case apiVersion == "":
		return judge
	case apiVersion != "v1" && !builtInGroups.Has(resource.GroupOf(apiVersion)):
		return nil
	case judge == nil:
		return func(fields.Object) Verdict { return healthy() }
	}
	return judge
}

func byCondition(conditionType string) judgeFunc {
	return func(live fields.Object) Verdict {
		c, found := conditionsOf(live).find(conditionType)
		switch {
		case !found:
			return progressing("it has no " + conditionType + " condition yet")
		case c.isTrue():
			return healthy()
		}
		return c.unmet()
	}
}

func judgeCRD(live fields.Object) Verdict {
	all := conditionsOf(live)
	if c, _ := all.find("NamesAccepted"); c.isFalse() {
		return failed(c.String())
	}
	if c, _ := all.find("NonStructuralSchema"); c.isTrue() {
		return degraded(c.String())
	}
	if c, _ := all.find("Established"); c.isFalse() && c.reason != "Installing" {
		return degraded(c.String())
	}
	return byCondition("Established")(live)
}

// judgeAutoscaler does not wait for the first metrics, and takes a limit or a target with no replicas as intended.
func judgeAutoscaler(live fields.Object) Verdict {
	all := conditionsOf(live)
	var inAnnotation any // autoscaling/v1 has no field for them.
	if json.Unmarshal([]byte(resource.Annotation(live, "autoscaling.alpha.kubernetes.io/conditions")), &inAnnotation) == nil {
		all = append(all, readConditions(inAnnotation)...)
	}
	for _, c := range all {
		if (c.name == "AbleToScale" || c.name == "ScalingActive") && c.isFalse() && toneOf(c.reason) >= trouble {
			return degraded(c.String())
		}
	}
	return healthy()
}

// judgeDisruptionBudget leaves too few pods to the verdict on their workload.
func judgeDisruptionBudget(live fields.Object) Verdict {
	all := conditionsOf(live)
	if _, counted := numberAt(live, "status", "observedGeneration"); isBehind(live) || !counted && len(all) == 0 {
		return unobserved()
	}
	if i := slices.IndexFunc(all, func(c condition) bool { return c.isFalse() && c.reason == "SyncFailed" }); i >= 0 {
		return degraded(all[i].String())
	}
	return healthy()
}

func judgeService(live fields.Object) Verdict {
	if resource.Text(live, "spec", "type") == "LoadBalancer" && len(objectsIn(valueAt(live, "status", "loadBalancer", "ingress"))) == 0 &&
		valueAt(live, "spec", "externalIPs") == nil {
		return progressing("its load balancer has no address yet")
	}
	return healthy()
}

func judgeClaim(live fields.Object) Verdict {
	switch resource.Text(live, "status", "phase") {
	case "Bound":
		return healthy()
	case "Lost":
		return failed("it has lost its volume")
	}
	return progressing("it is not bound to a volume yet")
}

func judgeVolume(live fields.Object) Verdict {
	if resource.Text(live, "status", "phase") == "Failed" {
		return failed(saying("it could not be reclaimed", resource.Text(live, "status", "message")))
	}
	return healthy()
}

// tooFew is healthy once the count is reached.
func tooFew(what string, count, wanted int64) Verdict {
	if count < wanted {
		return progressing(fmt.Sprintf("%s: %d/%d", what, count, wanted))
	}
	return healthy()
}
