// Package prepare renders a path for one cluster, and makes the result the path's declaration.
// It answers what charts ask of the cluster, in such a way that only a commit changes what they give.
package prepare

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/expand"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Access is what a render may know, and what becomes of it.
type Access struct {
	// Secrets lets it decrypt, look objects up and use the stored generated values. Without that it gets stand-ins.
	Secrets bool
	// Generates lets a chart make up the values that are not stored. Without that they are unknown, and so not compared.
	Generates bool
	// Applies says that the result is applied, so that it waits for the path's dependencies and what it was told is stored.
	Applies bool
	// Refreshes lets remote files that are not pinned change what an applied commit gives.
	Refreshes bool
	// RollsBack says that the target is that of a rollback which is not stored yet.
	RollsBack bool
}

// The kinds of access: those of a sync, of `diff`, of a rollback's plan, of a scan,
// and of a change that is not merged, which could print what it learns.
var (
	ToApply   = Access{Secrets: true, Generates: true, Applies: true}
	ToPlan    = Access{Secrets: true, Generates: true}
	ToGoBack  = Access{Secrets: true, Generates: true, RollsBack: true}
	ToCompare = Access{Secrets: true}
	Untrusted = Access{Generates: true}
)

// Renderer renders the paths of one cluster.
type Renderer struct {
	cluster   *installation.Cluster
	access    Access
	discovery discovery
	expander  *expand.Expander
	// standIns holds, by path, the generated values of its last render without Secrets, so that two such renders can be compared.
	standIns sync.Map
}

// NewRenderer makes no request.
func NewRenderer(cluster *installation.Cluster, access Access) *Renderer {
	expanders := cmp.Or(cluster.Expanders, &installation.Expanders{})
	if access.Secrets {
		return &Renderer{cluster: cluster, access: access, expander: &expanders.Trusted}
	}
	return &Renderer{cluster: cluster, access: access, expander: &expanders.Untrusted}
}

// rendered is a render with what it was told.
type rendered struct {
	render.Result
	*answering
	// read lists the objects of Flux and Argo CD that were left out.
	read []resource.ID
}

// render runs the target's request on the snapshot, and gives what the path applies of that.
func (r *Renderer) render(ctx context.Context, t *desired.Target, snapshot *source.Snapshot, o outlook) (out rendered, err error) {
	if problem := t.Settings.Found().Error; problem != "" {
		return rendered{answering: &answering{}}, errors.New(problem)
	}
	configuration := t.Configuration
	if p := r.cluster.View().Path(t.Settings.Path); p != nil && p.Target != nil {
		configuration = cmp.Or(p.Target.Configuration, configuration)
	}
	if out, err = r.renderAmong(ctx, configuration, t, snapshot, o); err == nil {
		out.Result, out.read, err = expand.Applied(t.Settings, out.Result)
	}
	return out, err
}

// renderAmong gives all objects. The configuration says whose the other folders are.
func (r *Renderer) renderAmong(
	ctx context.Context, configuration *config.Config, t *desired.Target, snapshot *source.Snapshot, o outlook,
) (out rendered, err error) {
	v := r.cluster.View()
	p := v.Path(t.Settings.Path)
	// A scan may find that something else has deployed a path.
	deployedByOthers := v.ReadOnly || t.Settings.Observes() || !r.access.Generates && (p == nil || p.ObjectCount() == 0)
	out.answering = &answering{chartCluster: chartCluster{r, t.Settings, deployedByOthers, o}}
	request := desired.AmongOthers(t.Request, configuration)
	request.Surroundings = build.Surroundings{
		Cluster: out.answering, Substitute: r.cluster.Identity().Substitute,
		NoDecrypt: !r.access.Secrets || t.Request.Surroundings.NoDecrypt, Comparing: deployedByOthers && r.access.Secrets || o.probing,
	}
	if out.Result, err = r.cluster.Render(ctx, snapshot, request); err == nil && t.Settings.Substitute {
		out.Result, err = desired.Substitute(out.Result, r.cluster.Identity())
	}
	switch details := out.Details; {
	case err != nil && details.Charted && details.Private && !r.access.Secrets && o.counting != asInstall:
		// Many charts refuse an upgrade in which lookup does not find their passwords.
		o.counting, o.told = asInstall, nil
		return r.renderAmong(ctx, configuration, t, snapshot, o)
	case err == nil && details.Charted:
		if out.given.Inputs = digestOf(t, out.Inputs, v.Labels()); !r.access.Secrets {
			r.standIns.Store(t.Settings.Path, details.Generated)
		}
	case err != nil && details.Charted && details.Private && r.access.Secrets && !errors.Is(err, render.ErrMissing):
		// A template that has seen more than the repository can print anything.
		err = fields.Reword(err, fields.Quote(err.Error()))
	}
	return out, err
}

