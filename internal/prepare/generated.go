package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// A secret in use is never replaced unasked. So a value that a chart has just made up is read from the live objects
// where they have one already, and if it cannot be read from there, the path waits for an approval.

// recoveryRounds bounds the renders, of which each may find values that are made from those found before.
const recoveryRounds = 4

// valuesInUse holds the live fields that a render would replace with what it made up, by object.
type valuesInUse map[resource.ID][]fields.Path

// recoverGenerated returns the render with the live objects' values in place of new ones, and the fields where that failed.
func (ps pass) recoverGenerated(ctx context.Context, snapshot *source.Snapshot, r rendered) (rendered, valuesInUse, error) {
	access, stored := ps.renderer.access, ps.Path().Notes.Generation
	asked := stored != nil && *stored != ps.Target.Settings.Helm.Generation
	if asked || !access.Secrets || !access.Generates || ps.View().Observes(ps.Target) {
		return r, nil, nil
	}
	for round := 0; ; round++ {
		made, renewed := helm.SortNew(r.Details.Generated, r.known, r.seeds)
		if len(made) == 0 {
			return r, nil, nil
		}
		// Further renders are told what this one was.
		o := outlook{stored: &r.given, replay: true, seeds: slices.Concat(renewed, r.seeds)}
		sightings, inUse, err := ps.findInUse(ctx, snapshot, r, o)
		recovered := helm.Recover(made, sightings)
		if err != nil || len(recovered) == 0 || round == recoveryRounds {
			return r, inUse, err
		}
		o.seeds = slices.Concat(recovered, o.seeds)
		if r, err = ps.render(ctx, snapshot, o); err != nil {
			return r, nil, err
		}
	}
}

// findInUse finds the fields that depend on values which the outlook lacks, and reads them from the live objects.
func (ps pass) findInUse(ctx context.Context, snapshot *source.Snapshot, r rendered, o outlook) ([]helm.Sighting, valuesInUse, error) {
	o.probing = true
	probe, err := ps.render(ctx, snapshot, o)
	if err != nil {
		return nil, nil, err
	}
	declared, err := ps.Declarer(ps.Name).Declare(ctx, ps.Target.Settings, r.Result)
	marked, markedErr := ps.Declarer(ps.Name).Declare(ctx, ps.Target.Settings, probe.Result)
	if declared == nil || marked == nil {
		return nil, nil, cmp.Or(err, markedErr)
	}
	var sightings []helm.Sighting
	inUse, certain := valuesInUse{}, marked.WithHooks()
	for _, m := range declared.WithHooks() {
		i := slices.IndexFunc(certain, func(other *desired.Manifest) bool { return other.ID == m.ID })
		if i < 0 || certain[i].Digest == m.Digest {
			continue
		}
		// Nothing is in use in an object of a kind that does not exist, and the path may as yet have no right to one.
		_, live, err := ps.Account.Find(ctx, m.APIVersion, m.ID)
		if err != nil && !errors.Is(err, kube.ErrUnknownKind) && kube.MissingRight(err) == "" {
			return nil, nil, fmt.Errorf("%s: look for values in use: %w", m.ID, fields.MaskError(err))
		}
		applied := ps.View().Object(m.ID).IsApplied()
		forgotten := !applied && ps.Store.Instance.PathOf(m.ID, live) != ""
		// A commit may bring a new value into a field of ours, as long as no stored one has gone missing.
		asked := applied && ps.Path().Damage == "" && !helm.Retires(r.Details.Generated, r.known)
		for _, field := range plan.MadeUpFields(m.Declared, certain[i].Declared, live) {
			sightings = append(sightings, helm.Sighting{Rendered: field.Declared, Live: field.Live, Ours: forgotten})
			if field.Matters && !asked && declared.Objects[m.ID] == m {
				inUse[m.ID] = append(inUse[m.ID], field.Path)
			}
		}
	}
	return sightings, inUse, nil
}

// Held returns the objects whose live values the last render would replace, each with why it waits for an approval.
func (p *Preparer) Held(ps *installation.Pass) managed.Failures {
	held := managed.Failures{}
	for id, paths := range p.last.inUse {
		held[id] = managed.Failure{File: ps.Path().Declaration.Find(id).File, Err: ps.View().WithApproval(ps.Name, &plan.HeldError{
			Reason: status.ValueInUse,
			Loss: "the chart would generate " + plan.EnumerateFields(paths) +
				" anew, and the live value cannot be carried over, so nothing of the path is applied",
			Instead: "to keep the live value, give it to the chart as a value",
		})}
	}
	return held
}

// Release stores the values of the last render, once all that Held returns has been approved.
func (p *Preparer) Release(ctx context.Context, ps *installation.Pass) error {
	err := pass{ps, p}.storeAnswers(ctx, *p.last.unsaved, ps.Path().Declaration)
	if err == nil {
		p.last.unsaved, p.last.inUse = nil, nil
	}
	return err
}
