package status

// Reasons that keep deletions in order.
const (
	// Finalizing is for an object that has been deleted, and whose finalizers have yet to let it go.
	Finalizing Reason = "Finalizing"
	// WaitingForDeletion is for one that must outlast another, and for a path that waits for nothing but such deletions.
	WaitingForDeletion Reason = "WaitingForDeletion"
	// InTheWay is for one whose successor the cluster refuses while it exists.
	InTheWay Reason = "InTheWay"
	// StillShared is for one that another path shares, which has yet to deploy a commit without it.
	StillShared Reason = "StillShared"
)

// IsOrderly reports whether a deletion that is held for this reason goes ahead by itself if all goes well.
func (r Reason) IsOrderly() bool {
	return r == Finalizing || r == WaitingForDeletion || r == WaitingForHealth
}
