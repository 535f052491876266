package config

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// childItems is what the file says of children, which are not known when it is read.
type childItems struct {
	file string
	// overrides go from the least specific to the most.
	overrides []entry
	// awaited holds, by path, the names and patterns of children in its dependsOn.
	awaited map[string][]string
}

func (c *childItems) await(dependent, target string) {
	if c.awaited == nil {
		c.awaited = map[string][]string{}
	}
	c.awaited[dependent] = append(c.awaited[dependent], target)
}

var childReference = lazy.MustCompile(`^(ks|hr|app|appset|\*):`)

// namesChild is false in a file without expand, where a folder may have such a name.
func (p *parser) namesChild(name string) bool { return p.expands && childReference.MatchString(name) }

// Matches reports whether a name or pattern stands for a path. A pattern such as hr:* covers all namespaces.
func Matches(pattern, name string) bool {
	if strings.HasSuffix(pattern, ":*") {
		pattern += "/*"
	}
	matched, _ := path.Match(pattern, name) // It was checked when it was read.
	return matched
}

// setChildrenAside returns the file without the items that name children, and those items.
func (p *parser) setChildrenAside(file declaration) (_ declaration, children []entry) {
	p.expands = slices.ContainsFunc(append([]entry{file.defaults}, file.entries...), func(e entry) bool {
		return yamldoc.Field(e.node, "expand") != nil
	})
	file.entries = slices.DeleteFunc(file.entries, func(e entry) bool {
		if p.namesChild(e.name) {
			p.checkOverride(e)
			children = append(children, e)
		}
		return p.namesChild(e.name)
	})
	if len(children) > 0 && len(file.entries) == 0 {
		p.problemf(children[0].line, "only children are listed; add the folder that declares them, with expand: true")
	}
	slices.SortStableFunc(children, func(a, b entry) int { return cmp.Compare(a.specificity(), b.specificity()) })
	return file, children
}

// checkOverride refuses the keys that say what is rendered, and for which cluster.
func (p *parser) checkOverride(e entry) {
	if !strings.Contains(e.name, "/") && !strings.HasSuffix(e.name, ":*") {
		p.problemf(e.line, "path %q lacks a namespace; write it like hr:shop/web or hr:*/web", e.name)
	}
	refuse := func(node *yaml.Node, prefix, advice string, keys ...string) {
		for _, key := range keys {
			if value := yamldoc.Field(node, key); value != nil {
				p.problemf(value.Line, "%s%s cannot be set for a child; %s", prefix, key, advice)
			}
		}
	}
	const inObject = "change the object that declares it"
	refuse(e.node, "", "set it on the path with expand", "clusters", "plugins")
	refuse(e.node, "", inObject, "type", "terraform", "namespace")
	refuse(yamldoc.Field(e.node, "helm"), "helm.", inObject, "releaseName", "chart", "repo", "version", "valuesFiles", "values")
}

// Override gives settings what the items for the named child say, but for dependsOn.
func (c *Config) Override(name string, settings Path) Path {
	for _, e := range c.children.overrides {
		if Matches(e.name, name) {
			for _, set := range e.settings {
				set(&settings)
			}
		}
	}
	return settings
}

// Awaited returns the names and patterns in a path's dependsOn that only the expansion can resolve.
// For a child, replaces says that they take the place of those that its object names.
func (c *Config) Awaited(settings Path) (targets []string, replaces bool) {
	if !settings.IsChild() {
		return c.children.awaited[settings.Path], false
	}
	for _, e := range c.children.overrides {
		if e.dependsOn != nil && Matches(e.name, settings.Path) {
			targets, replaces = nil, true
			for _, target := range e.dependsOn {
				targets = append(targets, target.name)
			}
		}
	}
	return targets, replaces
}

// UnusedOverrides returns a note for each item that matches none of the children.
func (c *Config) UnusedOverrides(children []string) (notes []string) {
	for _, e := range c.children.overrides {
		if !slices.ContainsFunc(children, func(name string) bool { return Matches(e.name, name) }) {
			notes = append(notes, textfile.Messagef(c.children.file, e.line, "%q matches no child", e.name))
		}
	}
	return notes
}

// Expands reports whether the configuration is complete only once package expand has read it.
func (c *Config) Expands() bool {
	return slices.ContainsFunc(c.Paths, func(p Path) bool { return p.Expand })
}
