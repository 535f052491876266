package config

import (
	"github.com/holdfast-gitops/holdfast/internal/recipe"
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
	// CreateNamespace has the path's namespace created if it is missing. The path does not own it.
	CreateNamespace bool `json:"createNamespace,omitzero"`
	// Expansion is nil until package expand has read the path, and in stored settings.
	Expansion *Expansion `json:"-"`
}

// Expansion is what one reading of the tools' objects found for a path. It may be sensitive.
type Expansion struct {
	// Recipe is nil for a root that is rendered as any other path is.
	Recipe *recipe.Recipe
	// Error, unless empty, fails the path. Transient says that its cause lies outside the repository.
	Error     string
	Transient bool
	Notes     []string
	// Revisions are those of the other sources that it is rendered from.
	Revisions []recipe.Revision
}

// IsChild reports whether another path declares this one, whose name is then no folder.
func (p Path) IsChild() bool { return p.Parent != "" }

// WithHealthRules returns the settings with rules that win over those that they have.
func (p Path) WithHealthRules(rules []HealthRule) Path {
	addHealthRules(&p, rules)
	return p
}
