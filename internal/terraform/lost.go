package terraform

import (
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Lost compares a report with the state as it was last known to be in order.
// It also returns what to remember, which keeps what is lost until it is back.
func Lost(folder string, known State, report Report) (lost []status.Drift, remember State) {
	remember = State{Version: report.State.Version, Addresses: slices.Clone(report.State.Addresses)}
	add := func(id resource.ID, message string) {
		lost = append(lost, status.Drift{ID: id, Cause: status.Lost, Reason: status.LostState, Message: message})
	}
	switch before, now := known.Version, report.State.Version; {
	case len(known.Addresses) == 0 || before.Lineage == "":
	case now.Lineage == "" || now.Serial == 0 && len(report.State.Addresses) == 0:
		add(StateID(folder), "the state is missing; restore it from a backup")
	case now.Lineage != before.Lineage:
		add(StateID(folder), "the state was replaced by one of another lineage; restore it, and look for resources that now exist twice")
	case now.Serial < before.Serial:
		add(StateID(folder),
			fmt.Sprintf("the state was replaced by an older copy, with serial %d after %d; restore it", now.Serial, before.Serial))
	}
	if len(lost) > 0 {
		remember.Version = known.Version
	}
	for _, address := range report.Unrecorded {
		if slices.Contains(known.Addresses, address) {
			add(ResourceID(address), "it dropped out of the state, and is still declared; import it before the next apply creates another")
			remember.Addresses = append(remember.Addresses, address)
		}
	}
	slices.Sort(remember.Addresses)
	return lost, remember
}

// Scanned is a scan's report, on its way to the daemon. Its JSON form is a stored format.
type Scanned struct {
	Report Report `json:"report"`
	// Known is the version of the state that was stored when the scan began.
	Known Version `json:"known"`
}

// IsOvertaken reports whether a plan that has seen another state has ended since the scan began. Known is from that plan.
func (s Scanned) IsOvertaken(known Version) bool {
	found := s.Report.State.Version
	return known != s.Known && (found.Lineage != known.Lineage || found.Serial < known.Serial)
}
