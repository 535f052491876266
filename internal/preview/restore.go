package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/accept"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// restoreRounds bounds the renders, of which each may read files that those before did not get to.
const restoreRounds = 8

// restoration builds the change that makes Git agree with a rollback.
type restoration struct {
	accept.Commits
	cluster *installation.Cluster
	// path has rendered the earlier commit, and newest is its target without the rollback.
	path   *managed.Path
	newest *desired.Target
	// file is the configuration's, and settings its edit, if it needs one and that can be made.
	file     string
	settings accept.Files
	// restored holds the files and links that become as the earlier commit has them.
	restored map[string]bool
}

// Restore returns the change to the newest commit that makes a path declare what its rollback does, having checked that by a render.
func Restore(ctx context.Context, cluster *installation.Cluster, name string) (result accept.Restoration, err error) {
	v, err := cluster.Await(ctx, func(v *managed.View) bool { p := v.Path(name); return p == nil || p.Rendered == p.Target })
	if err != nil {
		return result, err
	}
	p := v.Path(name)
	switch {
	case p == nil || v.RollbackOf(name) == nil:
		return result, errors.New("the path is not rolled back any more")
	case v.Head == nil || v.Cluster.ConfigError != "" || p.Target.Unlisted:
		return result, errors.New("the newest commit cannot be read, or does not configure the path; revert it yourself")
	case p.RenderErr != nil:
		return result, errors.New("the commit that the path is rolled back to does not render now")
	}
	r := &restoration{
		cluster: cluster.Fork(v, cluster.Remote, cluster.Renderer), path: p, newest: p.Target.PinnedAt(""),
		file: config.CleanPath(cmp.Or(v.ConfigFile, config.DefaultFile)), restored: map[string]bool{},
	}
	r.Now = r.newest.Snapshot
	if r.Earlier, err = cluster.Remote.At(ctx, p.Target.Pin); err != nil {
		return result, err
	}
	var leftOut []string
	if isAlike := r.newest.Settings.RendersLike(p.Settings); !isAlike && p.Settings.IsChild() {
		leftOut = append(leftOut, p.Settings.Origin+", or what it refers to, has changed too; put that back yourself")
	} else if !isAlike && !r.restoreSettings() {
		leftOut = append(leftOut, "the path's settings in "+r.file+" cannot be put back in its own item alone; change those yourself")
	}
	edited, differences, err := r.restoreFiles(ctx)
	if err != nil {
		return result, err
	}
	result = r.result(edited)
	if result.LeftOut = append(leftOut, differences...); len(result.Files)+len(result.Blobs)+len(result.LeftOut) == 0 {
		return result, fmt.Errorf("the newest commit agrees already; end the rollback with `%s`", v.Command("resume", name))
	}
	return result, nil
}

// restoreSettings reports whether it found an edit that changes the path's render settings and nothing else.
func (r *restoration) restoreSettings() bool {
	now, err := config.LoadFor(r.Now, r.cluster.ConfigFile, r.cluster.Identity()) // As it is written, without children.
	if err != nil {
		return false
	}
	written, _ := now.Find(r.path.Name)
	want := written.RenderedAs(r.path.Settings)
	if want.Expansion = nil; want.Template != "" {
		return false // Its item stands for other clusters' folders too.
	}
	ways, _ := accept.RestoreSettings(r.Now, r.file, written, want) // Without a way, the caller says what to do.
	isAsWanted := func(after, before config.Path) bool {
		return after.Path != want.Path && reflect.DeepEqual(after, before) || reflect.DeepEqual(after, want)
	}
	for _, files := range ways {
		edited, err := r.Now.With(files)
		if err != nil {
			continue
		}
		after, err := config.LoadFor(edited, r.cluster.ConfigFile, r.cluster.Identity())
		if err == nil && reflect.DeepEqual(after.Elsewhere, now.Elsewhere) && slices.EqualFunc(after.Paths, now.Paths, isAsWanted) {
			r.settings = files
			return true
		}
	}
	return false
}

