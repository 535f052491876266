package argo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// pollInterval is Argo CD's default.
const pollInterval = 3 * time.Minute

var refName = lazy.MustCompile(`^[a-zA-Z0-9_-]+$`)

// sources returns the list, if there is one, since that wins over the single source.
func (s applicationSpec) sources() []source {
	if len(s.Sources) == 0 && s.Source != nil {
		return []source{*s.Source}
	}
	return s.Sources
}

func (s source) isOCI() bool { return strings.HasPrefix(s.RepoURL, "oci://") }

func (a *application) readSources() error {
	for i, s := range a.spec.sources() {
		field := "spec.source"
		if len(a.spec.Sources) > 0 {
			field = fmt.Sprintf("spec.sources[%d]", i)
		}
		if err := a.readSource(s); err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	if len(a.unit.Recipe.Parts) == 0 {
		return errors.New("it has no source with a path or a chart; add one")
	}
	return nil
}

func (a *application) readSource(s source) error {
	part, err := a.locate(s)
	if err != nil {
		return err
	}
	if s.Ref != "" {
		switch _, taken := a.unit.Recipe.Refs[s.Ref]; {
		case taken || !refName.MatchString(s.Ref):
			return fmt.Errorf("ref cannot be %.64q; give it a name of its own, of letters, digits, _ and -", s.Ref)
		case a.unit.Recipe.Refs == nil:
			a.unit.Recipe.Refs = map[string]recipe.Source{}
		}
		a.unit.Recipe.Refs[s.Ref] = part.Source
	}
	if s.Path == "" && s.Chart == "" && !s.isOCI() {
		return nil // It only lends its files to the others.
	}
	isChart := s.Chart != ""
	if kind := part.Source.Kind; kind == recipe.ThisRepository || kind == recipe.Git {
		if s, isChart, err = a.lookInto(s, part); err != nil {
			return err
		}
	}
	if part.Tool, err = a.toolOf(s); err != nil {
		return err
	}
	if err := a.readOptions(s, &part); err != nil {
		return err
	}
	if helm := &a.unit.Settings.Helm; part.Tool == recipe.Helm || part.Tool == recipe.Detect && isChart {
		// Argo CD runs a chart's last hooks as its own PostSync hooks, which wait for health.
		if helm.Wait = true; helm.Repo == "" {
			helm.ReleaseName = part.Chart.ReleaseName
		}
		if helm.Repo == "" && s.Chart != "" {
			helm.Repo, helm.Chart, helm.Version = withoutLogin(part.Source.URL), part.Chart.Name, part.Chart.Version
		}
	}
	a.unit.Recipe.Parts = append(a.unit.Recipe.Parts, part)
	return nil
}

// locate says where a source's files are.
func (a *application) locate(s source) (part recipe.Part, err error) {
	switch {
	case s.RepoURL == "":
		return part, errors.New("repoURL is missing; add it")
	case s.Chart != "":
		url := strings.TrimRight(s.RepoURL, "/")
		if s.isOCI() {
			url = strings.TrimSuffix(url, "/"+s.Chart) // With its scheme, the URL is that of the chart itself.
		} else if !strings.Contains(url, "://") {
			url = "oci://" + url
		}
		part.Source = recipe.Source{Kind: recipe.ChartRepository, URL: url}
		part.Chart = recipe.Chart{Name: s.Chart, Version: s.TargetRevision}
	case path.IsAbs(s.Path) || !fs.ValidPath(path.Clean(s.Path)):
		return part, fmt.Errorf("path cannot be %.100q; name a folder from the repository's root, without a slash in front", s.Path)
	case s.isOCI():
		part.Source, part.Folder = recipe.Source{Kind: recipe.OCI, URL: s.RepoURL, Ref: ociRef(s.TargetRevision)}, path.Clean(s.Path)
	default:
		part.Folder = path.Clean(s.Path)
		part.Source, err = a.gitSource(s.RepoURL, s.TargetRevision, a.spec.Project)
		return part, err
	}
	part.Source.Interval = pollInterval
	part.Source.Login, err = a.login(s.RepoURL, a.spec.Project)
	return part, err
}

func ociRef(revision string) recipe.Ref {
	if strings.HasPrefix(revision, "sha256:") {
		return recipe.Ref{Digest: revision}
	}
	_, notVersion := semver.NewVersion(revision)
	if _, notRange := semver.NewConstraint(revision); notVersion != nil && notRange == nil {
		return recipe.Ref{SemVer: revision}
	}
	return recipe.Ref{Tag: revision}
}

// lookInto applies the folder's .argocd-source files to the source's options, and tells whether the folder is a chart.
func (a *application) lookInto(s source, part recipe.Part) (_ source, isChart bool, _ error) {
	files, err := a.world.Files(part.Source)
	if errors.Is(err, unit.ErrNotFetched) {
		return s, false, nil // The render names it among its needs.
	} else if err != nil {
		return s, false, err
	}
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + a.instanceName() + ".yaml"} {
		name = path.Join(part.Folder, name)
		if info, err := fs.Stat(files, name); err != nil || info.IsDir() {
			continue
		}
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return s, false, err
		}
		if s, err = s.overridden(name, text); err != nil {
			return s, false, err
		}
	}
	_, err = fs.Stat(files, path.Join(part.Folder, "Chart.yaml"))
	return s, err == nil, nil
}

