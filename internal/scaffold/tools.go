package scaffold

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/render"
)

const (
	fluxDomain         = ".toolkit.fluxcd.io"
	fluxKustomizeGroup = "kustomize" + fluxDomain
	argoGroup          = "argoproj.io"
	flux, argo         = "Flux", "Argo CD"
	// argoNamespace is where Argo CD is usually installed.
	argoNamespace = "argocd"
)

// toolOf names the tool whose configuration a kind is, or returns "".
func toolOf(group, kind string) string {
	switch {
	case strings.HasSuffix(group, fluxDomain), group == "fluxcd.controlplane.io":
		return flux
	case group == argoGroup && slices.Contains([]string{"Application", "ApplicationSet", "AppProject"}, kind):
		return argo
	}
	return ""
}

func isToolObject(o render.Object) bool { return toolOf(resource.GroupOf(o.APIVersion), o.Kind) != "" }

// deploys reports whether objects of a kind give children.
func deploys(group, kind string) bool {
	return toolOf(group, kind) != "" && slices.Contains([]string{"Kustomization", "HelmRelease", "Application", "ApplicationSet"}, kind)
}

// targets returns the folders that the object names, of whichever repository.
func (o object) targets() (folders []string) {
	spec := yamldoc.Field(o.root, "spec")
	if o.is(fluxKustomizeGroup, "Kustomization") {
		return []string{fromRoot(yamldoc.Text(spec, "path"))}
	}
	for _, source := range append(items(spec, "sources"), yamldoc.Field(spec, "source")) {
		if folder := yamldoc.Text(source, "path"); folder != "" {
			folders = append(folders, fromRoot(folder))
		}
	}
	return folders
}

// toolCharts install one of the tools, or make its objects from values.
var toolCharts = []string{"argo-cd", "argocd-apps", "flux2", "flux2-sync", "flux-instance", "flux-operator"}

var (
	templateGroup = lazy.MustCompile(`(?m)^\s*apiVersion: *["']?([\w.]+)/`)
	templateKind  = lazy.MustCompile(`(?m)^\s*kind: *["']?(\w+)`)
)

// readTemplates finds an app of apps that is written as a chart, even if its default values give no Application.
func (r *repository) readTemplates(f *folder) {
	_ = fs.WalkDir(r.files, path.Join(f.name, "templates"), func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil // The check of the path reports it.
		}
		text := string(r.read(file))
		kinds := templateKind.FindAllStringSubmatch(text, -1)
		for _, group := range templateGroup.FindAllStringSubmatch(text, -1) {
			if slices.ContainsFunc(kinds, func(kind []string) bool { return deploys(group[1], kind[1]) }) {
				f.tool, r.toolFolders[f.name] = toolOf(group[1], "Application"), true
			}
		}
		return nil
	})
}
