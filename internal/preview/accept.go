package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/accept"
	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// maxAccepted bounds the renders that one request causes.
const maxAccepted = 100

var errNotSeen = errors.New("its drift is not one that was shown when this was asked for; look at it, and ask again")

// acceptance builds a change to Git, one drifted object after the other.
type acceptance struct {
	cluster  *installation.Cluster
	renderer *prepare.Renderer
	worker   *render.Renderer
	// path is as it stood at the start, with what was decrypted for its declaration.
	path *managed.Path
	// now and declared are the files and the declaration with what is accepted so far.
	now      *source.Snapshot
	declared *desired.Declaration
	// exposure is what may be committed.
	exposure fields.Exposure
	// asked lists the drift to accept, and configuration is a chart's before any edit.
	asked         []status.Drift
	configuration *config.Config
}

// sharedError is for an edit that another path would get too.
type sharedError struct{ path string }

func (e sharedError) Error() string {
	return "path " + e.path + " uses the same files, and would change too"
}

// differsError is for an edit that does not give the live object.
type differsError struct{ error }

// Accept returns the files that would put a path's drift into Git, having checked that they
// render to the live objects. Free text goes only to a private repository, unless the path opts in.
func Accept(
	ctx context.Context, cluster *installation.Cluster, renderer *render.Renderer, request state.Request, private bool,
) (accept.Proposal, error) {
	v, err := cluster.Await(ctx, func(v *managed.View) bool {
		p := v.Path(request.Path)
		return p == nil || p.Concluded != nil && p.Concluded == p.Target && v.StatusOf(p).Checked
	})
	if err != nil {
		return accept.Proposal{}, err
	}
	drifted, err := acceptable(v, request)
	if err != nil {
		return accept.Proposal{}, err
	}
	p := v.Path(request.Path)
	a := &acceptance{cluster: cluster, path: p, now: p.Target.Snapshot, declared: p.Declaration, exposure: fields.HarmlessValues}
	a.worker = renderer
	a.asked = slices.DeleteFunc(slices.Clone(drifted), func(found status.Drift) bool { return !request.Covers.HasDrift(found) })
	if private || p.Settings.ShowValues == config.ShowAlways {
		a.exposure = fields.AllValues
	}
	// The renderer has no keys, so what is edited is compared with a render that had none either.
	if a.renderer = prepare.NewRenderer(cluster.Fork(v, cluster.Remote, renderer), prepare.Untrusted); a.declared.Private || isChart(p) {
		t, err := a.targetAt(ctx, a.now)
		if err == nil {
			a.declared, err = a.renderer.Declare(ctx, t)
		}
		if err != nil {
			return accept.Proposal{}, fmt.Errorf("the path cannot be rendered without decrypting: %w", err)
		}
	}
	proposal := accept.Proposal{Path: p.Name, Base: p.Target.Revision(), Tree: a.now.Hash("."), Files: accept.Files{}}
	for _, found := range drifted {
		files, err := accept.Files(nil), errNotSeen
		if request.Covers.HasDrift(found) {
			files, err = a.accept(ctx, found)
		}
		if err != nil {
			proposal.Refusals = append(proposal.Refusals, fmt.Sprintf("%s: %s", found.ID, err))
			continue
		}
		maps.Copy(proposal.Files, files)
		proposal.Accepted = append(proposal.Accepted, found)
	}
	return proposal, ctx.Err()
}

// acceptable returns the drift that the request names, or why none of it can be put into Git.
func acceptable(v *managed.View, request state.Request) ([]status.Drift, error) {
	p := v.Path(request.Path)
	if p == nil {
		return nil, fmt.Errorf("there is no path %q", request.Path)
	}
	t := p.Target
	drifted := slices.DeleteFunc(v.StatusOf(p).Drifted, func(found status.Drift) bool {
		return request.Only != "" && !found.IsNamed(request.Only)
	})
	// Every daemon has a path without a selector, and labels or variables are the sign that there are several.
	unselective := t.Settings.Clusters == "" && t.Settings.Template == ""
	mayShare := t.Settings.IsShared() || unselective && !v.InFleet && (t.Settings.Substitute || len(v.Cluster.Labels) > 0)
	switch {
	case t.Snapshot == nil || t.Dropped || p.RenderErr != nil || v.Cluster.ConfigError != "":
		return nil, errors.New("the newest commit does not give this path's objects; mend that first")
	case p.Observed:
		return nil, errors.New("the path is only compared, so there is no applied state to tell a hand edit from; change Git yourself")
	case len(t.Settings.Folders()) != 1 && !isChart(p):
		return nil, errors.New("its objects do not come from one folder of this repository; change " + t.Settings.Origin + " yourself")
	case t.Pin != "":
		return nil, errors.New("the path is pinned, so its objects are not those of the newest commit; resume it first")
	case t.Settings.ShowValues == config.ShowNever:
		return nil, errors.New("the path has `showValues: never`, so its live values do not go to the Git host")
	case len(drifted) == 0:
		return nil, fmt.Errorf("%s has no drift", strings.TrimSpace(p.Name+" "+request.Only))
	case len(drifted) > maxAccepted:
		return nil, fmt.Errorf("more than %d objects have drifted; name one as KIND/NAME", maxAccepted)
	case mayShare && !request.AllClusters:
		return nil, errors.New("other clusters may have this folder too, and would change with it; to accept that, add --all-clusters")
	}
	return drifted, nil
}