// restoreFiles takes the folder back, and then whatever a render of the result reads. It returns how that still differs.
func (r *restoration) restoreFiles(ctx context.Context) (edited *source.Snapshot, differences []string, err error) {
	// Most of a repository's root is no business of the path that it is.
	for _, folder := range r.path.Settings.Folders() {
		if folder != "." {
			err = errors.Join(err, r.restore(folder))
		}
	}
	renderer, inputs := prepare.NewRenderer(r.cluster, prepare.ToPlan), r.path.Inputs
	for round := 0; round < restoreRounds && err == nil; round++ {
		before := len(r.restored)
		for _, name := range inputs.Names() {
			if leaf := r.Leaf(name); leaf != "" && leaf != r.file {
				err = errors.Join(err, r.restore(leaf))
			}
		}
		if err != nil || round > 0 && len(r.restored) == before {
			break
		}
		var t *desired.Target
		if t, err = r.target(); err != nil {
			break
		}
		// The same inputs give the same render, also where two renders of a chart would differ.
		if edited = t.Snapshot; r.path.Inputs.Unchanged(edited) && t.Settings.RendersLike(r.path.Settings) {
			return edited, nil, nil
		}
		var declared *desired.Declaration
		declared, inputs = renderer.Foresee(ctx, t)
		differences = differencesBetween(r.path.Declaration, declared, r.path.Target.Pin)
	}
	return edited, differences, cmp.Or(ctx.Err(), err)
}

// restore leaves alone the configuration, and the folders below the name that are paths of their own.
func (r *restoration) restore(name string) error {
	skipped := r.path.Target.Request.Skip
	names, err := r.Differing(name, func(below string) bool { return below == r.file || slices.Contains(skipped, below) })
	for _, name := range names {
		r.restored[name] = true
	}
	return err
}

// target is what the path would have once the change so far is merged.
func (r *restoration) target() (*desired.Target, error) {
	edited, err := r.Now.WithFrom(r.Earlier, slices.Sorted(maps.Keys(r.restored)))
	if err == nil {
		edited, err = edited.With(r.settings)
	}
	if err != nil {
		return nil, err
	}
	t := *r.newest
	if t.Snapshot = edited; r.settings != nil {
		t.Settings = t.Settings.RenderedAs(r.path.Settings)
		t.Request = desired.RequestFor(t.Configuration, r.cluster.ConfigFile, t.Settings)
	}
	return &t, nil
}

// differencesBetween has no word of a render's error, which may quote what it decrypted.
func differencesBetween(want, have *desired.Declaration, revision string) []string {
	if have == nil {
		return []string{"the result does not render; check out the branch, and run `holdfast render`"}
	}
	var ids []resource.ID
	unmatched := map[resource.ID]string{}
	for _, m := range want.WithHooks() {
		unmatched[m.ID] = m.Digest
	}
	for _, m := range have.WithHooks() {
		if unmatched[m.ID] != m.Digest {
			ids = append(ids, m.ID)
		}
		delete(unmatched, m.ID)
	}
	ids = slices.AppendSeq(ids, maps.Keys(unmatched))
	if slices.SortFunc(ids, resource.Compare); len(ids) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the result differs from commit %s in %s", status.Abbreviate(revision), plan.Enumerate(ids))}
}

func (r *restoration) result(edited *source.Snapshot) accept.Restoration {
	result := accept.Restoration{
		Path: r.path.Name, Base: r.Now.Revision(), Tree: r.Now.Hash("."), To: r.Earlier.Revision(),
		Files: accept.Files{}, Blobs: map[string]forge.Blob{},
	}
	maps.Copy(result.Files, r.settings)
	for _, name := range slices.Sorted(maps.Keys(r.restored)) {
		if blob, found := r.Blob(name); found {
			result.Blobs[name] = blob
		} else {
			result.Files[name] = nil
		}
		if !slices.ContainsFunc(r.path.Settings.Folders(), func(folder string) bool { return config.Contains(folder, name) }) {
			result.Outside = append(result.Outside, name)
		}
	}
	for other := range r.cluster.View().Paths() {
		if other.Name != r.path.Name && other.ReadsTheSame(r.Now) && !other.ReadsTheSame(edited) {
			result.Sharing = append(result.Sharing, other.Name)
		}
	}
	slices.Sort(result.Sharing)
	return result
}
