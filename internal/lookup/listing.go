package lookup

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// readsAtOnce bounds the requests for live objects.
const readsAtOnce = 16

// Object is one of a path's objects, as it is now. Its JSON form is documented.
type Object struct {
	Cluster string `json:"cluster"`
	Path    string `json:"path"`
	state.Listed
	Health  health.State `json:"health"`
	Message string       `json:"message,omitempty"`
	// Unread says why the live object could not be read. The images are then those of Git, and the health is the daemon's word.
	Unread string `json:"unread,omitempty"`
}

// Objects lists the objects of the match's path, in order. It follows ReadWriter.
func (m Match) Objects(ctx context.Context) ([]Object, error) {
	listing, err := m.Cluster.listed(ctx, m.Path.Path)
	if err != nil {
		return nil, err
	}
	return m.judge(ctx, listing), ctx.Err()
}

// Describe is Objects for the one that was named.
func (m Match) Describe(ctx context.Context) (Object, error) {
	listing, err := m.Cluster.listed(ctx, m.Path.Path)
	if err != nil {
		return Object{}, err
	}
	listed := state.Listed{ID: m.Object}
	if i := slices.IndexFunc(listing.Objects, func(l state.Listed) bool { return l.ID == m.Object }); i >= 0 {
		listed = listing.Objects[i]
	}
	listing.Objects = []state.Listed{listed}
	return m.judge(ctx, listing)[0], ctx.Err()
}

func (m Match) judge(ctx context.Context, listing state.Listing) []Object {
	rules, cluster := health.RulesOf(config.Path{Health: listing.Health}), m.Cluster.connect(ctx)
	// A daemon that has compared all of the path would have told of an object that is gone.
	isWatched := m.Cluster.Writer.Holder != "" && m.Path.Drift != config.DriftOff && !m.Path.IsInDoubt() && m.Path.Omitted == 0 &&
		!m.Cluster.IsAway(ctx)
	gone := map[resource.ID]bool{}
	for _, drift := range m.Path.Drifted {
		gone[drift.ID] = drift.Deleted
	}
	objects := make([]Object, len(listing.Objects))
	var reading errgroup.Group
	reading.SetLimit(readsAtOnce)
	for i, listed := range listing.Objects {
		o := &objects[i]
		*o = Object{Cluster: m.Cluster.Name(), Path: m.Path.Path, Listed: listed, Health: health.Healthy}
		isPlain := o.Revision != "" && len(o.Images) == 0 && !rules.Varies(schema.FromAPIVersionAndKind(o.APIVersion, o.Kind))
		if isWatched && isPlain && !gone[o.ID] {
			continue
		}
		reading.Go(func() error {
			live, err := cluster.read(ctx, o.APIVersion, o.ID)
			switch {
			case err == nil:
				o.see(live, rules)
			case gone[o.ID]:
				o.Health, o.Unread = health.Missing, fields.Unquote(err.Error())
			case isWatched && m.Path.Healthy && !m.Path.Observed && m.Path.Condition(status.Ready).IsFinal():
				o.Unread = fields.Unquote(err.Error())
			default:
				o.Health, o.Unread = health.Unknown, fields.Unquote(err.Error())
			}
			return nil
		})
	}
	_ = reading.Wait() // None fails.
	return objects
}

func (o *Object) see(live fields.Object, rules health.Rules) {
	if live == nil {
		o.Health = health.Missing
		return
	}
	verdict := rules.Judge(live)
	if o.Health = verdict.State; !o.Sensitive {
		o.Message, o.Images = fields.Unquote(verdict.Message), health.Images(live)
	}
}
