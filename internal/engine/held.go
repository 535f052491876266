package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// heldError is a write that waits for an approval, with the command that gives one.
type heldError struct {
	*plan.HeldError
	approve string
}

func (e *heldError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s; it waits for `%s`; %s", e.Loss, e.approve, e.Instead), "; ")
}

// held adds the command to an error that holds a write, and returns any other as it is.
func (e *Engine) held(path string, err error) error {
	if hold, ok := errors.AsType[*plan.HeldError](err); ok {
		return &heldError{hold, e.command("approve", path)}
	}
	return err
}

// noteObstacles keeps what a check has found to stand in the way of writes, and tells the path of news.
func (j *job) noteObstacles(result converged) {
	j.e.mu.Lock()
	defer j.e.mu.Unlock()
	obj, atRisk := j.obj, ""
	// Under notify, a revert that was asked for stays held for as long as its drift stands.
	if obj.heldRevert != "" || result.Standing != nil && result.Standing.Reason == status.DeletesData {
		atRisk = result.AtRisk
	}
	if atRisk != obj.heldRevert {
		obj.heldRevert, obj.approved = atRisk, false
		obj.owner.wakeUp()
	}
	if result.LeftBy != obj.leftBy {
		obj.leftBy = result.LeftBy
		obj.owner.wakeUp()
		j.e.checks.Add(obj.id) // Its revert may have waited for the mark to go.
	}
}

// heldReverts carries out the reverts that have been approved, and adds those that still wait to the outcome's holds.
func (ps *pass) heldReverts(ctx context.Context, result outcome) []status.Hold {
	held := slices.DeleteFunc(slices.Clone(result.held), func(hold status.Hold) bool {
		_, ofCommit := result.failures[hold.ID]
		return hold.Reason == status.DeletesData && !ofCommit
	})
	waiting := func(approved bool) (holds []status.Hold) {
		ps.e.mu.Lock()
		defer ps.e.mu.Unlock()
		for id, obj := range ps.objects {
			if _, failed := result.failures[id]; obj.heldRevert != "" && obj.isWatched() && !failed && (obj.approved || !approved) {
				holds = append(holds, status.Hold{ID: id, Reason: status.DeletesData, Message: "to revert it would delete " + obj.heldRevert})
			}
		}
		slices.SortFunc(holds, func(a, b status.Hold) int { return resource.Compare(a.ID, b.ID) })
		return holds
	}
	holds := waiting(false)
	if len(holds) == 0 {
		return held
	}
	for _, hold := range waiting(true) {
		ps.e.checkOnce(ctx, hold.ID, &state.Request{})
	}
	return append(held, waiting(false)...)
}
