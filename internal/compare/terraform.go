package compare

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

// planLifetime is how long a plan stands without a schedule. Nothing watches the resources, so only a plan finds their drift.
const planLifetime = time.Hour

// lastPlan is what Terraform last said of a path.
type lastPlan struct {
	report terraform.Report
	err    error
	// fromScan says that the report is that of someone's scan, and newer than err.
	fromScan bool
	// failures counts those in a row.
	failures int
	// expires is when the next plan is due, unless the schedule sees to that. Zero is for now.
	expires   time.Time
	scheduled bool
	// known is the state as it was last known to be in order.
	known terraform.State
}

// Replan has the next round run Terraform again.
func (c *Comparer) Replan() { c.terraform.expires, c.terraform.scheduled = time.Time{}, false }

// inspectTerraform plans for a scan, after a change in Git, after a failure, and when the last plan is too old. Otherwise that one stands.
func (r *round) inspectTerraform(ctx context.Context) managed.Findings {
	last, id := &r.terraform, terraform.StateID(r.Name)
	switch r.takeScanned(); {
	case r.Terraform == nil:
		return r.unplanned(errors.New(
			"it is not planned, since a plan runs the repository's code; turn that on with --terraform-runner or --terraform"))
	case r.Path().RenderErr != nil:
		return blind(id, r.Path().RenderErr)
	case !r.watching || !last.scheduled && time.Now().After(last.expires):
		report, err := r.plan(ctx)
		last.replace(report, err, r.Target.Settings, time.Now())
	}
	if !last.scheduled {
		r.RunAgainIn(time.Until(last.expires))
	}
	if last.err != nil {
		return r.unplanned(last.err)
	}
	return r.terraformFindings()
}

// unplanned is for a path that has no plan of its own. A scan tells what it saw, but nothing would notice the next change.
func (r *round) unplanned(cause error) managed.Findings {
	found := blind(terraform.StateID(r.Name), cause)
	if !r.terraform.fromScan {
		return found
	}
	scanned := r.terraformFindings()
	scanned.Unknown = found.Unknown
	return scanned
}

// terraformFindings is what the last report says.
func (r *round) terraformFindings() managed.Findings {
	last := &r.terraform
	r.acceptLostState()
	var lost []status.Drift
	lost, last.known = terraform.Lost(r.Name, last.known, last.report)
	return managed.Findings{
		Objects: len(last.known.Addresses), Drifted: slices.Concat(lost, last.report.Drifted),
		Pending: slices.DeleteFunc(slices.Clone(last.report.Pending), func(pending status.Pending) bool {
			return slices.ContainsFunc(lost, func(drifted status.Drift) bool { return drifted.ID == pending.ID })
		}),
	}
}

// replace takes in a plan that has just ended, and says when the next is due.
func (p *lastPlan) replace(report terraform.Report, err error, settings config.Path, now time.Time) {
	lifetime := planLifetime
	if err == nil {
		p.failures = 0
	} else {
		p.failures++
		lifetime = recheck.After(p.failures)
	}
	p.fromScan = false
	p.report, p.err, p.expires, p.scheduled = report, err, now.Add(lifetime), err == nil && settings.Schedule != ""
}

func (r *round) plan(ctx context.Context) (terraform.Report, error) {
	snapshot, err := r.Snapshot(ctx)
	if err != nil {
		return terraform.Report{}, err
	}
	job, _, err := terraform.Collect(snapshot, r.Target.Settings)
	if err != nil {
		return terraform.Report{}, err
	}
	return r.Terraform.Plan(ctx, job)
}

// takeScanned has the report of someone's scan stand in for the last plan, until the next is due.
func (r *round) takeScanned() {
	last := &r.terraform
	var scanned *terraform.Scanned
	r.EditPath(r.Name, func(p *managed.Path) { scanned, p.Observation.Scanned = p.Observation.Scanned, nil })
	if scanned != nil && !scanned.IsOvertaken(last.known.Version) {
		last.report, last.fromScan = scanned.Report, true
	}
}

// Planned returns the report of the last Terraform plan.
func (c *Comparer) Planned() terraform.Report { return c.terraform.report }

// acceptLostState forgets what an approval has named.
func (r *round) acceptLostState() {
	var accepted []resource.ID
	r.EditPath(r.Name, func(p *managed.Path) { accepted, p.Observation.Accepted = p.Observation.Accepted, nil })
	known := &r.terraform.known
	if slices.Contains(accepted, terraform.StateID(r.Name)) {
		known.Version = r.terraform.report.State.Version
	}
	known.Addresses = slices.DeleteFunc(slices.Clone(known.Addresses), func(address string) bool {
		return slices.Contains(accepted, terraform.ResourceID(address))
	})
}

// StoreTerraform stores what is known of the path's Terraform state, if anything is.
func (c *Comparer) StoreTerraform(ctx context.Context, ps *installation.Pass) error {
	if c.terraform.known.Version.Lineage == "" {
		return nil
	}
	return ps.Store.WriteTerraform(ctx, ps.Name, c.terraform.known)
}