func (a *acceptance) accept(ctx context.Context, found status.Drift) (accept.Files, error) {
	if found.Cause == status.Unmanaged && isChart(a.path) {
		return nil, errors.New("the path is a chart, which has no template for it; add one, or put it into another path")
	} else if found.Cause == status.Unmanaged {
		return a.acceptUnmanaged(ctx, found)
	}
	in, err := a.inspect(ctx, found)
	if err != nil {
		return nil, err
	}
	subject := accept.Subject{ID: found.ID, File: in.Declared.File, HasNamesake: a.declared.HasNamesake(found.ID)}
	if subject.Declared, subject.Wanted, err = plan.Accept(*in, a.exposure, a.cluster.View().Secrets); err != nil {
		return nil, err
	} else if isChart(a.path) {
		return a.acceptValue(ctx, subject, *in)
	}
	subject.Folder = a.path.Target.Settings.Folders()[0]
	return a.tryEach(ctx, subject, *in)
}

// inspect reads the object, and refuses it if its drift is no longer the one that was found.
func (a *acceptance) inspect(ctx context.Context, found status.Drift) (in *plan.Input, err error) {
	v, m := a.cluster.View(), a.path.Declaration.Find(found.ID)
	if v.Path(a.path.Name).Object(found.ID).Holds(m) && !a.path.StandsStill() {
		in, err = apply.NewWriter(a.cluster).Inspect(ctx, found.ID)
	}
	if in == nil {
		return nil, errors.New("what Git says of it now is not what was applied, or the path is frozen")
	} else if err != nil {
		return nil, err
	}
	in.Declared = m.Declared
	if now, err := plan.Decide(*in); err == nil && now.Standing != nil && !now.Standing.Masked(v.Secrets).IsSameEdit(&found) {
		return nil, errNotSeen
	}
	return in, nil
}

func (a *acceptance) tryEach(ctx context.Context, subject accept.Subject, in plan.Input) (accept.Files, error) {
	ways, err := accept.Edits(a.now, subject)
	for _, files := range ways {
		if err = a.try(ctx, files, in); err == nil {
			return files, nil
		}
	}
	return nil, err
}

// try keeps the files if they end the object's drift and change nothing else.
func (a *acceptance) try(ctx context.Context, files accept.Files, in plan.Input) error {
	id := in.Declared.ID
	snapshot, err := a.now.With(files)
	if err != nil {
		return err
	}
	for other := range a.cluster.View().Paths() {
		isOwn := other.Name == a.path.Name || isChart(a.path) && slices.Contains(a.path.Settings.Ancestors, other.Name)
		if !isOwn && !other.Inputs.Unchanged(snapshot) && other.Inputs.Unchanged(a.path.Target.Snapshot) {
			return sharedError{other.Name}
		}
	}
	edited, err := a.targetAt(ctx, snapshot)
	if err != nil {
		return err
	}
	declared, err := a.renderer.Declare(ctx, edited)
	if errors.Is(err, render.ErrMissing) {
		return errors.New("it is all that the path has; remove the path from the configuration")
	} else if err != nil {
		return differsError{errors.New("it cannot be mapped back, since the edited files do not render: " + fields.Quote(err.Error()))}
	}
	// For a chart, to miss the object says that the guess was wrong, whatever else it changes.
	differs := equalsLive(declared.Find(id), in)
	if differs != nil && isChart(a.path) {
		return differsError{differs}
	}
	for _, other := range slices.Concat(slices.Collect(maps.Keys(declared.Objects)), slices.Collect(maps.Keys(a.declared.Objects))) {
		before, after := a.declared.Find(other), declared.Find(other)
		switch {
		case other == id, before != nil && after != nil && before.Digest == after.Digest:
		case !isChart(a.path):
			return fmt.Errorf("it cannot be mapped back, since the edit would also change %s, as an anchor or a generated name does", other)
		case !a.isAskedFor(ctx, other, after):
			return fmt.Errorf("that would also change %s", other)
		}
	}
	if differs == nil {
		a.now, a.declared = snapshot, declared
	}
	return differs
}

// isAskedFor reports whether the manifest, which is nil for none, ends drift that is to be accepted too.
func (a *acceptance) isAskedFor(ctx context.Context, id resource.ID, m *desired.Manifest) bool {
	i := slices.IndexFunc(a.asked, func(found status.Drift) bool { return found.ID == id && found.Cause != status.Unmanaged })
	if i < 0 {
		return false
	}
	in, err := a.inspect(ctx, a.asked[i])
	return err == nil && equalsLive(m, *in) == nil
}

// remaining lists the fields in which the live object differs from the declared one.
func remaining(in plan.Input) ([]fields.Change, error) {
	decision, err := plan.Decide(in)
	left := slices.Concat(decision.Step.Changes, decision.Step.Overwrites)
	if decision.Standing != nil {
		left = append(left, decision.Standing.Changes...)
	}
	return left, err
}

// equalsLive asks the plan: to apply the manifest must change nothing, and leave no drift.
func equalsLive(m *desired.Manifest, in plan.Input) error {
	if gone := in.Live == nil || resource.IsTerminating(in.Live); gone != (m == nil) {
		return errors.New("it cannot be mapped back, since the edit would rename it or leave it declared")
	} else if gone {
		return nil
	}
	in.Declared = m.Declared
	left, err := remaining(in)
	if err == nil && len(left) > 0 {
		err = fmt.Errorf("it cannot be mapped back, since %s would still differ; "+
			"a kustomization's images, replicas and labels win over a patch, "+
			"so change those yourself", fields.NoValues.Change(left[0]).Path)
	}
	return err
}
