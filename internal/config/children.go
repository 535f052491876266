package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// ChildPrefix begins the name of a child.
type ChildPrefix string

// The prefixes. An ApplicationSet is a path only while its Applications cannot be listed.
const (
	Kustomization  ChildPrefix = "ks:"
	HelmRelease    ChildPrefix = "hr:"
	Application    ChildPrefix = "app:"
	ApplicationSet ChildPrefix = "appset:"
)

// ExpandSettings are those of a path whose Flux and Argo CD objects are read, and of the children that they declare.
type ExpandSettings struct {
	Expand bool `json:"expand,omitzero"`
	// Plugins maps Argo CD's plugins to the types that stand in for them: kustomize, helm or plain.
	Plugins map[string]Type `json:"plugins,omitzero"`
	// Parent names the path that declares a child, and Origin the object there, such as "ApplicationSet argocd/apps".
	Parent string `json:"parent,omitzero"`
	Origin string `json:"origin,omitzero"`
	// Ancestors lead from the root to the parent. They are stored with each child, since a path without objects stores nothing.
	Ancestors []string `json:"ancestors,omitzero"`
	// CreateNamespace has the path's namespace created if it is missing. The path does not own it.
	CreateNamespace bool `json:"createNamespace,omitzero"`
	// ConfirmPrune has every deletion wait for an approval.
	ConfirmPrune bool `json:"confirmPrune,omitzero"`
	// Expansion is nil until package expand has read the path, and in stored settings.
	Expansion *Expansion `json:"-"`
}

// Expansion is what one reading of the tools' objects found for a path. It may be sensitive.
type Expansion struct {
	// Recipe is nil for a root that is rendered as any other path is.
	Recipe *recipe.Recipe
	// Check, unless nil, may refuse a render.
	Check func(objects []Object) error
	// Error, unless empty, fails the path. Transient says that its cause lies outside the repository.
	Error     string
	Transient bool
	Notes     []string
	// Needs lists the URLs that were not fetched. Unread says that there is nothing to render without them.
	Needs  []string
	Unread bool
	// StandIns says that the recipe lacks values which only a cluster or a key has.
	StandIns bool
	// Revisions are those of the other sources that it is rendered from.
	Revisions []recipe.Revision
	// Declares has a digest of each of the tools' objects in its render, by what a child's Origin would be. It is nil with a cluster.
	Declares map[string]string
}

// Object has the fields of render.Object.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	File                              string
	Line                              int
	JSON                              []byte
}

// RendersLike reports whether both give the same objects for the same files. Either may be nil.
func (e *Expansion) RendersLike(other *Expansion) bool {
	a, b := cmp.Or(e, &Expansion{}), cmp.Or(other, &Expansion{})
	return a.Error == b.Error && reflect.DeepEqual(a.Recipe, b.Recipe)
}

// Content returns all of the recipe that shapes the objects, for a digest, and nil without one. It may be sensitive.
func (e Expansion) Content() []byte {
	if e.Recipe == nil {
		return nil
	}
	content, _ := json.Marshal(e.Recipe) // It is plain data.
	for _, part := range e.Recipe.Parts {
		variables := cmp.Or(part.PostBuild, &recipe.PostBuild{}).Variables
		content = fmt.Appendf(content, "%q%q%q", variables, part.Chart.Values, part.Chart.Parameters)
	}
	return content
}

// Found returns the expansion, or the zero value for a path without one.
func (p Path) Found() Expansion { return *cmp.Or(p.Expansion, &Expansion{}) }

// IsChild reports whether another path declares this one, whose name is then no folder.
func (p Path) IsChild() bool { return p.Parent != "" }

// Root is the folder of the path that the configuration lists: for a child, that of its first ancestor.
func (p Path) Root() string {
	if len(p.Ancestors) > 0 {
		return p.Ancestors[0]
	}
	return p.Path
}

// Folders lists those of this repository that the path is rendered from, as far as its settings tell.
func (p Path) Folders() (folders []string) {
	if !p.IsChild() {
		return []string{p.Path}
	}
	for _, part := range cmp.Or(p.Found().Recipe, &recipe.Recipe{}).Parts {
		if part.Source.Kind == recipe.ThisRepository {
			folders = append(folders, path.Join(".", part.Folder))
		}
	}
	return folders
}

// IsIn reports whether a command that is given the folder or the child's name means this path too.
// A child counts where one of its ancestors or of its own folders does.
func (p Path) IsIn(name string) bool {
	return slices.ContainsFunc(slices.Concat([]string{p.Path}, p.Ancestors, p.Folders()), func(own string) bool {
		return Contains(name, own)
	})
}

// WithHealthRules returns the settings with rules that win over those that they have.
func (p Path) WithHealthRules(rules []HealthRule) Path {
	addHealthRules(&p, rules)
	return p
}

func (f field) plugins() map[string]Type {
	if !yamldoc.IsNull(f.node) && f.node.Kind != yaml.MappingNode {
		f.parser.problemf(f.node.Line, "plugins must be a mapping; write it like {NAME: kustomize}")
	}
	plugins := map[string]Type{}
	for key, value := range yamldoc.Pairs(f.node) {
		plugins[key.Value] = oneOf([]Type{TypeKustomize, TypeHelm, TypePlain})(field{f.parser, "plugins." + key.Value, value})
	}
	if len(plugins) == 0 {
		return nil
	}
	return plugins
}

// checkRoots refuses expand where there is no render to read.
func (p *parser) checkRoots(paths []Path) {
	for _, root := range paths {
		if root.Expand && (root.Type == TypeTerraform || root.Type == TypeHelmRelease) {
			p.problemf(0, "path %s has expand, but the type %s gives no objects to read; give it expand: false", root.Path, root.Type)
		}
	}
}
