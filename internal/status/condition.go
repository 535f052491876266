package status

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Condition follows Kubernetes' convention. Status is Unknown while work goes on.
type Condition struct {
	Type    ConditionType          `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  Reason                 `json:"reason"`
	Message string                 `json:"message,omitempty"`
}

// ConditionType names a condition.
type ConditionType string

const (
	// Ready is the result of reconciling.
	Ready ConditionType = "Ready"
	// Synced says that revert or block is being enforced.
	Synced ConditionType = "Synced"
)

// Condition returns the condition of that type, Unknown if the path has none.
func (p Path) Condition(kind ConditionType) Condition {
	for _, condition := range p.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return Condition{Type: kind, Status: metav1.ConditionUnknown}
}

// Reason is the stable name of why something is as it is.
type Reason string

// Reasons of the Ready condition.
const (
	Applied              Reason = "Applied"
	Frozen               Reason = "Frozen"
	Applying             Reason = "Applying"
	WaitingForHealth     Reason = "WaitingForHealth"
	WaitingForDependency Reason = "WaitingForDependency"
	ConfigInvalid        Reason = "ConfigInvalid"
	RenderFailed         Reason = "RenderFailed"
	ApplyFailed          Reason = "ApplyFailed"
	Unhealthy            Reason = "Unhealthy"
	PruneHeld            Reason = "PruneHeld"
	PruneFailed          Reason = "PruneFailed"
	DeclaredTwice        Reason = "DeclaredTwice"
	WaitingForHook       Reason = "WaitingForHook"
	WaitingForWave       Reason = "WaitingForWave"
	HookFailed           Reason = "HookFailed"
	// RolledBack says that the commit in ChangedRevision failed, and that the path was taken back to Revision.
	RolledBack Reason = "RolledBack"
	// Missing says that objects which were applied are gone, and have not been put back.
	Missing Reason = "Missing"
	// RollingBack comes before RolledBack, until the earlier commit is live and healthy.
	RollingBack Reason = "RollingBack"
	// Paused and OutsideWindow keep a commit back. Their message begins with until when.
	Paused        Reason = "Paused"
	OutsideWindow Reason = "OutsideWindow"
	// Observed is a reason of both conditions, for a path that is never applied.
	Observed Reason = "Observed"
)

// The overrides, which are reasons of both conditions, and for which drift stands.
const (
	Unlocked  Reason = "Unlocked"
	Suspended Reason = "Suspended"
	Pinned    Reason = "Pinned"
)

// Reasons of the Synced condition.
const (
	Registering       Reason = "Registering"
	SyncActive        Reason = "SyncActive"
	BlockActsAsRevert Reason = "BlockActsAsRevert"
	NotifyOnly        Reason = "NotifyOnly"
	DriftOff          Reason = "DriftOff"
	DriftUnknown      Reason = "DriftUnknown"
	NotRunning        Reason = "NotRunning"
)

// Reasons for which drift stands under revert.
const (
	GracePeriod   Reason = "GracePeriod"
	Fight         Reason = "Fight"
	RevertFailed  Reason = "RevertFailed"
	NotRestorable Reason = "NotRestorable"
	// Forbidden says that a right is missing.
	Forbidden   Reason = "Forbidden"
	Terminating Reason = "Terminating"
	// Superseded is for a field that a commit changes which is not applied yet.
	Superseded Reason = "Superseded"
	// AddedByAutomation is for what an unknown writer added, and is only reported.
	AddedByAutomation Reason = "AddedByAutomation"
	// NotInGit is for an unmanaged object, which Holdfast never deletes.
	NotInGit Reason = "NotInGit"
)

// Reasons for which a deletion is held, besides WaitingForHealth.
const (
	WaitingForRender  Reason = "WaitingForRender"
	WaitingForHistory Reason = "WaitingForHistory"
	NotSelected       Reason = "NotSelected"
	RemovesAll        Reason = "RemovesAll"
	OverPruneLimit    Reason = "OverPruneLimit"
	HoldsData         Reason = "HoldsData"
	NotEmpty          Reason = "NotEmpty"
	LostState         Reason = "LostState"
	NeedsConfirmation Reason = "NeedsConfirmation"
)

// Reasons for which a write is held.
const (
	RecreateHeld Reason = "RecreateHeld"
	// DeletesData is also a reason for which drift stands.
	DeletesData Reason = "DeletesData"
	ValueInUse  Reason = "ValueInUse"
)

// HoldsWrite reports whether a hold for this reason is that of a write, and not of an object that has left Git.
func (r Reason) HoldsWrite() bool { return r == RecreateHeld || r == DeletesData || r == ValueInUse }

// IsSettled reports whether the path's attempt at the commit has a result.
func (p Path) IsSettled(revision string) bool {
	return p.AttemptedRevision == revision && p.Condition(Ready).IsFinal()
}

// IsFinal reports whether a Ready condition is a result. A freeze is one too, since nobody waits it out.
func (c Condition) IsFinal() bool {
	return c.Status != metav1.ConditionUnknown && c.Reason != RollingBack || c.Reason == Paused || c.Reason == OutsideWindow
}
