package health

import (
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// readyCount matches the name of a count such as readyReplicas or availableNodes.
var readyCount = lazy.MustCompile(`^(?:ready|available)([A-Z][A-Za-z]*)$`)

// countVerdicts reads the counts of a kind that is modelled on Deployment or DaemonSet. An absent count says nothing.
func countVerdicts(live fields.Object) (verdicts []Verdict) {
	status := resource.Map(live, "status")
	compare := func(what, key string, wanted int64) {
		if count, found := numberAt(status, key); found {
			verdicts = append(verdicts, tooFew(what, count, wanted))
		}
	}
	replicas, scheduled := wantedCount(live, "Replicas"), countAt(status, "desiredNumberScheduled")
	if keepsOldReplicas(live) {
		compare("Updated", "updatedReplicas", countAt(status, "expectedUpdatedReplicas"))
	} else {
		compare("Updated", "updatedReplicas", max(replicas, countAt(status, "replicas")))
		compare("Updated", "updatedNumberScheduled", scheduled)
	}
	compare("Ready", "numberReady", scheduled)
	for _, key := range slices.Sorted(maps.Keys(status)) {
		if match := readyCount.FindStringSubmatch(key); match != nil {
			compare(key, key, wantedCount(live, match[1]))
		}
	}
	if unavailable := countAt(status, "unavailableReplicas"); unavailable > 0 {
		verdicts = append(verdicts, tooFew("Available", max(0, replicas-unavailable), replicas))
	}
	return verdicts
}

// wantedCount says how many of something, such as Replicas, there are to be, or 0 if the object does not say.
func wantedCount(live fields.Object, noun string) int64 {
	plain := strings.ToLower(noun[:1]) + noun[1:]
	for _, keys := range [][]string{{"status", "desired" + noun}, {"status", "expected" + noun}, {"spec", plain}, {"status", plain}} {
		if number, found := numberAt(live, keys...); found {
			return number
		}
	}
	return 0
}

func keepsOldReplicas(live fields.Object) bool {
	strategy := resource.Map(live, "spec", "updateStrategy")
	isSet := func(partition any) bool { return partition != nil && partition != int64(0) && partition != "0%" }
	return updatesOnDelete(live) || isSet(strategy["partition"]) || isSet(valueAt(strategy, "rollingUpdate", "partition"))
}
