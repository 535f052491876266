package scaffold

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

func items(node *yaml.Node, keys ...string) []*yaml.Node {
	return yamldoc.Items(yamldoc.Field(node, keys...))
}

// texts returns the scalars of a list.
func texts(node *yaml.Node, keys ...string) (found []string) {
	for _, item := range items(node, keys...) {
		if text := yamldoc.Text(item); text != "" {
			found = append(found, text)
		}
	}
	return found
}

// use records that a folder takes in a file or folder, and returns that one's name from the root.
func (r *repository) use(f *folder, reference string) string {
	name := path.Join(f.name, reference)
	if name != f.name {
		r.uses[f.name], r.used[name] = append(r.uses[f.name], name), true
	}
	return name
}

func (r *repository) readKustomization(f *folder, file string) {
	root := firstDocument(file, r.read(file))
	// Flux's own kind often has this file name too.
	if o := (object{file, root}); o.group() == fluxKustomizeGroup {
		r.readManifest(f, file)
		return
	}
	f.kustomization = file
	f.kind, f.part = config.TypeKustomize, yamldoc.Text(root, "kind") == "Component"
	for _, key := range []string{"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators"} {
		for _, reference := range texts(root, key) {
			r.use(f, reference)
		}
	}
	for _, key := range []string{"patches", "patchesStrategicMerge", "patchesJson6902", "replacements"} {
		for _, item := range items(root, key) {
			r.patches[r.use(f, cmp.Or(yamldoc.Text(item, "path"), yamldoc.Text(item)))] = true
		}
	}
	for _, generator := range slices.Concat(items(root, "configMapGenerator"), items(root, "secretGenerator")) {
		for _, source := range texts(generator, "files") {
			r.use(f, source[strings.Index(source, "=")+1:])
		}
	}
	for _, chart := range items(root, "helmCharts") {
		r.use(f, path.Join(cmp.Or(yamldoc.Text(root, "helmGlobals", "chartHome"), "charts"), yamldoc.Text(chart, "name")))
	}
}

func (r *repository) readChart(f *folder, file string) {
	root := firstDocument(file, r.read(file))
	if f.kind != config.TypeKustomize {
		f.kind, f.part = config.TypeHelm, yamldoc.Text(root, "type") == "library"
	}
	r.readTemplates(f)
	for _, dependency := range items(root, "dependencies") {
		if slices.Contains(toolCharts, yamldoc.Text(dependency, "name")) {
			r.toolFolders[f.name] = true
		}
		if local, found := strings.CutPrefix(yamldoc.Text(dependency, "repository"), "file://"); found {
			r.use(f, local)
		}
	}
}

// rootBlock is what only a root module should have.
var rootBlock = lazy.MustCompile(`(?m)^\s*(backend\s+"|provider\s+"|cloud\s*\{)`)

func (r *repository) readTerraform(f *folder, file string) {
	text := r.read(file)
	if f.kind == "" {
		f.kind, f.part = config.TypeTerraform, slices.Contains(strings.Split(f.name, "/"), "modules")
	}
	if f.kind == config.TypeTerraform && rootBlock.Match(text) {
		f.part = false
	}
	for _, match := range terraform.LocalModule.FindAllSubmatch(text, -1) {
		r.use(f, string(match[1]))
	}
}
