package config

import (
	"path"
	"slices"
	"strings"
)

// link fills in DependsOn from the entry in force for each path, and refuses cycles.
func (p *parser) link(paths []Path, file declaration, effective map[string]entry) {
	targets := p.targets(paths, file)
	total := 0
	for i := range paths {
		dependent := &paths[i]
		from := effective[dependent.Path]
		for _, target := range from.dependsOn {
			if total += 1 + len(targets[target.name]); total > maxDependencies {
				p.problemf(target.line, "the paths have more than %d dependencies in all; narrow dependsOn", maxDependencies)
				return
			}
			for _, name := range targets[target.name] {
				// Only a path's own entry, naming the path outright, can mean itself.
				if name != dependent.Path || from.name == name && target.name == name {
					dependent.DependsOn = append(dependent.DependsOn, name)
				}
			}
		}
		slices.Sort(dependent.DependsOn)
		dependent.DependsOn = slices.Compact(dependent.DependsOn)
	}
	if cycle := FindCycle(paths); cycle != nil {
		p.problemf(effective[cycle[0]].dependsOn[0].line, "dependsOn forms a cycle: %s; remove one of these dependencies",
			strings.Join(cycle, " -> "))
	}
}

// targets maps everything that a dependsOn names to the paths it stands for.
func (p *parser) targets(paths []Path, file declaration) map[string][]string {
	names := make([]string, len(paths))
	targets := map[string][]string{}
	for i, configured := range paths {
		names[i] = configured.Path
		targets[configured.Path] = names[i : i+1]
	}
	listed := map[string]bool{}
	for _, e := range file.entries {
		listed[e.name] = true
	}
	for _, e := range append([]entry{file.defaults}, file.entries...) {
		for _, target := range e.dependsOn {
			if _, done := targets[target.name]; done || p.namesChild(target.name) || !p.countComparisons(len(names), target.line) {
				continue
			}
			var matches []string
			for _, name := range names {
				if ok, _ := path.Match(target.name, name); ok {
					matches = append(matches, name)
				}
			}
			targets[target.name] = matches
			// A listed pattern may match no folder yet.
			if len(matches) == 0 && !listed[target.name] {
				p.unknownTarget(target, names)
			}
		}
	}
	return targets
}

func (p *parser) unknownTarget(target reference, names []string) {
	const distanceCost = 20 // in comparisons
	if len(names) == 0 || !p.countComparisons(distanceCost*len(names), target.line) {
		p.problemf(target.line, "dependsOn names %q, which is not a configured path; list it under paths", target.name)
		return
	}
	p.problemf(target.line, "dependsOn names %q, which is not a configured path; list it under paths, or name another, such as %q",
		target.name, Nearest(target.name, names))
}

// FindCycle returns one cycle, with its first path repeated at the end, or nil.
func FindCycle(paths []Path) []string {
	unvisited := make(map[string][]string, len(paths))
	for _, p := range paths {
		unvisited[p.Path] = p.DependsOn
	}
	var trail []string
	onTrail := map[string]bool{}
	var visit func(name string) []string
	visit = func(name string) []string {
		if onTrail[name] {
			return append(trail[slices.Index(trail, name):], name)
		}
		dependencies := unvisited[name]
		delete(unvisited, name)
		trail, onTrail[name] = append(trail, name), true
		for _, next := range dependencies {
			if cycle := visit(next); cycle != nil {
				return cycle
			}
		}
		trail, onTrail[name] = trail[:len(trail)-1], false
		return nil
	}
	for _, p := range paths {
		if cycle := visit(p.Path); cycle != nil {
			return cycle
		}
	}
	return nil
}
