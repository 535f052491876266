package prepare

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/expand"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Load reads a commit's configuration, with the children that its paths declare.
func (r *Renderer) Load(ctx context.Context, snapshot *source.Snapshot) (*config.Config, error) {
	configuration, err := config.LoadFor(snapshot, r.cluster.ConfigFile, r.cluster.Identity())
	if err != nil {
		return nil, err
	}
	tree, err := r.expand(ctx, expand.Input{Snapshot: snapshot, Config: configuration})
	return tree.Config, err
}

// Expand adds the children to the configuration of a commit that is to follow the one in force.
// The input needs no more than that, the snapshot, and how to go about it.
func (r *Renderer) Expand(ctx context.Context, in expand.Input) (expand.Tree, error) {
	if layout := r.cluster.View().Cluster.Layout; layout != nil && in.Config.Expands() {
		_, in.NotPlain = layout.Next(in.Snapshot, r.cluster.ConfigFile, in.Config)
	}
	return r.expand(ctx, in)
}

func (r *Renderer) expand(ctx context.Context, in expand.Input) (expand.Tree, error) {
	if !in.Config.Expands() {
		return expand.Tree{Config: in.Config}, nil
	}
	c, v := r.cluster, r.cluster.View()
	in.File, in.Cluster, in.Renderer, in.Decrypts = c.ConfigFile, c.Identity(), c.Renderer, r.access.Secrets
	in.ReadOnly = c.ReadOnly
	in.Render = func(ctx context.Context, t *desired.Target) (render.Result, error) {
		out, err := r.renderAmong(ctx, t.Configuration, t, t.Snapshot, outlook{})
		if errors.Is(err, render.ErrEncrypted) && !r.access.Secrets {
			err = nil // The path's own render says that it is not checked.
		}
		return out.Result, err
	}
	if r.access.Secrets {
		in.Client = c.Client
	}
	followed, branch := v.Cluster.Source, v.Cluster.Branch
	if c.Remote != nil {
		followed, branch = c.Source(), cmp.Or(c.Remote.Position().Branch, branch)
	}
	if in.URLs = []string{followed.Repo}; strings.HasPrefix(followed.Ref, "refs/") {
		in.Refs = []string{followed.Ref}
	} else if branch != "" {
		in.Refs = []string{"refs/heads/" + branch}
	}
	for p := range v.Paths() {
		if settings := p.Settings; p.Target == nil && settings.IsChild() {
			in.Known = append(in.Known, settings)
		} else if p.Target != nil && !p.Target.Unlisted && p.Target.Settings.IsChild() {
			in.Known = append(in.Known, p.Target.PinnedAt("").Settings)
		}
	}
	return r.expander.Expand(ctx, in)
}

// noteRead has the path let go of the tools' objects that it applied before it had expand. To delete one would have its tool delete
// all that it deploys.
func (r rendered) noteRead(declared *desired.Declaration) {
	for _, id := range r.read {
		declared.Undeployed[id] = "a kind that `expand` reads"
	}
}
