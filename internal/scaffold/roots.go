package scaffold

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// Node is one path in the tree of a root, as it is without a cluster, the network or a key.
type Node struct {
	Name, Error string
	// Files are those that it is rendered from, and Needs the URLs that were not fetched.
	Files, Needs []string
	// Recipe may be nil.
	Recipe *recipe.Recipe
}

// candidate is a folder that declares children, and may itself be the child of another.
type candidate struct {
	name, tool string
	// files hold its objects, and targets are the folders that those deploy.
	files, targets []string
	// unplaced says that an Application may have no namespace.
	unplaced bool
}

// candidates returns the likely roots first: those that no other names, and of those the ones with more than HelmReleases.
func (r *repository) candidates(scope string) []*candidate {
	byName := map[string]*candidate{}
	add := func(name, tool, file string) *candidate {
		c := cmp.Or(byName[name], &candidate{name: name, tool: tool})
		byName[name], c.files = c, append(c.files, file)
		return c
	}
	for _, o := range r.objects {
		if group, kind := o.group(), o.text("kind"); deploys(group, kind) && !r.patches[o.file] {
			for _, name := range r.declarers(o) {
				c := add(name, toolOf(group, kind), o.file)
				c.targets, c.unplaced = append(c.targets, o.targets()...), c.unplaced || o.namespace() == "" && group == argoGroup
			}
		}
	}
	for _, f := range r.folders {
		if f.tool != "" && !f.part && !r.used[f.name] {
			add(f.name, f.tool, path.Join(f.name, "Chart.yaml")).unplaced = f.tool == argo
		}
	}
	all := slices.Collect(maps.Values(byName))
	rank := map[*candidate]int{}
	for _, c := range all {
		if len(c.targets) == 0 {
			rank[c]++
		}
		if slices.ContainsFunc(all, c.liesInTargetOf) {
			rank[c] += 2
		}
	}
	slices.SortFunc(all, func(a, b *candidate) int { return cmp.Or(rank[a]-rank[b], cmp.Compare(a.name, b.name)) })
	return slices.DeleteFunc(all, func(c *candidate) bool { return !config.Contains(scope, c.name) })
}

// liesInTargetOf passes over the target ".", which is mostly that of another repository.
func (c *candidate) liesInTargetOf(other *candidate) bool {
	return other != c && slices.ContainsFunc(other.targets, func(target string) bool {
		return target != "." && config.Contains(target, c.name)
	})
}

// declarers returns the outermost folders whose render has the object.
func (r *repository) declarers(o object) []string {
	if o.is(fluxKustomizeGroup, "Kustomization") {
		// This is how flux bootstrap has a cluster's folder deploy itself.
		if target := o.targets()[0]; config.Contains(target, o.file) && (target != "." || o.name() == "flux-system") {
			return []string{target}
		}
	}
	var outermost []string
	seen := map[string]bool{}
	var climb func(name string)
	climb = func(name string) {
		if seen[name] {
			return
		}
		if seen[name] = true; !r.used[name] {
			outermost = append(outermost, name)
		}
		for user, used := range r.uses {
			if slices.Contains(used, name) {
				climb(user)
			}
		}
	}
	if r.used[o.file] {
		climb(o.file)
	} else if folder := path.Dir(o.file); r.kindOf(folder) == config.TypePlain {
		climb(folder)
	}
	return slices.DeleteFunc(outermost, func(name string) bool { return r.folder(name) != nil && r.folder(name).part })
}

// root is an entry with expand, and what its tree has.
type root struct {
	*Entry
	*candidate
	nodes []Node
	reads map[string]bool
}

func (r root) reaches(c *candidate) bool {
	return r.candidate != c && !slices.ContainsFunc(c.files, func(file string) bool { return !r.reads[file] })
}

