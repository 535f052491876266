package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// findings is what one round of comparing found in a path.
type findings struct {
	objects int
	drifted []status.Drift
	pending []status.Pending
	unknown []status.Unknown
	// blind says that nothing could be compared.
	blind bool
}

// blindFor returns the findings where the whole path is unknown.
func blindFor(id resource.ID, cause error) findings {
	return findings{blind: true, unknown: []status.Unknown{{ID: id, Message: fields.MaskText(cause.Error())}}}
}

func (f findings) steps(path string) (steps []plan.Step) {
	for _, drifted := range f.drifted {
		steps = append(steps, plan.DriftStep(path, drifted))
	}
	for _, pending := range f.pending {
		steps = append(steps, plan.PendingStep(path, pending))
	}
	for _, unknown := range f.unknown {
		steps = append(steps, plan.Step{Path: path, ID: unknown.ID, Action: plan.Unknown, Reason: unknown.Message})
	}
	return steps
}

// comparison is the verdict on one version of an object, which stands while that and the target do.
type comparison struct {
	version string
	of      *manifest
	t       *target
	drift   *status.Drift
}

// inspect compares a path of any type with what is live, and writes nothing.
func (l *lens) inspect(ctx context.Context) findings {
	defer l.close()
	switch {
	case l.declaration == nil:
		return blindFor(resource.ID{}, cmp.Or(l.renderErr, errors.New("no commit could be read since the start")))
	case l.t.settings.Type == config.TypeTerraform:
		return l.inspectTerraform(ctx, !l.watching)
	case l.declaration.release != nil:
		return l.inspectRelease(ctx, *l.declaration.release)
	}
	return l.compareAll(ctx, l.declaration)
}

func (l *lens) compareAll(ctx context.Context, declared *declaration) findings {
	f := findings{objects: len(declared.objects)}
	records := map[resource.ID]*plan.Record{}
	l.e.mu.Lock()
	if l.watching {
		l.observation.compared = declared
	}
	for id, obj := range l.e.objects {
		if l.observing {
			break
		}
		if obj.stale {
			continue
		}
		if declared.objects[id] != nil && obj.record != nil {
			records[id] = obj.record
		} else if obj.owner == l.path && obj.leaving && l.e.declaredBy(id) == nil {
			f.pending = append(f.pending, status.Pending{ID: id, Action: string(plan.Delete)})
		}
	}
	l.e.mu.Unlock()
	readings := make(map[resource.ID]reading, len(declared.objects))
	if l.fresh || !l.watching || l.inspection.unserved == nil {
		l.inspection.unserved, l.inspection.lookAgain = map[schema.GroupVersionKind]error{}, time.Now().Add(lastRetry)
	}
	for id, m := range declared.objects {
		gvk := m.gvk()
		if record := records[id]; record != nil {
			gvk = schema.FromAPIVersionAndKind(record.APIVersion, id.Kind)
		}
		readings[id] = l.read(ctx, gvk, id)
	}
	before := l.inspection.comparisons
	l.inspection.comparisons = map[resource.ID]comparison{}
	for _, id := range slices.SortedFunc(maps.Keys(readings), resource.Compare) {
		m, record := declared.objects[id], records[id]
		item, err := readings[id]()
		var drifted *status.Drift
		if err == nil {
			drifted, err = l.compare(ctx, m, record, item, before[id])
		}
		switch {
		case err != nil:
			f.unknown = append(f.unknown, status.Unknown{ID: id, Message: fields.MaskText(err.Error())})
		case drifted != nil && drifted.Deleted && record == nil && !l.observing:
			f.pending = append(f.pending, status.Pending{ID: id, File: m.File, Action: string(plan.Create)})
		case drifted != nil:
			f.drifted = append(f.drifted, *drifted)
		}
		if record != nil && record.Digest != m.Digest {
			applied := &plan.Declared{ID: id, JSON: record.Declared, Hidden: record.Hidden}
			f.pending = append(f.pending, status.Pending{ID: id, File: m.File, Action: string(plan.Update), Changes: plan.ChangesBetween(applied, m.Declared, l.e.sealer)})
		}
	}
	return f
}

// compare goes by the record where there is one, and else by the manifest alone.
func (l *lens) compare(ctx context.Context, m *manifest, record *plan.Record, item *kube.Item, before comparison) (found *status.Drift, err error) {
	now := comparison{of: m, t: l.t}
	if item != nil {
		now.version = item.ResourceVersion
	}
	if now.drift = before.drift; now == before && l.watching {
		l.inspection.comparisons[m.ID] = before
		return before.drift, nil
	}
	settings := l.t.settings
	in := plan.Input{
		Instance: l.e.instance, Declared: m.Declared, Record: record, Sealer: l.e.sealer,
		Rules: drift.Rules{IgnoreFields: settings.IgnoreFields, IgnoreManagers: settings.IgnoreManagers},
	}
	var asked bool
	var lookupErr error
	in.Rules.Autoscaled = func() (autoscaled bool) {
		autoscaled, lookupErr = l.isAutoscaled(ctx, m.ID)
		asked = true
		return autoscaled
	}
	if item != nil {
		if in.Live, err = resource.Decode(item.JSON); err != nil {
			return nil, err
		}
		l.e.mu.Lock()
		l.learnLive(m.ID, in.Live)
		l.e.mu.Unlock()
	}
	if record == nil {
		now.drift, err = plan.Observe(in)
	} else {
		var decision plan.Decision
		in.Declared, in.Heard = record.AsDeclared(), record.Authors
		in.Declared.Literal = m.Literal && m.Digest == record.Digest
		decision, err = plan.Decide(in)
		now.drift = decision.Standing
	}
	if err = cmp.Or(err, lookupErr); err == nil && !asked && l.watching {
		l.inspection.comparisons[m.ID] = now
	}
	return now.drift, err
}
