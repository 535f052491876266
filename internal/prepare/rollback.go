package prepare

import (
	"context"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// rejected is what is known of the commit that a rollback turned away from.
type rejected struct {
	revision string
	// inputs is what the path read there, and cleared the last commit that was found to have the same.
	inputs  render.Inputs
	cleared *source.Snapshot
}

// EndsRollback reports whether the newest commit changes the path since the one that its rollback turned away from. That is
// a change in what it reads or how it is rendered or, after a failure, in any of its settings. In doubt the rollback holds.
func (p *Preparer) EndsRollback(ctx context.Context, ps *installation.Pass) bool {
	o, newest := ps.View().RollbackOf(ps.Name), ps.Target.PinnedAt("")
	if o == nil || newest.Snapshot == nil || newest.Revision() == o.From {
		return false
	} else if ps.Remote == nil {
		return workTreeEnds(o, ps)
	} else if p.rejected.revision != o.From {
		p.rejected = rejected{revision: o.From}
	} else if p.rejected.cleared == newest.Snapshot {
		return false
	}
	from, err := ps.Remote.At(ctx, o.From)
	if err != nil {
		return false
	}
	configuration, err := p.renderer.Load(ctx, from)
	if err != nil {
		return false
	}
	settings, listed := configuration.Find(ps.Name)
	switch {
	case settings.Found().Transient || newest.Settings.Found().Transient:
		return false
	case !listed || newest.Unlisted:
		return listed == newest.Unlisted
	case !settings.RendersLike(newest.Settings), o.Automatic && !settings.Equal(newest.Settings):
		return true
	case !p.rejected.inputs.Unchanged(from):
		t := &desired.Target{Snapshot: from, Configuration: configuration, Settings: settings}
		t.Request = desired.RequestFor(configuration, ps.ConfigFile, settings)
		out, _ := p.renderer.render(ctx, t, from, outlook{stored: ps.Store.Answers(ps.Name)}) // One that fails has read files too.
		p.rejected.inputs = out.Inputs
	}
	if !p.rejected.inputs.Unchanged(from) {
		return ctx.Err() == nil && slices.ContainsFunc(settings.Folders(), func(folder string) bool {
			return from.Hash(folder) != newest.Snapshot.Hash(folder)
		})
	} else if !p.rejected.inputs.Unchanged(newest.Snapshot) {
		return true
	}
	p.rejected.cleared = newest.Snapshot
	return false
}

// workTreeEnds is EndsRollback for a work tree that has been rendered, where no earlier commit can be read.
func workTreeEnds(o *status.Override, ps *installation.Pass) bool {
	stored := ps.Path().Notes.Settings
	if ps.Target.Unlisted || o.Automatic && stored.Path != "" && !stored.Equal(ps.Target.Settings.RenderedAs(stored)) {
		return true
	}
	return o.Rejected != "" && o.Rejected != pathplan.Fingerprint(ps.View(), ps.Path())
}