// findRoots adds an entry for each folder in scope that declares children and is itself deployed by none.
// It returns the files that their trees read.
func (d *Draft) findRoots(ctx context.Context, repo *repository, options Options) (map[string]bool, error) {
	var roots []root
	for _, c := range repo.candidates(options.Folder) {
		if slices.ContainsFunc(roots, func(r root) bool { return r.reaches(c) && !overlays(repo, c, r) }) {
			continue
		}
		// What a Kustomization's folder holds and does not list has been switched off.
		if slices.ContainsFunc(roots, func(r root) bool { return r.LeftOut == "" && c.liesInTargetOf(r.candidate) }) {
			continue
		}
		found := newRoot(ctx, repo, c, options)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		roots = append(slices.DeleteFunc(roots, func(r root) bool { return found.reaches(r.candidate) && !r.reaches(c) }), found)
	}
	reads, declarers := map[string]bool{}, map[string]string{}
	for _, r := range roots {
		maps.Copy(reads, r.reads)
		for _, node := range r.nodes {
			if other := declarers[node.Name]; other != "" {
				r.leaveOutf("it declares %s, as %s does; for its cluster, run init on this folder with another --config", node.Name, other)
			}
		}
		if d.Entries = append(d.Entries, r.Entry); r.LeftOut == "" {
			for _, node := range r.nodes {
				declarers[node.Name] = r.Path
			}
			d.reviewTree(repo, r, options.File)
		}
	}
	return reads, nil
}

// overlays reports whether a candidate is a kustomization that the root does not build, although they share a base.
func overlays(repo *repository, c *candidate, r root) bool {
	f := repo.folder(c.name)
	return f != nil && f.kustomization != "" && !r.reads[f.kustomization]
}

func newRoot(ctx context.Context, repo *repository, c *candidate, options Options) root {
	r := root{candidate: c, reads: map[string]bool{}, Entry: &Entry{
		Origin: "read as " + c.tool + " reads it", Settings: Settings{Path: c.name, Expand: true, Apply: config.ApplyNever},
	}}
	if c.unplaced {
		r.Namespace = argoNamespace
		r.notef("Applications that name no namespace are taken to be in %s; change namespace if Argo CD runs elsewhere", argoNamespace)
	}
	if repo.kindOf(c.name) == config.TypeHelm {
		r.notef("the chart is rendered with its default values; set helm.valuesFiles and helm.values as its own release does")
	}
	configuration, err := r.load()
	if err == nil {
		r.nodes, err = options.Expand(ctx, configuration)
	}
	if err != nil {
		r.leaveOutf("%s", firstLine(err.Error()))
	}
	for _, node := range r.nodes {
		for _, file := range node.Files {
			r.reads[file] = true
		}
		if node.Name == c.name && node.Error != "" {
			r.leaveOutf("%s", firstLine(node.Error))
		}
	}
	return r
}

// reviewTree notes what the user has to do before the tree works.
func (d *Draft) reviewTree(repo *repository, r root, file string) {
	var failing []string
	for _, node := range r.nodes {
		d.Needs = append(d.Needs, node.Needs...)
		if node.Error != "" {
			failing = append(failing, node.Name)
			continue
		}
		for _, part := range cmp.Or(node.Recipe, &recipe.Recipe{}).Parts {
			folder := fromRoot(part.Folder)
			if r.tool == flux && part.Tool == recipe.Flux && part.Source.Kind == recipe.ThisRepository &&
				config.Contains(folder, file) && repo.kindOf(folder) != config.TypeKustomize {
				d.notef("Flux would take this file for a manifest; before you commit, add the line /%s to .sourceignore", file)
			}
		}
	}
	if r.Children = len(r.nodes) - 1; len(failing) > 0 {
		r.notef("these children fail, and `holdfast paths` says why: %s", firstFew(failing))
	}
	slices.Sort(d.Needs)
	d.Needs = slices.Compact(d.Needs)
}

// noteRest names the folders in scope that no tree reads. The other tool does not deploy them, so a comparison would find only drift.
func (d *Draft) noteRest(repo *repository, scope string, reads map[string]bool) {
	read := map[string]bool{}
	for file := range reads {
		read[path.Dir(file)] = true
	}
	var rest []string
	for _, f := range repo.folders {
		if config.Contains(scope, f.name) && !read[f.name] && !f.part && !repo.used[f.name] && f.kind != config.TypeTerraform &&
			!slices.ContainsFunc(rest, func(outer string) bool { return strings.HasPrefix(f.name, outer+"/") }) {
			rest = append(rest, f.name)
		}
	}
	if len(rest) > 0 {
		d.notef("no working path or child reads %s; add paths for those that Holdfast is to sync", firstFew(rest))
	}
}