// instanceName is the Application's name, after its namespace where that is not Argo CD's own.
func (a *application) instanceName() string {
	if a.metadata.Namespace != a.namespace {
		return a.metadata.Namespace + "_" + a.metadata.Name
	}
	return a.metadata.Name
}

// overridden applies a merge patch, which cannot move the source.
func (s source) overridden(file string, text []byte) (source, error) {
	patch, err := toJSON(file, text)
	if err != nil || string(patch) == "null" {
		return s, err
	}
	data, _ := json.Marshal(s) // It was decoded from JSON.
	var result source
	if data, err = jsonpatch.MergePatch(data, patch); err == nil {
		err = decode("", data, &result)
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w", file, err)
	}
	s.Helm, s.Kustomize, s.Directory, s.Plugin = result.Helm, result.Kustomize, result.Directory, result.Plugin
	return s, nil
}

var pluginTools = map[config.Type]recipe.Tool{
	config.TypeKustomize: recipe.Kustomize, config.TypeHelm: recipe.Helm, config.TypePlain: recipe.Directory,
}

// toolOf returns the one tool that the source has options for, or else recipe.Detect.
func (a *application) toolOf(s source) (tool recipe.Tool, err error) {
	var named []string
	options := map[recipe.Tool]bool{
		recipe.Helm: isSet(s.Helm), recipe.Kustomize: isSet(s.Kustomize), recipe.Directory: isSet(s.Directory), "plugin": s.Plugin != nil,
	}
	for _, candidate := range slices.Sorted(maps.Keys(options)) {
		if options[candidate] {
			tool, named = candidate, append(named, string(candidate))
		}
	}
	if len(named) > 1 {
		return "", fmt.Errorf("it has options for %s, and Argo CD takes only one; remove the others", strings.Join(named, " and "))
	}
	if s.Plugin != nil {
		if tool, err = a.standInFor(*s.Plugin); err != nil {
			return "", err
		}
	}
	if s.Chart == "" {
		return tool, nil
	} else if cmp.Or(tool, recipe.Helm) != recipe.Helm {
		return "", fmt.Errorf("%s is not supported for a chart from a repository; remove it", named[0])
	}
	return recipe.Helm, nil
}

func (a *application) standInFor(p plugin) (recipe.Tool, error) {
	tool, mapped := pluginTools[a.unit.Settings.Plugins[p.Name]]
	switch {
	case p.Name == "":
		return "", errors.New("plugin has no name, and Holdfast runs no plugin; name it, and map that name under the root's plugins")
	case !mapped:
		return "", fmt.Errorf("it needs the plugin %.64q, and Holdfast runs none; commit its output or, "+
			"if a built-in type gives the same, write plugins: {%.64s: kustomize} on the root, or helm or plain", p.Name, p.Name)
	case len(p.Env) > 0:
		return "", fmt.Errorf("plugin.env is not supported, since only the plugin %.64q knows what it means; remove it", p.Name)
	case len(p.Parameters) > 0:
		return "", fmt.Errorf("plugin.parameters is not supported, since only the plugin %.64q knows what they mean; remove them", p.Name)
	}
	return tool, nil
}
