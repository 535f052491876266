package config

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// resolve expands patterns, and gives each path the defaults and then every
// entry that matches it, from the least specific to the most.
func (p *parser) resolve(fsys fs.FS, file declaration) *Config {
	entries := slices.Clone(file.entries)
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.specificity(), b.specificity()) })

	config := &Config{}
	paths := map[string]*Path{}
	dependencies := map[string]entry{} // the entry whose dependsOn is in force
	layer := func(name string, e entry) {
		for _, set := range e.settings {
			set(paths[name])
		}
		if e.dependsOn != nil {
			dependencies[name] = e
		}
	}
	folders := folderMatcher{parser: p, fsys: fsys, listed: map[string][]string{}}
	for _, e := range entries {
		names := []string{e.name}
		if e.isPattern() {
			names = folders.match(e.reference)
		}
		if len(names) == 0 {
			config.Notes = append(config.Notes, textfile.Messagef(p.file, e.line, "%q matches no folder", e.name))
		}
		for _, name := range names {
			if paths[name] == nil {
				paths[name] = new(Defaults(name))
				layer(name, file.defaults)
			}
			layer(name, e)
		}
		if len(paths) > maxPaths {
			p.problemf(e.line, "more than %d folders match; narrow the patterns", maxPaths)
			return nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		config.Paths = append(config.Paths, *paths[name])
	}
	p.link(config.Paths, file, dependencies)
	for name, e := range dependencies {
		for _, target := range e.dependsOn {
			if p.namesChild(target.name) {
				config.children.await(name, target.name)
			}
		}
	}
	return config
}

// specificity ranks a literal path above all patterns, and patterns by their fixed characters.
func (r reference) specificity() int {
	if !r.isPattern() {
		return math.MaxInt
	}
	return len(r.name) - strings.Count(r.name, "*")
}

// countComparisons reports whether, with these, they are still within the limit.
func (p *parser) countComparisons(comparisons, line int) bool {
	before := p.comparisons
	p.comparisons += comparisons
	if before <= maxComparisons && p.comparisons > maxComparisons {
		p.problemf(line, "the patterns take too long to match; use fewer or narrower ones")
	}
	return p.comparisons <= maxComparisons
}

// folderMatcher expands patterns, listing each folder once. Unlike fs.Glob, it
// reports a folder that it cannot list, whose paths would otherwise seem deleted.
type folderMatcher struct {
	parser *parser
	fsys   fs.FS
	listed map[string][]string
}

func (m folderMatcher) match(pattern reference) []string {
	matches := []string{"."}
	for segment := range strings.SplitSeq(pattern.name, "/") {
		var next []string
		for _, parent := range matches {
			children := m.subfolders(parent, pattern.line)
			if !m.parser.countComparisons(len(children), pattern.line) {
				return nil
			}
			for _, child := range children {
				if ok, _ := path.Match(segment, child); ok && isHidden(child) == isHidden(segment) {
					next = append(next, path.Join(parent, child))
				}
			}
		}
		matches = next
	}
	return matches
}

func (m folderMatcher) subfolders(dir string, line int) []string {
	const listingCost = 20 // in comparisons; links can make the tree endless
	names, listed := m.listed[dir]
	if listed || !m.parser.countComparisons(listingCost, line) {
		return names
	}
	entries, err := fs.ReadDir(m.fsys, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.parser.problemf(line, "cannot look for folders: %v; narrow the pattern", err)
	}
	m.parser.countComparisons(len(entries), line)
	for _, entry := range entries {
		if m.mayBeFolder(path.Join(dir, entry.Name()), entry) {
			names = append(names, entry.Name())
		}
	}
	m.listed[dir] = names
	return names
}

// mayBeFolder counts submodules and broken links in, so that they fail as
// paths rather than vanish from the configuration.
func (m folderMatcher) mayBeFolder(name string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return !entry.Type().IsRegular()
	}
	target, err := fs.Stat(m.fsys, name)
	return err != nil || !target.Mode().IsRegular()
}
