package scaffold

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

var origins = map[config.Type]string{
	config.TypeKustomize: "a kustomization",
	config.TypeHelm:      "a Helm chart",
	config.TypePlain:     "plain manifests",
	config.TypeTerraform: "a Terraform root module",
}

// discover adds the folders in scope that nothing else deploys. Beside paths with expand, those are only Terraform's.
func (d *Draft) discover(repo *repository, scope string, expands bool) {
	var plain []string
	for _, f := range repo.folders {
		taken := expands && f.kind != config.TypeTerraform
		if f.kind == config.TypePlain {
			taken = taken || slices.ContainsFunc(f.manifests, func(file string) bool { return repo.used[file] }) ||
				slices.ContainsFunc(plain, func(parent string) bool { return config.Contains(parent, f.name) })
		}
		if taken || f.part || repo.used[f.name] && f.name != scope || !config.Contains(scope, f.name) {
			continue
		}
		e := &Entry{Origin: origins[f.kind], Settings: Settings{
			Path: f.name, Type: f.kind, Apply: config.ApplyAlways, Drift: config.DriftNotify, Prune: config.PruneGuarded,
		}}
		if f.kind == config.TypeTerraform {
			e.Apply, e.Prune = config.ApplyNever, ""
			e.notef("it is planned once the daemon has a runner (the component terraform); add a schedule to find drift between commits")
		}
		if f.kind == config.TypeHelm {
			e.Namespace = "default"
			e.notef("it is rendered with its default values; set namespace, and helm.valuesFiles for others")
		}
		if f.kind == config.TypePlain {
			if outer := repo.enclosing(f.name, scope); outer != nil {
				e.leaveOutf("it lies in %s, which is %s and may leave it out on purpose", outer.name, origins[outer.kind])
			} else if f.name != "." && len(repo.buildsBelow(f.name)) == 0 {
				plain = append(plain, f.name)
			}
		}
		d.Entries = append(d.Entries, e)
	}
}

// enclosing returns a kustomization or module, below the scope, that has the folder in it, or nil.
func (r *repository) enclosing(name, scope string) *folder {
	for _, f := range r.folders {
		if f.kind != config.TypePlain && below(scope, f.name) && below(f.name, name) {
			return f
		}
	}
	return nil
}

// buildsBelow returns the outermost kustomizations and charts in a folder. A plain path cannot hold them.
func (r *repository) buildsBelow(name string) (builds []*folder) {
	for _, f := range r.folders {
		if (f.kind == config.TypeKustomize || f.kind == config.TypeHelm) && below(name, f.name) &&
			!slices.ContainsFunc(builds, func(outer *folder) bool { return config.Contains(outer.name, f.name) }) {
			builds = append(builds, f)
		}
	}
	return builds
}
