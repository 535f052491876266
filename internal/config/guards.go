package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Lifted lists the changes that widen a path's rights or lift one of its guards, each with what it lets happen.
// A new path is measured against the defaults.
func Lifted(before, after []Path) []Change {
	paths, earlier := map[string][]string{}, map[string]Path{}
	confines := false
	for _, p := range before {
		earlier[p.Path], confines = p, confines || !p.IsChild() && p.User() != ""
	}
	for _, p := range after {
		old, existed := earlier[p.Path]
		if !existed {
			old = Defaults(p.Path)
			old.Clusters, old.Expand, old.Namespace = p.Clusters, p.Expand, p.Namespace
		}
		from, to := old.asText(), p.asText()
		for key, effect := range lifts(old, p) {
			text := fmt.Sprintf("%s: %s -> %s (%s)", key, cmp.Or(from[key], "(unset)"), cmp.Or(to[key], "(unset)"), effect)
			paths[text] = append(paths[text], p.Path)
		}
		if !existed && confines && !p.IsChild() && p.User() == "" {
			const text = "added without a serviceAccount (it acts with the daemon's own rights)"
			paths[text] = append(paths[text], p.Path)
		}
	}
	var changes []Change
	for _, text := range slices.Sorted(maps.Keys(paths)) {
		changes = append(changes, Change{text, paths[text]})
	}
	return changes
}

// lifts returns the effect of each key that b has looser than a.
func lifts(a, b Path) map[string]string {
	effects, from, to := map[string]string{}, a.asText(), b.asText()
	note := func(key string, isLooser bool, effect string) {
		if isLooser && from[key] != to[key] {
			effects[key] = effect
		}
	}
	const deletes, deploys, edits = "more is deleted without an approval", "commits are deployed sooner", "more hand edits stay"
	note("serviceAccount", a.User() != "", "it may act with more rights")
	note("namespace", a.User() != "" && !a.IsChild(), "its account may decrypt for another namespace")
	note("clusters", b.Clusters != "" || a.Clusters != allClusters, "it may reach more clusters")
	note("expand", b.Expand, "it deploys what its Flux and Argo CD objects declare")
	note("type", a.Observes() && !b.Observes() && a.Apply != ApplyNever, "it is applied, and no longer only compared")
	note("apply", rises(a.Apply, b.Apply, ApplyNever, ApplyOnce, ApplyAlways), "what was kept back is applied")
	note("adopt", b.Adopt, "it takes over other tools' objects")
	note("recreate", b.Recreate, "objects are deleted to change an immutable field")
	note("prune", rises(a.Prune, b.Prune, PruneNever, PruneGuarded, PruneAlways), deletes)
	note("pruneLimit", b.PruneLimit > a.PruneLimit, deletes)
	note("confirmPrune", a.ConfirmPrune, deletes)
	note("wait", a.Wait, "deletions and dependants no longer wait for health")
	note("helm.wait", a.Helm.Wait, "hooks no longer wait for health")
	note("health", true, "other objects may count as healthy")
	note("onFailure", a.OnFailure == OnFailureRollback, "a commit that fails stays")
	note("windows", len(a.Windows) > 0, "commits may be deployed at other times")
	note("waves", len(a.Waves) > 0, deploys)
	note("dependsOn", hasMore(a.DependsOn, b.DependsOn), deploys)
	note("drift", rises(a.Drift, b.Drift, DriftBlock, DriftRevert, DriftNotify, DriftOff), edits)
	note("revertAfter", a.Drift.Reverts() && (b.RevertAfter.Poll || b.RevertAfter.Delay > a.RevertAfter.Delay), "hand edits stay longer")
	note("ignoreFields", hasMore(b.IgnoreFields, a.IgnoreFields), edits)
	note("ignoreManagers", hasMore(b.IgnoreManagers, a.IgnoreManagers), edits)
	note("unmanaged", rises(a.Unmanaged, b.Unmanaged, UnmanagedBlock, UnmanagedReport, ""), "more is created outside Git unhindered")
	note("notify", hasMore(a.Notify, b.Notify), "drift and failures are told in fewer places")
	note("schedule", b.Schedule == "", "it is no longer scanned")
	note("showValues", b.ShowValues.ShowsMoreThan(a.ShowValues), "more live values leave the cluster")
	return effects
}

// ShowsMoreThan orders the settings.
func (s ShowValues) ShowsMoreThan(other ShowValues) bool {
	return s.Exposure(true) > other.Exposure(true)
}

func rises[T comparable](from, to T, order ...T) bool {
	return slices.Index(order, to) > slices.Index(order, from)
}

// hasMore reports whether the first list has an item that the other lacks.
func hasMore[T any](these, others []T) bool {
	return slices.ContainsFunc(these, func(item T) bool {
		return !slices.ContainsFunc(others, func(other T) bool { return reflect.DeepEqual(item, other) })
	})
}
