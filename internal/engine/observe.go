package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

// observation is what a path that is never applied shows. It is guarded by the engine's mu.
type observation struct {
	findings
	checked bool
	// A change in one of watches, to an object of compared, wakes the path.
	watches  map[*kube.Watch]bool
	compared *declaration
	// accepted lists the lost Terraform state that someone has approved of.
	accepted []resource.ID
}

// inspection is what the path's goroutine keeps from one round of comparing to the next.
type inspection struct {
	watches     []*kube.Watch
	comparisons map[resource.ID]comparison
	release     *storedRelease
	// unserved holds the kinds that the cluster lacks, which are looked for again at lookAgain.
	unserved  map[schema.GroupVersionKind]error
	lookAgain time.Time
	// report and planErr are from the last Terraform plan, and planAt is when the next is due. Zero is for now.
	report  terraform.Report
	planErr error
	planAt  time.Time
	known   terraform.State
}

func (e *Engine) observes(t *target) bool { return e.ReadOnly || t.settings.Observes() && !t.dropped }

// whyObserved ends the sentence "it is not applied, because".
func (e *Engine) whyObserved(settings config.Path) string {
	switch {
	case settings.Type == config.TypeTerraform || settings.Type == config.TypeHelmRelease:
		return "the type " + string(settings.Type) + " only compares"
	case e.ReadOnly:
		return "the daemon is read-only"
	}
	return "the path has `apply: never`"
}

// observe is reconcile for a path that is never applied.
func (ps *pass) observe(ctx context.Context) outcome {
	if ps.t.settings.Drift == config.DriftOff || ps.t.dropped {
		ps.stopObserving()
		ps.e.update(func() { ps.observation.checked = true })
	} else {
		ps.e.mu.Lock()
		if ps.observation.watches == nil {
			ps.observation.watches = map[*kube.Watch]bool{}
		}
		ps.e.mu.Unlock()
		if found := ps.newLens(true).inspect(ctx); ctx.Err() == nil {
			ps.show(found)
		}
	}
	if ps.t.snapshot == nil {
		return ps.outcome
	}
	var result outcome
	if err := errors.Join(ps.store(ctx), ps.storeKnownState(ctx)); err != nil {
		result = ps.failed(status.ApplyFailed, err)
	} else if ps.renderErr != nil {
		result = ps.failed(status.RenderFailed, ps.renderErr)
	} else {
		result = ps.ended(ready(status.Observed, "Git is compared, and not applied: "+ps.e.whyObserved(ps.t.settings)))
		result.revision, result.serves = ps.t.applied(), true
	}
	result.held = nil
	return result
}

func (ps *pass) stopObserving() {
	if ps.observation.checked || len(ps.observation.drifted) > 0 {
		ps.newLens(true).close()
		ps.inspection = inspection{known: ps.inspection.known}
		ps.e.update(func() { ps.observation = observation{} })
	}
}

// show puts findings into the status, and tells of what is news. What cannot be checked keeps the drift that was known.
func (ps *pass) show(found findings) {
	before, now, revision := map[resource.ID]*status.Drift{}, time.Now(), ps.outcome.revision
	if ps.t.snapshot != nil {
		revision = ps.t.applied()
	}
	for _, drifted := range ps.observation.drifted {
		before[drifted.ID] = &drifted
	}
	found = ps.e.maskFindings(found)
	for i := range found.drifted {
		drifted := &found.drifted[i]
		earlier := before[drifted.ID]
		if delete(before, drifted.ID); isSameEdit(earlier, drifted) && earlier.Message == drifted.Message {
			drifted.Time = earlier.Time
			continue
		}
		*drifted = *dated(drifted, now)
		ps.e.Record(driftEntry(audit.Drift, ps.t.settings, revision, "drift", newsIn(drifted, earlier)))
		// The Event is on the path, since there may be no right to write in the object's namespace.
		ps.event(corev1.EventTypeWarning, "DriftDetected", drifted.String()+": "+summarise(drifted))
	}
	for _, id := range slices.SortedFunc(maps.Keys(before), resource.Compare) {
		if found.blind || slices.ContainsFunc(found.unknown, func(unknown status.Unknown) bool { return unknown.ID == id }) {
			found.drifted = append(found.drifted, *before[id])
			continue
		}
		entry := entryFor(audit.Resolved, ps.t.settings, revision, "the object matches Git again")
		entry.Object = id
		ps.e.Record(entry)
	}
	if found.blind {
		found.objects, found.pending = ps.observation.objects, ps.observation.pending
	}
	ps.e.update(func() { ps.observation.findings, ps.observation.checked = found, true })
}

// addObservation needs mu.
func (p *path) addObservation(out *status.Path) {
	o := p.observation
	out.Observed, out.Objects, out.Checked = true, o.objects, o.checked && p.concluded == p.target
	out.Drifted, out.Unknown, out.Pending = append([]status.Drift{}, o.drifted...), slices.Clone(o.unknown), slices.Clone(o.pending)
	for _, drifted := range o.drifted {
		if drifted.Cause == status.Lost {
			out.Held = append(out.Held, status.Hold{ID: drifted.ID, Reason: status.LostState, Message: drifted.Message + ", or accept that with `" + p.e.command("approve", p.name) + "`"})
		}
	}
}

// previewObserved lists what a proposal changes in such a path, and for a work tree how the cluster differs.
func (ps *pass) previewObserved(ctx context.Context) (steps []plan.Step) {
	reason := "not applied: " + ps.e.whyObserved(ps.t.settings)
	switch {
	case ps.t.dropped:
		return nil
	case ps.proposal == nil && (ps.t.settings.Type == config.TypeTerraform || ps.t.settings.Drift == config.DriftOff):
		return nil
	case ps.proposal == nil:
		return ps.newLens(false).inspect(ctx).steps(ps.name)
	case ps.t.settings.Type == config.TypeTerraform:
		return []plan.Step{{Path: ps.name, Action: plan.Skip, Reason: "not planned, since a plan runs the change's code; " + reason}}
	case ps.declaration.release != nil:
		return []plan.Step{{Path: ps.name, Action: plan.Skip, Reason: reason}}
	}
	for id, m := range ps.declaration.objects {
		step := plan.Step{Path: ps.name, ID: id, Action: plan.Skip, File: m.File, Reason: "added to Git, and " + reason}
		if before := ps.proposal.publicBase(ps.path).find(id); before != nil {
			step.Reason, step.Changes = "changed in Git, and "+reason, plan.ChangesBetween(before.Declared, m.Declared, ps.e.sealer)
		}
		steps = append(steps, step)
	}
	if base := ps.proposal.base[ps.path]; base != nil {
		for id := range base.objects {
			if ps.declaration.objects[id] == nil {
				steps = append(steps, plan.Step{Path: ps.name, ID: id, Action: plan.Skip, Reason: "removed from Git, and " + reason})
			}
		}
	}
	return steps
}
