package scaffold

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// releasesFolder holds the paths of releases that have no folder of their own. It need not exist.
const releasesFolder = "releases"

// chart translates a source that is a Helm chart, in a chart repository or in the entry's folder.
func (t *translator) chart(e *Entry, o object, source *yaml.Node) {
	helm := yamldoc.Field(source, "helm")
	// Objects are named after the release, and Argo CD names that after the Application.
	e.Type, e.Helm.ReleaseName = config.TypeHelm, cmp.Or(yamldoc.Text(helm, "releaseName"), o.name())
	home := e.Path
	if name := yamldoc.Text(source, "chart"); name != "" {
		e.Path, e.Helm.Chart, e.Helm.Version = t.freePath(o), name, yamldoc.Text(source, "targetRevision")
		setChartRepo(e, yamldoc.Text(source, "repoURL"))
	} else if t.at(home) != nil && e.LeftOut == "" {
		e.Path = t.freePath(o)
		e.Helm.Chart = relative(e.Path, home)
	}
	for _, file := range texts(helm, "valueFiles") {
		name := t.valuesFile(o, home, file)
		if name == "" {
			e.notef("the values file %s is not in this repository; copy it here, and list it in helm.valuesFiles",
				path.Base(strings.Split(file, "?")[0]))
		} else if _, err := fs.Stat(t.repo.files, name); err == nil || !isTrue(helm, "ignoreMissingValueFiles") {
			e.Helm.ValuesFiles = append(e.Helm.ValuesFiles, relative(e.Path, name))
		}
	}
	setValues(e, o.file, helm)
	noteUnknownKeys(e, helm, "source.helm", map[string]string{"fileParameters": "put the files' content into a values file"},
		"releaseName", "valueFiles", "ignoreMissingValueFiles", "values", "valuesObject", "parameters", "version", "skipTests")
}

// freePath returns a path for a release that is neither a folder nor another entry's.
func (t *translator) freePath(o object) string {
	first := path.Join(releasesFolder, path.Base(fromRoot(o.name())))
	name := first
	for n := 2; t.repo.hasFolder(name) || slices.ContainsFunc(t.Entries, func(e *Entry) bool { return e.Path == name }); n++ {
		name = fmt.Sprintf("%s-%d", first, n)
	}
	return name
}

func setChartRepo(e *Entry, repo string) {
	scheme, rest, found := strings.Cut(repo, "://")
	if !found {
		scheme, rest = "oci", repo // Argo CD writes a registry without its scheme.
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		rest = rest[at+1:]
		e.notef("the credentials in repoURL are not carried over; give the daemon --registry-config")
	}
	rest, _, _ = strings.Cut(rest, "?")
	e.Helm.Repo = scheme + "://" + rest
	e.notef("the daemon and `holdfast validate` need %s", shell.Join("--allow-remote", e.Helm.Repo))
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(e.Helm.Version, "v")); err != nil {
		e.leaveOutf("the chart's version %q is not exact; write the one that is deployed", e.Helm.Version)
	}
}

// valuesFile returns a file's name from the repository's root, or "" if it is elsewhere. Home is the chart's folder, if it has one.
func (t *translator) valuesFile(o object, home, file string) (name string) {
	reference, rest, _ := strings.Cut(file, "/")
	switch {
	case strings.HasPrefix(reference, "$"):
		if slices.ContainsFunc(argoSources(o), func(source *yaml.Node) bool {
			return "$"+yamldoc.Text(source, "ref") == reference && !t.isForeign(yamldoc.Text(source, "repoURL"))
		}) {
			name = fromRoot(rest)
		}
	case home == "" || strings.Contains(file, "://"):
	case reference == "":
		name = fromRoot(file)
	default:
		name = path.Join(home, file)
	}
	if !fs.ValidPath(name) || !fs.ValidPath(cmp.Or(home, ".")) {
		return ""
	}
	return name
}

// setValues merges the inline values and the parameters, which win, as in Argo CD.
func setValues(e *Entry, file string, helm *yaml.Node) {
	values := map[string]any{}
	inline := yamldoc.Field(helm, "valuesObject")
	if yamldoc.IsNull(inline) {
		for doc := range yamldoc.Documents("values", []byte(yamldoc.Text(helm, "values"))) {
			if inline = doc.Root; len(doc.Problems) > 0 {
				e.leaveOutf("source.helm.values cannot be read: %v", doc.Problems[0])
			}
			break
		}
	}
	if !yamldoc.IsNull(inline) {
		value, err := yamldoc.Value(file, inline)
		if mapping, ok := value.(map[string]any); ok && err == nil {
			values = mapping
		} else {
			e.leaveOutf("its inline Helm values are not a mapping that can be read; copy them to helm.values")
		}
	}
	for _, parameter := range items(helm, "parameters") {
		name, value := yamldoc.Text(parameter, "name"), yamldoc.Text(parameter, "value")
		if strings.Contains(value, "$ARGOCD_") || strings.Contains(value, "${ARGOCD_") {
			e.notef("the parameter %s uses a variable of Argo CD, and is not carried over; set it in helm.values", name)
			continue
		}
		if isList := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}"); !isList {
			value = strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
		}
		parse := strvals.ParseInto
		if isTrue(parameter, "forceString") {
			parse = strvals.ParseIntoString
		}
		if parse(name+"="+value, values) != nil {
			e.notef("the parameter %s cannot be read, and is not carried over; set it in helm.values", name)
		} else if strings.Contains(name, "[") && len(e.Helm.ValuesFiles) > 0 {
			e.notef("the parameter %s changed one item, and helm.values replaces the whole list of a values file", name)
		}
	}
	if dropped := dropCredentials(values); len(dropped) > 0 {
		e.notef("these Helm values look like credentials, and are left out: %s; "+
			"put those that are into a values file encrypted with SOPS, and do not commit %s with them",
			strings.Join(dropped, ", "), file)
	}
	e.Helm.Values = values
}
