package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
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
func (ps *pass) recoverGenerated(ctx context.Context, snapshot *source.Snapshot, r rendered) (rendered, valuesInUse, error) {
	asked := ps.notes.Generation != nil && *ps.notes.Generation != ps.t.settings.Helm.Generation
	if asked || ps.e.concealed || ps.e.scanning || ps.e.observes(ps.t) {
		return r, nil, nil
	}
	for round := 0; ; round++ {
		// Further renders are told what this one was.
		o := outlook{stored: &r.given, replay: true, seeds: r.seeds}
		made, renewed := helm.SortNew(r.Details.Generated, r.known, r.seeds)
		if len(made) == 0 {
			return r, nil, nil
		}
		o.seeds = slices.Concat(renewed, o.seeds)
		sightings, inUse, err := ps.sight(ctx, snapshot, r, o)
		recovered := helm.Recover(made, sightings)
		if err != nil || len(recovered) == 0 || round == recoveryRounds {
			return r, inUse, err
		}
		o.seeds = slices.Concat(recovered, o.seeds)
		if r, err = ps.renderIn(ctx, snapshot, o); err != nil {
			return r, nil, err
		}
	}
}

// sight finds the fields that depend on values which the outlook lacks, and reads them from the live objects.
func (ps *pass) sight(ctx context.Context, snapshot *source.Snapshot, r rendered, o outlook) (sightings []helm.Sighting, inUse valuesInUse, err error) {
	o.probing = true
	probe, err := ps.renderIn(ctx, snapshot, o)
	if err != nil {
		return nil, nil, err
	}
	declared, err := ps.e.declarer().declare(ctx, ps.t.settings, r.Result)
	marked, markedErr := ps.e.declarer().declare(ctx, ps.t.settings, probe.Result)
	if declared == nil || marked == nil {
		return nil, nil, cmp.Or(err, markedErr)
	}
	inUse = valuesInUse{}
	certain := marked.withHooks()
	for _, m := range declared.withHooks() {
		i := slices.IndexFunc(certain, func(other *manifest) bool { return other.ID == m.ID })
		if i < 0 || certain[i].Digest == m.Digest {
			continue
		}
		live, err := ps.readDeclared(ctx, m)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: look for values in use: %w", m.ID, masked(err))
		}
		ps.e.mu.Lock()
		obj := ps.e.objects[m.ID]
		forgotten := ps.e.instance.PathOf(m.ID, live) != "" && (obj == nil || obj.record == nil)
		// A commit may bring a new value into a field of ours, as long as no stored one has gone missing.
		asked := obj != nil && obj.record != nil && ps.damage == "" && !helm.Retires(r.Details.Generated, r.known)
		ps.e.mu.Unlock()
		for _, field := range plan.MadeUpFields(m.Declared, certain[i].Declared, live) {
			sightings = append(sightings, helm.Sighting{Rendered: field.Declared, Live: field.Live, Ours: forgotten})
			if field.Matters && !asked && declared.objects[m.ID] == m {
				inUse[m.ID] = append(inUse[m.ID], field.Path)
			}
		}
	}
	return sightings, inUse, nil
}

// withHooks lists the objects and the hooks, in order.
func (d *declaration) withHooks() []*manifest {
	all := slices.SortedFunc(maps.Values(d.objects), func(a, b *manifest) int { return resource.Compare(a.ID, b.ID) })
	for _, release := range d.hooked {
		for _, h := range release.hooks {
			all = append(all, h.manifest)
		}
	}
	return all
}

// readDeclared returns nil for an object that does not exist, or that the path has as yet no right to.
func (ps *pass) readDeclared(ctx context.Context, m *manifest) (fields.Object, error) {
	client, err := ps.e.clientFor(ps.t.settings)
	if err != nil {
		return nil, err
	}
	kind, err := client.Resolve(ctx, m.gvk())
	if errors.Is(err, kube.ErrUnknownKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	live, err := get(ctx, client, kind, m.ID)
	if kube.MissingRight(err) != "" {
		return nil, nil
	}
	return live, err
}

// holdFor returns why the object waits.
func (ps *pass) holdFor(id resource.ID) error {
	return ps.e.held(ps.name, &plan.HeldError{
		Reason:  status.ValueInUse,
		Loss:    "the chart would generate " + plan.EnumerateFields(ps.inUse[id]) + " anew, and the live value cannot be carried over, so nothing of the path is applied",
		Instead: "to keep the live value, give it to the chart as a value",
	})
}

// awaitValuesInUse keeps the whole path back, since its other objects may hold what belongs to the new values.
func (ps *pass) awaitValuesInUse(ctx context.Context) (result outcome, ok bool) {
	if ps.unsaved == nil {
		return outcome{}, true
	}
	var affected []*manifest
	for id := range ps.inUse {
		affected = append(affected, ps.declaration.objects[id])
	}
	ps.failures = map[resource.ID]failure{}
	ours, contested := ps.reserve(ctx, affected)
	ps.e.mu.Lock()
	for _, m := range ours {
		if obj := ps.objects[m.ID]; obj != nil && !obj.approved {
			ps.failures[m.ID] = failure{m.File, ps.holdFor(m.ID)}
		}
	}
	ps.e.mu.Unlock()
	if len(ps.failures) > 0 {
		return ps.failedObjects(status.ApplyFailed), false
	} else if contested != "" {
		return ps.unfinished(working(status.Applying, "")), false
	}
	if err := ps.keepChartState(ctx, *ps.unsaved, ps.declaration); err != nil {
		return ps.failed(status.ApplyFailed, err), false
	}
	ps.unsaved, ps.inUse = nil, nil
	return outcome{}, true
}
