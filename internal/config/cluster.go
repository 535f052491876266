package config

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// NameLabel names a cluster on its Secret, and in selectors.
const NameLabel = "holdfast.dev/cluster"

// allClusters is the selector of every cluster, since an empty text is too easily a mistake.
const allClusters = "*"

// Cluster is who a configuration is read for. The zero value stands for any
// cluster: it has every path, with * for a variable in a folder's name.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Member says that a hub serves it, so that it has only the paths that select it.
	Member bool
	// Idle says that it has no path at all.
	Idle bool
}

// Matches reports whether the selector, as a path writes it, selects the cluster. An empty one selects all.
func (c Cluster) Matches(selector string) bool {
	parsed, err := labels.Parse(selector)
	return selector == allClusters || err == nil && parsed.Matches(labels.Merge(c.Labels, labels.Set{NameLabel: c.Name}))
}

// Has reports whether the path is deployed to the cluster.
func (c Cluster) Has(p Path) bool {
	return c.Name == "" || !c.Idle && c.Matches(p.Clusters) && (p.Clusters != "" || !c.Member)
}

// Wave is the position of the cluster in the path's rollout.
func (c Cluster) Wave(p Path) int {
	if i := slices.IndexFunc(p.Waves, c.Matches); i >= 0 {
		return i
	}
	return len(p.Waves)
}

// IsShared reports whether other clusters may have the path's folder too, as far as the configuration tells.
func (p Path) IsShared() bool {
	name, byName := strings.CutPrefix(p.Clusters, NameLabel+"=")
	return (p.Clusters != "" || p.Template != "") &&
		!strings.Contains(p.Template, "${cluster.name}") && (!byName || strings.Contains(name, ","))
}

// Corresponds reports whether another cluster's path, given its name and template, stands there for this one.
func (p Path) Corresponds(name, template string) bool {
	if template == "" || template != p.Template || p.IsChild() {
		return name == p.Path
	}
	// A pattern gives one template to several folders.
	ours, theirs := strings.Split(p.Path, "/"), strings.Split(name, "/")
	for i, part := range strings.Split(template, "/") {
		if !strings.Contains(part, VariableMark) && (i >= min(len(ours), len(theirs)) || ours[i] != theirs[i]) {
			return false
		}
	}
	return true
}

// VariableMark starts every variable.
const VariableMark = "${cluster."

var variable = lazy.MustCompile(`\$?\$\{cluster\.([^}"\n]{0,400})\}`)

// Substitute replaces the variables, and $${cluster.…} by itself without the first $.
// No label's value needs an escape in JSON. For any cluster, it changes nothing.
func (c Cluster) Substitute(text string) (substituted string, err error) {
	if c.Name == "" || !strings.Contains(text, VariableMark) {
		return text, nil
	}
	return variable.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name := match[len(VariableMark) : len(match)-1]
		key, isLabel := strings.CutPrefix(name, "labels.")
		switch {
		case name == "name", isLabel && key == NameLabel:
			return c.Name
		case isLabel && c.Labels[key] == "":
			err = fmt.Errorf("%s is undefined, since cluster %s has no such label; label the cluster, or narrow the path's clusters",
				match, c.Name)
		case !isLabel:
			err = fmt.Errorf("%s is no variable; write ${cluster.name} or ${cluster.labels.KEY}", match)
		}
		return c.Labels[key]
	}), err
}

// substituteNames does so in the folders that the file names. It drops what has an undefined variable, which is
// a problem only in an item that is for this cluster.
func (p *parser) substituteNames(file declaration) declaration {
	name := func(e entry, r reference) (reference, bool) {
		if p.cluster.Name == "" {
			r.name = variable.ReplaceAllString(r.name, "*")
		}
		var settings Path
		for _, set := range slices.Concat(file.defaults.settings, e.settings) {
			set(&settings)
		}
		var err error
		if r.name, err = p.cluster.Substitute(r.name); err != nil && p.cluster.Has(settings) {
			p.problemf(r.line, "%v", err)
		}
		return r, err == nil
	}
	dependencies := func(e entry) entry {
		written := e.dependsOn
		e.dependsOn = slices.Clone(written)[:0]
		for _, target := range written {
			// For any cluster, it is not known which folder is meant.
			if substituted, ok := name(e, target); ok && (p.cluster.Name != "" || substituted == target) {
				e.dependsOn = append(e.dependsOn, substituted)
			}
		}
		return e
	}
	substituted := declaration{defaults: dependencies(file.defaults)}
	for _, e := range file.entries {
		folder, ok := name(e, e.reference)
		if template := e.name; template != folder.name {
			e.settings = append(slices.Clone(e.settings), func(path *Path) { path.Template = template })
		}
		if e.reference = folder; ok {
			substituted.entries = append(substituted.entries, dependencies(e))
		}
	}
	return substituted
}

// foldersOfOthers lists what a folder with a variable may be on other clusters, which a plain folder around it must leave out.
func (p *parser) foldersOfOthers(fsys fs.FS, file declaration) (names []string) {
	folders := folderMatcher{parser: p, fsys: fsys, listed: map[string][]string{}}
	for _, e := range file.entries {
		if pattern := variable.ReplaceAllString(e.name, "*"); pattern != e.name {
			names = append(names, folders.match(reference{pattern, e.line})...)
		}
	}
	return names
}

// selectForCluster leaves the paths that the cluster has, with their variables replaced, and sets the others aside.
func (p *parser) selectForCluster(config *Config) {
	for _, path := range config.Paths {
		if config.Folders = append(config.Folders, path.Path); p.cluster.Has(path) {
			continue
		}
		if config.Elsewhere == nil {
			config.Elsewhere = map[string]Path{}
		}
		config.Elsewhere[path.Path] = path
	}
	isElsewhere := func(name string) bool { _, found := config.Elsewhere[name]; return found }
	config.Paths = slices.DeleteFunc(config.Paths, func(path Path) bool { return isElsewhere(path.Path) })
	for i := range config.Paths {
		path := &config.Paths[i]
		if path.DependsOn = slices.DeleteFunc(path.DependsOn, isElsewhere); len(path.DependsOn) == 0 {
			path.DependsOn = nil
		}
		substitute := func(text string) string {
			text, err := p.cluster.Substitute(text)
			if err != nil {
				p.problemf(0, "path %s: %v", path.Path, err)
			}
			return text
		}
		path.Terraform.Workspace = substitute(path.Terraform.Workspace)
		for _, files := range []*[]string{&path.Helm.ValuesFiles, &path.Terraform.VarFiles, &path.Terraform.BackendConfig} {
			*files = slices.Clone(*files) // Paths share them.
			for j, file := range *files {
				(*files)[j] = substitute(file)
			}
			if p.cluster.Name == "" {
				*files = slices.DeleteFunc(*files, variable.MatchString)
			}
		}
	}
}
