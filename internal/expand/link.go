package expand

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
)

// maxDependencies bounds those of one path, which are stored with its settings.
const maxDependencies = 1000

// linker turns what objects and items wait for into DependsOn.
type linker struct {
	configuration *config.Config
	nodes         []*node
	// named also has each root under the name of its own unit.
	named map[string]*node
	// unread says that some source was not fetched, and doubt that some path fails, so that a name may be missing for that reason.
	unread, doubt bool
}

// link returns the nodes with those of the ordinary paths, and with their dependencies. A path with one that cannot be met fails.
func link(configuration *config.Config, nodes []*node, ordinary []config.Path) []*node {
	for _, settings := range ordinary {
		nodes = append(nodes, &node{Unit: unit.Unit{Settings: settings}})
	}
	l := linker{configuration: configuration, nodes: nodes, named: map[string]*node{}}
	for _, n := range nodes {
		if l.named[n.Settings.Path] = n; n.own != "" {
			l.named[n.own] = n
		}
		l.unread = l.unread || len(n.Needs) > 0 || n.rendered != nil && len(n.rendered.needs) > 0
		l.doubt = l.doubt || n.fails() && n.transient
	}
	for _, n := range nodes {
		l.resolve(n)
	}
	l.breakCycles()
	return nodes
}

// resolve comes after that of the parent, whose dependencies hold for its children too, since it would not yet have declared them.
func (l linker) resolve(n *node) {
	wanted, replaces := l.configuration.Awaited(n.Settings)
	if !replaces {
		wanted = slices.Concat(wanted, n.DependsOn)
	}
	if len(wanted) == 0 && n.parent == nil {
		return
	}
	found := map[*node]bool{}
	for _, target := range wanted {
		if other := l.named[target]; other != nil {
			l.add(found, n, other)
		} else if strings.ContainsAny(target, "*?[") {
			for _, other := range l.nodes {
				if config.Matches(target, other.Settings.Path) && !other.isBelow(n) {
					l.add(found, n, other)
				}
			}
		} else {
			l.lack(n, target)
		}
	}
	names := slices.Clone(n.Settings.DependsOn)
	if n.parent != nil {
		names = append(names, n.parent.Settings.DependsOn...)
	}
	for other := range found {
		if other != n && !other.Elsewhere {
			names = append(names, other.Settings.Path)
		}
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > maxDependencies {
		n.fail(fmt.Errorf("it waits for more than %d paths; narrow dependsOn", maxDependencies))
		names = nil
	}
	n.Settings.DependsOn = names
}

// add notes a dependency, with all that it is not ready without. An ancestor would wait for the dependent itself, and so stands alone.
func (l linker) add(found map[*node]bool, dependent, dependency *node) {
	if found[dependency] {
		return
	} else if found[dependency] = true; dependent.isBelow(dependency) {
		return
	}
	for _, name := range dependency.WaitsFor {
		if other := l.named[name]; other != nil {
			l.add(found, dependent, other)
		}
	}
	if dependency.WaitsForChildren {
		for _, child := range dependency.children {
			l.add(found, dependent, child)
		}
	}
}

func (l linker) lack(n *node, target string) {
	if l.unread {
		n.Notes = append(n.Notes, fmt.Sprintf("%s depends on %s, which no fetched source declares", n.Settings.Path, target))
		return
	}
	if !n.fails() {
		n.transient = l.doubt
	}
	n.fail(fmt.Errorf("dependsOn names %s, which nothing declares; declare it, or remove it from dependsOn", target))
}

func (n *node) isBelow(other *node) bool {
	return slices.Contains(n.Settings.Ancestors, other.Settings.Path)
}

// breakCycles fails the paths of each one. A child also waits for its parent.
func (l linker) breakCycles() {
	for {
		paths := make([]config.Path, len(l.nodes))
		for i, n := range l.nodes {
			if paths[i] = n.Settings; n.parent != nil {
				paths[i].DependsOn = slices.Concat(n.Settings.DependsOn, []string{n.Settings.Parent})
			}
		}
		cycle := config.FindCycle(paths)
		if cycle == nil {
			return
		}
		for _, n := range l.nodes {
			if slices.Contains(cycle, n.Settings.Path) {
				n.Settings.DependsOn = nil
				n.fail(fmt.Errorf("dependsOn forms a cycle: %s; remove one of these dependencies", strings.Join(cycle, " -> ")))
			}
		}
	}
}
