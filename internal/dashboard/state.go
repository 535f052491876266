package dashboard

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// State is one word on how a path stands in a cluster. Pages, filters and metrics spell it alike.
type State string

const (
	failed    State = "failed"
	drifted   State = "drifted"
	held      State = "held"
	unlocked  State = "unlocked"
	suspended State = "suspended"
	pinned    State = "pinned"
	paused    State = "paused"
	unknown   State = "unknown"
	pending   State = "pending"
	working   State = "working"
	// unwatched and synced are for a path that has no other state.
	unwatched State = "unwatched"
	synced    State = "synced"
)

// States lists all of them, the most urgent first.
var States = []State{failed, drifted, held, unlocked, suspended, pinned, paused, unknown, pending, working, unwatched, synced}

var symbols = map[State]string{
	failed: "✕", drifted: "≠", held: "H", unlocked: "U", suspended: "S", pinned: "P", paused: "‖",
	unknown: "?", pending: "+", working: "…", unwatched: "–", synced: "✓",
}

// Symbol tells states apart without colour, where there is no room for the word.
func (s State) Symbol() string { return symbols[s] }

// urgency is the same for all that need nobody, so that rows stay in place while a commit rolls through.
func (s State) urgency() int {
	urgent := States[:slices.Index(States, working)]
	if i := slices.Index(urgent, s); i >= 0 {
		return len(urgent) - i
	}
	return 0
}

// StatesOf returns at least one, in the order of States.
func StatesOf(cluster status.Cluster, path status.Path) (states []State) {
	add := func(state State, applies bool) {
		if applies {
			states = append(states, state)
		}
	}
	overridden := func(kind status.Reason) bool {
		return slices.ContainsFunc(path.Overrides, func(o status.Override) bool { return o.Kind == kind })
	}
	ready := path.Condition(status.Ready)
	add(failed, ready.Status == metav1.ConditionFalse && ready.Reason != status.PruneHeld)
	add(drifted, len(path.Drifted) > 0)
	add(held, len(path.Held) > 0 || ready.Reason == status.PruneHeld)
	add(unlocked, overridden(status.Unlocked))
	add(suspended, overridden(status.Suspended))
	add(pinned, overridden(status.Pinned) || overridden(status.RolledBack))
	add(paused, ready.Reason == status.Paused || ready.Reason == status.OutsideWindow || overridden(status.Paused))
	add(unknown, len(path.Unknown) > 0 || path.CannotBeChecked() || cluster.Unreachable != "" || cluster.Refused != "")
	add(pending, len(path.Pending) > 0)
	add(working, ready.Status == metav1.ConditionUnknown && !path.IsKeptBack() || len(states) == 0 && !path.Checked)
	add(unwatched, len(states) == 0 && path.Drift == config.DriftOff)
	add(synced, len(states) == 0)
	return states
}
