package scaffold

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/render"
)

// Coverage is what a repository deploys. Paths that were not rendered, such as those of other clusters, are followed by their files.
type Coverage struct {
	// Config has the children that are known.
	Config *config.Config
	// Read holds the names that renders have looked at.
	Read map[string]bool
}

// Note adds what a render has read.
func (c Coverage) Note(inputs render.Inputs) {
	for _, name := range inputs.Names() {
		c.Read[name] = true
	}
}

// Uncovered lists, of the files that matter, the manifests, kustomizations and charts that no path deploys.
// A folder stands for all that is in it, unless a path deploys some of that.
func (c Coverage) Uncovered(ctx context.Context, files fs.FS, matters func(file string) bool) []string {
	repo, paths := newRepository(files), slices.AppendSeq(slices.Clone(c.Config.Paths), maps.Values(c.Config.Elsewhere))
	expands := slices.ContainsFunc(paths, func(p config.Path) bool { return p.Expand })
	repo.skips = func(file string) bool { return !expands && (c.Read[file] || !matters(file)) }
	if repo.walk(ctx, ".") != nil {
		return nil
	}
	r := reach{repo, map[string]bool{}, map[string]bool{}}
	for _, folder := range c.Config.Folders {
		r.add(folder, "")
	}
	for _, p := range paths {
		for _, folder := range p.Folders() {
			r.add(folder, p.Type)
		}
	}
	for _, o := range repo.objects {
		for _, folder := range []string{o.text("spec", "path"), o.text("spec", "source", "path")} {
			// The root is mostly that of another repository.
			if folder = path.Join(".", folder); expands && folder != "." {
				r.add(folder, "")
			}
		}
	}
	var uncovered []string
	for _, f := range repo.folders {
		if !slices.ContainsFunc(uncovered, func(outer string) bool { return config.Contains(outer, f.name) }) {
			uncovered = append(uncovered, r.leftIn(f, c.Read, matters)...)
		}
	}
	return uncovered
}

// reach holds the files and folders that paths take in, and in whole the folders whose every file they do.
type reach struct {
	*repository
	named, whole map[string]bool
}

func (r reach) add(name string, kind config.Type) {
	if kind == config.TypePlain || !slices.Contains([]config.Type{config.TypeKustomize, config.TypeHelm}, r.kindOf(name)) {
		r.whole[name] = true
	}
	if !r.named[name] {
		r.named[name] = true
		for _, used := range r.uses[name] {
			r.add(used, "")
		}
	}
}

func (r reach) has(name string) bool {
	for outer := name; !r.whole[outer]; outer = path.Dir(outer) {
		if outer == "." {
			return r.named[name]
		}
	}
	return true
}

func (r reach) leftIn(f *folder, read map[string]bool, matters func(file string) bool) []string {
	if f.part || f.kind == config.TypeTerraform {
		return nil
	}
	own := f.kustomization
	if f.kind == config.TypeHelm {
		own = path.Join(f.name, "Chart.yaml")
	}
	left := slices.DeleteFunc(slices.Clone(f.manifests), func(file string) bool { return read[file] || r.has(file) || !matters(file) })
	if own != "" && !read[own] && !r.has(f.name) && matters(own) {
		left = append(left, own)
	}
	isInside := func(name string) bool { return config.Contains(f.name, name) }
	if len(left) == 0 || f.name == "." || slices.ContainsFunc(slices.Collect(maps.Keys(r.named)), isInside) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(read)), isInside) {
		return left
	}
	return []string{f.name}
}
