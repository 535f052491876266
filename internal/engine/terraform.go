package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

const (
	// planRetry is the pause after a plan that failed.
	planRetry = 5 * time.Minute
	// planLifetime is how long a plan stands without a schedule. Nothing watches the resources, so only a plan finds their drift.
	planLifetime = time.Hour
)

// never is a time for what is not due.
var never = time.Unix(1<<40, 0)

// inspectTerraform plans if forced, after a change in Git, after a failure, and when the last plan is too old. Otherwise that one stands.
func (ps *pass) inspectTerraform(ctx context.Context, forced bool) findings {
	in, id := &ps.inspection, terraform.StateID(ps.name)
	switch {
	case ps.e.Terraform == nil:
		return blindFor(id, errors.New("it is not planned, since a plan runs the repository's code; turn that on with --terraform-runner or --terraform"))
	case ps.renderErr != nil:
		return blindFor(id, ps.renderErr)
	case forced || time.Now().After(in.planAt):
		failedBefore := in.planErr != nil
		in.report, in.planErr = ps.plan(ctx)
		if in.planAt = never; in.planErr != nil && failedBefore {
			in.planAt = time.Now().Add(planRetry)
		} else if in.planErr != nil {
			in.planAt = time.Now().Add(lastRetry / 2) // The runner may only be starting.
		} else if ps.t.settings.Schedule == "" {
			in.planAt = time.Now().Add(planLifetime)
		}
	}
	if in.planAt.Before(never) {
		ps.runAgainIn(time.Until(in.planAt))
	}
	if in.planErr != nil {
		return blindFor(id, in.planErr)
	}
	ps.acceptLostState()
	var lost []status.Drift
	lost, in.known = terraform.Lost(ps.name, in.known, in.report)
	return findings{
		objects: len(in.known.Addresses), drifted: slices.Concat(lost, in.report.Drifted),
		pending: slices.DeleteFunc(slices.Clone(in.report.Pending), func(pending status.Pending) bool {
			return slices.ContainsFunc(lost, func(drifted status.Drift) bool { return drifted.ID == pending.ID })
		}),
	}
}

func (ps *pass) plan(ctx context.Context) (terraform.Report, error) {
	snapshot, err := ps.snapshot(ctx)
	if err != nil {
		return terraform.Report{}, err
	}
	job, _, err := terraform.Collect(snapshot, ps.t.settings)
	if err != nil {
		return terraform.Report{}, err
	}
	return ps.e.Terraform.Plan(ctx, job)
}

// acceptLostState forgets what an approval has named.
func (ps *pass) acceptLostState() {
	ps.e.mu.Lock()
	accepted := ps.observation.accepted
	ps.observation.accepted = nil
	ps.e.mu.Unlock()
	known := &ps.inspection.known
	if slices.Contains(accepted, terraform.StateID(ps.name)) {
		known.Version = ps.inspection.report.State.Version
	}
	known.Addresses = slices.DeleteFunc(slices.Clone(known.Addresses), func(address string) bool { return slices.Contains(accepted, terraform.ResourceID(address)) })
}

func (p *path) storeKnownState(ctx context.Context) error {
	if p.inspection.known.Version.Lineage == "" {
		return nil
	}
	return p.e.Store.WriteTerraform(ctx, p.name, p.inspection.known)
}
