package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// open loads the state, rebuilds what was lost, and claims it for the source.
func (e *Engine) open() error {
	o := e.options
	if o.Labels == nil && !o.Once {
		o.Labels = map[string]string{} // A daemon has the labels that it was given.
	}
	o.Expanders = &installation.Expanders{}
	outputs, err := e.outputs()
	if err != nil {
		return err
	}
	var stored state.Contents
	if e.Cluster, stored, err = installation.OpenAs(e.ctx, o.Options, installation.Writer{
		Loops: loops{e}, Outputs: outputs, Polling: !o.Once, Observer: kube.Observer{Changed: e.onChange, Interrupted: e.onInterruption},
	}); err != nil {
		return err
	}
	access := prepare.ToApply
	access.Refreshes = o.Once
	e.renderer, e.writer = prepare.NewRenderer(e.Cluster, access), apply.NewWriter(e.Cluster)
	e.commits.cluster, e.overrides.cluster, e.status.cluster = e.Cluster, e.Cluster, e.Cluster
	e.commits.overrides, e.commits.filed = &e.overrides, e.overrides.outcomes.unanswered(stored.Requests)
	e.commits.renderer, e.commits.lifetime, e.commits.once, e.commits.rescheduled = e.renderer, e.ctx, o.Once, make(chan struct{}, 1)
	if err := e.claimForSource(stored.Status); err != nil {
		return err
	}
	damaged := stored.Status == nil || stored.Status.Source.Repo == ""
	for p := range e.View().Paths() {
		damaged = damaged || p.Damage != ""
	}
	if damaged && !e.ReadOnly && !e.Idle {
		if err := e.sweep(); err != nil {
			return err
		}
	}
	_ = e.commits.catchUpOnOverrides(e.ctx) // No commit is deployed until it has succeeded.
	if o.Once {
		// With no commit to look for first, an unlock that has ended must not hold up the one sync.
		e.endExpiredOverrides()
	}
	return e.status.write(e.ctx)
}

func (e *Engine) outputs() (out journal.Outputs, err error) {
	o := e.options
	out = journal.Outputs{Events: kube.NewEvents(o.Store.Events(), o.Logger), OnStep: o.OnStep, OnEntry: o.OnEntry}
	if out.ObjectEvents = out.Events; o.Home != nil {
		core, err := coreclient.NewForConfig(o.Client.Config())
		if err != nil {
			return out, err
		}
		out.ObjectEvents = kube.NewEvents(core, o.Logger)
	}
	out.History, err = o.Store.History(e.ctx, o.History)
	return out, err
}

// claimForSource refuses the state of another source, unless asked to change that. Stored is nil where the status is lost.
func (e *Engine) claimForSource(stored *status.Cluster) error {
	before := *cmp.Or(stored, &status.Cluster{})
	if err := e.CheckSource(before); err != nil && !e.ChangeSource {
		return err
	}
	clusters := []status.Cluster{before}
	// A new hub goes with the clusters that are there.
	if e.Shared != nil && before.Revision == "" && e.NeedsBranch() {
		fleet, err := e.Store.ReadFleet(e.ctx)
		if err != nil {
			return err
		}
		clusters = slices.DeleteFunc(fleet, func(cluster status.Cluster) bool { return cluster.Left || cluster.Idle })
	}
	e.ResumeBranch(clusters...)
	e.Update(func(c *managed.Change) {
		cluster := c.EditCluster()
		if cluster.Source = e.Source(); !e.Follows(before.Source) {
			cluster.Branch, cluster.DefaultBranch, cluster.Notes = "", "", nil
		}
		if e.ChangeSource && before.Source.Repo != "" && !e.IsRepository(before.Source.Repo) {
			cluster.Layout = &config.Layout{} // Another repository is laid out in its own way.
		}
		if !e.options.Once {
			cluster.Selector, cluster.Idle = e.options.Selector, e.Idle
		}
	})
	return nil
}

// sweep looks through every kind for objects that carry our marks and are in no inventory. While
// some kind does not answer, it goes on in the background, since its objects would be orphans.
func (e *Engine) sweep() error {
	complete, err := e.EachMarked(e.ctx, e.reclaim)
	if err == nil && !complete && !e.options.Once {
		e.running.Go(func() {
			retry.Sleep(e.ctx, sweepBackoff.First)
			_ = sweepBackoff.Until(e.ctx, func(ctx context.Context) (bool, error) {
				complete, _ := e.EachMarked(ctx, e.reclaimIfLive)
				return complete, nil
			})
		})
	}
	return err
}

var sweepBackoff = retry.Backoff{First: time.Minute, Last: time.Hour}

// reclaimIfLive is for a list that may be older than our own prune of the object.
func (e *Engine) reclaimIfLive(id resource.ID, _ fields.Object) {
	if e.View().Object(id).Exists() {
		return
	}
	if kind, err := e.Client.ResolveAny(e.ctx, id.GroupKind()); err == nil {
		live, _ := e.Client.Read(e.ctx, kind, id) // What cannot be read is not reclaimed.
		e.reclaim(id, live)
	}
}

// homeOf returns the path that a live object's marks name, or "" for one that is not ours or is about to go.
func (e *Engine) homeOf(id resource.ID, live fields.Object) string {
	if resource.IsTerminating(live) {
		return ""
	}
	return e.Store.Instance.PathOf(id, live)
}

func (e *Engine) reclaim(id resource.ID, live fields.Object) {
	e.Update(func(c *managed.Change) {
		if name := e.homeOf(id, live); name != "" && c.Reclaim(name, id, e.Store) {
			e.Journal.Damage(c.Path(name))
		}
	})
}
