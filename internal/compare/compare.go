// Package compare finds how a cluster differs from Git without writing to it: all
// the time for the paths that are never applied, and on demand for any path.
package compare

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Comparer compares one path, and keeps what saves work from one round to the next. It is not safe for concurrent use.
type Comparer struct {
	// watches are those of the last round that had any.
	watches  []*kube.Watch
	verdicts map[resource.ID]verdict
	release  *storedRelease
	// unserved holds the kinds that the cluster lacks, which are looked for again at lookAgain.
	unserved  map[schema.GroupVersionKind]error
	lookAgain time.Time
	terraform lastPlan
	// failedScans counts the scheduled ones in a row.
	failedScans int
}

// verdict is that on one version of an object, which stands while that and the target do.
type verdict struct {
	version string
	of      *desired.Manifest
	target  *desired.Target
	drift   *status.Drift
}

// New returns one for a path of the view.
func New(v *managed.View, name string) *Comparer {
	return &Comparer{terraform: lastPlan{known: v.Terraform[name]}}
}

// MissesKindsFor is how long the path goes on without looking for the kinds that the cluster lacks.
func (c *Comparer) MissesKindsFor() time.Duration { return time.Until(c.lookAgain) }

// blind returns the findings where the whole path is unknown.
func blind(id resource.ID, cause error) managed.Findings {
	return managed.Findings{Blind: true, Unknown: []status.Unknown{{ID: id, Message: fields.MaskText(cause.Error())}}}
}

// Steps shows findings as steps.
func Steps(path string, found managed.Findings) (steps []plan.Step) {
	for _, drifted := range found.Drifted {
		steps = append(steps, plan.DriftStep(path, drifted))
	}
	for _, pending := range found.Pending {
		steps = append(steps, plan.PendingStep(path, pending))
	}
	for _, unknown := range found.Unknown {
		steps = append(steps, plan.Step{Path: path, ID: unknown.ID, Action: plan.Unknown, Reason: unknown.Message})
	}
	return steps
}

// Scan compares from lists, and with a new Terraform plan.
func (c *Comparer) Scan(ctx context.Context, ps *installation.Pass) (managed.Findings, plan.PathScan) {
	found := c.newRound(ps, false).inspect(ctx)
	steps := Steps(ps.Name, found)
	if err := ps.Path().RenderErr; err != nil && !found.Blind {
		// The last commit that rendered was compared, and is not what Git says.
		steps = append(steps, Steps(ps.Name, blind(resource.ID{}, err))...)
	}
	return found, plan.NewPathScan(ps.Name, found.Objects, steps)
}

// inspect compares a path of any type with what is live.
func (r *round) inspect(ctx context.Context) managed.Findings {
	switch p := r.Path(); {
	case p.Declaration == nil:
		return blind(resource.ID{}, cmp.Or(p.RenderErr, errors.New("no commit could be read since the start")))
	case r.Target.Settings.Type == config.TypeTerraform:
		return r.inspectTerraform(ctx)
	case p.Declaration.HelmRelease != nil:
		return r.inspectRelease(ctx, *p.Declaration.HelmRelease)
	default:
		return r.compareAll(ctx, p.Declaration)
	}
}

func (r *round) compareAll(ctx context.Context, declared *desired.Declaration) managed.Findings {
	if r.watching && r.Path().Observation.Compared != declared {
		r.EditPath(r.Name, func(p *managed.Path) { p.Observation.Compared = declared })
	}
	if r.Fresh || !r.watching || r.unserved == nil {
		r.unserved, r.lookAgain = map[schema.GroupVersionKind]error{}, time.Now().Add(retry.Default.Last)
	}
	v, before := r.View(), r.verdicts
	p, readings := v.Path(r.Name), make(map[resource.ID]reading, len(declared.Objects))
	recordOf := func(id resource.ID) *plan.Record {
		if obj := v.Object(id); !p.Observed && !obj.Stale {
			return obj.Record
		}
		return nil
	}
	for id, m := range declared.Objects {
		gvk := m.GVK()
		if recordOf(id) != nil {
			gvk = v.Object(id).GVK()
		}
		readings[id] = r.read(ctx, gvk, id)
	}
	found, missing := managed.Findings{Objects: len(declared.Objects)}, map[resource.ID]bool{}
	r.verdicts = map[resource.ID]verdict{}
	for _, id := range slices.SortedFunc(maps.Keys(readings), resource.Compare) {
		item, err := readings[id]()
		var drifted *status.Drift
		if err == nil {
			drifted, err = r.compare(ctx, declared.Objects[id], recordOf(id), item, before[id])
		}
		switch {
		case err != nil:
			found.Unknown = append(found.Unknown, status.Unknown{ID: id, Message: fields.MaskText(err.Error())})
		case drifted != nil && drifted.Deleted && recordOf(id) == nil && !p.Observed:
			missing[id] = true
		case drifted != nil:
			found.Drifted = append(found.Drifted, *drifted)
		}
	}
	next := pathplan.Next(v, p)
	for _, obj := range next.Leaving {
		if !obj.Stale && v.DeclaredBy(obj.ID) == nil {
			found.Pending = append(found.Pending, status.Pending{ID: obj.ID, Action: string(plan.Delete)})
		}
	}
	for _, m := range next.Changed {
		if record := recordOf(m.ID); record != nil && record.Digest != m.Digest {
			changes := plan.ChangesBetween(&plan.Declared{ID: m.ID, JSON: record.Declared, Hidden: record.Hidden}, m.Declared, v.Sealer)
			found.Pending = append(found.Pending, status.Pending{ID: m.ID, File: m.File, Action: string(plan.Update), Changes: changes})
		} else if missing[m.ID] {
			found.Pending = append(found.Pending, status.Pending{ID: m.ID, File: m.File, Action: string(plan.Create)})
		}
	}
	return found
}

// compare goes by the record where there is one, and else by the manifest alone.
func (r *round) compare(
	ctx context.Context, m *desired.Manifest, record *plan.Record, item *kube.Item, before verdict,
) (_ *status.Drift, err error) {
	now := verdict{of: m, target: r.Target, drift: before.drift}
	if item != nil {
		now.version = item.ResourceVersion
	}
	if now == before && r.watching {
		r.verdicts[m.ID] = before
		return before.drift, nil
	}
	in := r.View().InputFor(managed.Object{Record: record}, r.Target.Settings, m.Declared)
	var asked bool
	var lookupErr error
	in.Live, in.Rules.Autoscaled = item.Object(), func() (autoscaled bool) {
		autoscaled, lookupErr = r.isAutoscaled(ctx, m.ID)
		asked = true
		return autoscaled
	}
	if r.LearnLive(r.Name, m.ID, in.Live); record == nil {
		now.drift, err = plan.Observe(in)
	} else {
		var decision plan.Decision
		in.Declared, in.Heard = record.AsDeclared(), record.Authors
		in.Declared.Literal = m.Literal && m.Digest == record.Digest
		decision, err = plan.Decide(in)
		now.drift = decision.Standing
	}
	if err = cmp.Or(err, lookupErr); err == nil && !asked && r.watching {
		r.verdicts[m.ID] = now
	}
	return now.drift, err
}