// digestOf covers all that a chart's render depends on, but for the cluster and the generated values. It is stored.
func digestOf(t *desired.Target, inputs render.Inputs, labels string) string {
	encoded, _ := json.Marshal([]any{ // Texts always encode.
		inputs.Digest(), t.Settings.Type, t.Settings.Namespace, t.Request.Helm, t.Settings.User(), labels,
	})
	return digest.Of(append(encoded, t.Settings.Found().Content()...))
}

// declare renders once and declares the result. It stores nothing. A folder that is missing gives an empty declaration with its error.
func (r *Renderer) declare(ctx context.Context, t *desired.Target, o outlook) (*desired.Declaration, rendered, error) {
	out, err := r.render(ctx, t, t.Snapshot, o)
	if errors.Is(err, render.ErrMissing) {
		return &desired.Declaration{}, out, err
	} else if err != nil {
		return nil, out, err
	}
	declarer := r.cluster.Declarer(t.Settings.Path)
	if o.pendingCRDs {
		coming := r.cluster.View().CRDs(true)
		declarer.Resolve = func(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
			if crd, defined := coming[gvk.GroupKind()]; defined {
				return kube.Kind{GroupVersionKind: gvk, Namespaced: crd.Namespaced}, nil
			}
			return r.cluster.Client.Resolve(ctx, gvk)
		}
	}
	declared, err := declarer.Declare(ctx, t.Settings, out.Result)
	if declared == nil {
		out = rendered{} // The cluster is at fault, and none of the inputs.
	}
	out.noteRead(declared)
	return declared, out, err
}

// Declare returns what the target's own commit declares, whatever its pin.
func (r *Renderer) Declare(ctx context.Context, t *desired.Target) (*desired.Declaration, error) {
	declared, _, err := r.declare(ctx, t, outlook{})
	return declared, err
}

// Foresee returns what a target declares once the commit's CRDs are applied, or nil if that is not known.
func (r *Renderer) Foresee(ctx context.Context, t *desired.Target) (*desired.Declaration, render.Inputs) {
	if t.Dropped {
		return &desired.Declaration{}, render.Inputs{}
	}
	declared, out, err := r.declare(ctx, t, outlook{pendingCRDs: true, counting: foreseen})
	if err != nil && !errors.Is(err, render.ErrMissing) || declared.Unresolved {
		declared = nil
	}
	return declared, out.Inputs
}

// DeclaredAt returns what a path declared at an earlier commit.
func (r *Renderer) DeclaredAt(ctx context.Context, name, revision string) (*desired.Declaration, error) {
	snapshot, err := r.cluster.Remote.At(ctx, revision)
	if err != nil {
		return nil, err
	}
	declared, _, err := r.DeclaredIn(ctx, name, snapshot)
	return declared, err
}

// DeclaredIn renders a path with the snapshot's own settings. Lasting says that
// an error is the commit's, so that it will be the same the next time.
func (r *Renderer) DeclaredIn(ctx context.Context, name string, snapshot *source.Snapshot) (_ *desired.Declaration, lasting bool, _ error) {
	configuration, err := r.Load(ctx, snapshot)
	if err != nil {
		return nil, ctx.Err() == nil, err
	}
	settings, found := configuration.Find(name)
	if !found || settings.Type == config.TypeTerraform {
		return &desired.Declaration{}, false, nil
	}
	if problem := settings.Found(); problem.Error != "" {
		return nil, !problem.Transient, errors.New(problem.Error)
	}
	t := &desired.Target{Snapshot: snapshot, Configuration: configuration, Settings: settings}
	t.Request = desired.RequestFor(configuration, r.cluster.ConfigFile, t.Settings)
	stored := r.cluster.Store.Answers(name)
	declared, out, err := r.declare(ctx, t, outlook{stored: stored, replay: stored != nil && r.access.Secrets, counting: recalled})
	if err == nil || errors.Is(err, render.ErrMissing) {
		return declared, false, nil
	}
	return declared, declared != nil || out.Inputs.Unchanged(snapshot) || out.isChartsFault(), err
}
