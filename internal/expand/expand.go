// Package expand adds to a configuration the paths that Flux's and Argo CD's objects declare.
//
// It renders each root, hands the tools' objects to their readers, and goes on with the children. A source or a ConfigMap
// may be declared by any sibling, so it reads the whole tree again after each round of renders, until nothing changes.
package expand

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Expander keeps renders from one expansion to the next. Its zero value is ready, and it is safe for concurrent use.
// All its expansions must have the same Decrypts.
type Expander struct {
	renders   renders
	templates templates
	// good holds what each path declared when the followed commit last rendered for it.
	good atomic.Pointer[map[string]lastGood]
}

// Input is what one expansion works with.
type Input struct {
	Snapshot *source.Snapshot
	// Config is as config.LoadFor gave it for File and Cluster.
	Config  *config.Config
	File    string
	Cluster config.Cluster
	// Render returns all that a target's request gives, the tools' objects too. Decrypts says that it has no need of stand-ins.
	Render   func(context.Context, *desired.Target) (render.Result, error)
	Decrypts bool
	// Renderer lists the files of other sources, and executes templates.
	Renderer *render.Renderer
	// Client is nil where nothing may be read from a cluster.
	Client *kube.Client
	// URLs are those of this repository, beside the snapshot's own. Refs are the full names of what is followed, if that is known.
	URLs, Refs []string
	// NotPlain says, by root, why it must not be read as a plain folder.
	NotPlain map[string]string
	// Known holds the children so far. Those of a parent that cannot be read are kept.
	Known []config.Path
	// ReadOnly says that no path is applied, whatever its settings.
	ReadOnly bool
	// Following says that the snapshot is the newest commit, so that a parent which fails stands for what it declared before.
	Following bool
	// Patience, unless zero, is how long another source is waited for, where the tree can be told without it.
	Patience time.Duration
	// Retry has what failed for a reason outside the repository rendered again, even if that is not due.
	Retry bool
}

// Tree is an expanded configuration.
type Tree struct {
	*config.Config
	// Due is when another expansion of the same snapshot may differ, or zero.
	Due time.Time
	// Live says that the cluster was read. Stuck says that some path fails for a reason outside the repository.
	Live, Stuck bool
}

// Expand fails only if ctx ends. Whatever else goes wrong is the Error of one path's Expansion.
func (e *Expander) Expand(ctx context.Context, in Input) (Tree, error) {
	if !in.Config.Expands() {
		return Tree{Config: in.Config}, nil
	}
	defer e.renders.age()
	expanded := *in.Config
	expanded.Paths = slices.DeleteFunc(slices.Clone(in.Config.Paths), func(p config.Path) bool { return p.Expand })
	expanded.Elsewhere = map[string]config.Path{}
	maps.Copy(expanded.Elsewhere, in.Config.Elsewhere)
	tree, good := Tree{Config: &expanded}, map[string]lastGood{}
	var nodes []*node
	for _, roots := range rootsByCluster(in) {
		x := newExpansion(ctx, e, in)
		if x.settle(roots); ctx.Err() != nil {
			return Tree{}, ctx.Err()
		}
		x.keepDoubtful()
		nodes = append(nodes, x.nodes...)
		tree.Due, tree.Live = earliest(tree.Due, x.due), tree.Live || x.cluster.wasRead()
	}
	nodes = link(in.Config, nodes, expanded.Paths)
	var children []string
	expanded.Paths = nil
	for _, n := range nodes {
		settings := n.finish()
		if in.Client == nil && n.declared != nil && settings.Expansion != nil {
			settings.Expansion.Declares = n.declared.digests()
		}
		if settings.IsChild() {
			children = append(children, settings.Path)
		}
		if tree.Stuck = tree.Stuck || settings.Found().Transient; n.Elsewhere {
			expanded.Elsewhere[settings.Path] = settings
			continue
		}
		if expanded.Paths = append(expanded.Paths, settings); n.declared != nil && !n.provisional {
			good[settings.Path] = lastGood{n.declared, n.limits(), n.own}
		}
	}
	slices.SortStableFunc(expanded.Paths, func(a, b config.Path) int { return cmp.Compare(a.Path, b.Path) })
	if expanded.Notes = slices.Concat(in.Config.Notes, in.Config.UnusedOverrides(children)); in.Following {
		e.good.Store(&good)
	}
	return tree, nil
}

// rootsByCluster groups the roots that see each other's objects. Read for any cluster, one that selects clusters stands alone.
func rootsByCluster(in Input) [][]config.Path {
	groups := [][]config.Path{nil}
	for _, root := range in.Config.Paths {
		switch {
		case !root.Expand:
		case in.Cluster.Name == "" && (root.Clusters != "" || root.Template != ""):
			groups = append(groups, []config.Path{root})
		default:
			groups[0] = append(groups[0], root)
		}
	}
	return groups
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Same reports whether two expansions of one snapshot came to the same paths.
func Same(a, b *config.Config) bool {
	isSame := func(a, b config.Path) bool {
		foundA, foundB := a.Found(), b.Found()
		foundA.Check, foundB.Check = nil, nil
		return a.Equal(b) && reflect.DeepEqual(foundA, foundB)
	}
	return slices.EqualFunc(a.Paths, b.Paths, isSame)
}
