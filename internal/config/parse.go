package config

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// declaration is the file as it was written.
type declaration struct {
	defaults entry
	entries  []entry
}

// entry is one item of paths, or the defaults.
type entry struct {
	reference
	settings []setting
	// dependsOn is nil where the key is absent, and empty where it clears an inherited list.
	dependsOn []reference
	// node is the item as it was written.
	node *yaml.Node
}

// reference is a clean path or pattern, with the line it stands on.
type reference struct {
	name string
	line int
}

func (r reference) isPattern() bool { return isPattern(r.name) }

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// parser reads one file. It goes on after a problem, so that all are reported.
type parser struct {
	file        string
	cluster     Cluster
	problems    textfile.Problems
	comparisons int
	// expressions holds those of the health rules, to count them.
	expressions   map[string]bool
	pathsOptional bool
	// expands says that some item has expand, without which no name is a child's.
	expands bool
}

func (p *parser) problemf(line int, format string, args ...any) {
	p.problems.Addf(p.file, line, format, args...)
}

func (p *parser) parse(text []byte) declaration {
	var root *yaml.Node
	for doc := range yamldoc.Documents(p.file, text) {
		p.problems.Add(doc.Problems...)
		switch {
		case doc.Root == nil:
			return declaration{}
		case root != nil:
			p.problemf(doc.Root.Line, "a second YAML document starts here; keep the configuration in one")
		default:
			root = doc.Root
		}
	}
	if root != nil && root.Kind != yaml.MappingNode {
		p.problemf(root.Line, "the file must be a mapping; start it with version: 1 and list folders under paths")
		return declaration{}
	}

	var file declaration
	var items []*yaml.Node
	var common []setting
	pathsLine := 1
	for key, value := range yamldoc.Pairs(root) {
		switch key.Value {
		case "version":
			if version := yamldoc.Text(value); version != "1" && version != "1.0" {
				p.problemf(key.Line, "version %q is not supported by this release; write version: 1", version)
			}
		case "defaults":
			file.defaults = p.defaults(value)
		case "health":
			common = append(common, settingReaders[key.Value](field{p, key.Value, value}))
		case "paths":
			items, pathsLine = oneOrMany(value), key.Line
			file.entries = p.entries(items)
		default:
			p.unknownTopKey(key, value)
		}
	}
	file.defaults.settings = append(common, file.defaults.settings...)
	if len(items) == 0 && !p.pathsOptional {
		p.problemf(pathsLine, `no paths are listed; add one under paths, such as "- path: ." for the whole repository`)
	}
	return file
}

func (p *parser) unknownTopKey(key, value *yaml.Node) {
	switch _, isSetting := settingReaders[key.Value]; {
	case strings.HasPrefix(key.Value, "x-") && value.Anchor != "":
		// A place to define an anchor.
	case isSetting || key.Value == "dependsOn":
		p.problemf(key.Line, "%s is a key of a path; move it under defaults or an item of paths", key.Value)
	default:
		p.unknownKey(key, []string{"version", "defaults", "health", "paths"})
	}
}

func (p *parser) defaults(node *yaml.Node) entry {
	if !yamldoc.IsNull(node) && node.Kind != yaml.MappingNode {
		p.problemf(node.Line, "defaults must be a mapping; write keys such as drift: revert under it")
	}
	if name := yamldoc.Field(node, "path"); name != nil {
		p.problemf(name.Line, "defaults cannot have a path; move it under paths")
	}
	return p.entry(node)
}

func (p *parser) entries(items []*yaml.Node) []entry {
	if len(items) > maxPaths {
		p.problemf(items[0].Line, "more than %d paths are listed; split the repository", maxPaths)
		return nil
	}
	var entries []entry
	lines := map[string]int{}
	for _, item := range items {
		parsed := p.entry(item)
		name := item
		if item.Kind != yaml.ScalarNode {
			name = yamldoc.Field(item, "path")
		}
		if name == nil {
			p.problemf(item.Line, "this item names no folder; add a key like path: apps/web")
			continue
		}
		var ok bool
		if parsed.reference, ok = p.reference("path", name); !ok {
			continue
		}
		if first, repeated := lines[parsed.name]; repeated {
			p.problemf(item.Line, "path %q is already listed at line %d; join the two items", parsed.name, first)
			continue
		}
		lines[parsed.name] = item.Line
		entries = append(entries, parsed)
	}
	return entries
}

// entry reads every key of a mapping but its path.
func (p *parser) entry(node *yaml.Node) entry {
	parsed := entry{node: node}
	for key, value := range yamldoc.Pairs(node) {
		switch key.Value {
		case "path":
		case "dependsOn":
			parsed.dependsOn = []reference{}
			for _, item := range oneOrMany(value) {
				if target, ok := p.reference(key.Value, item); ok {
					parsed.dependsOn = append(parsed.dependsOn, target)
				}
			}
		default:
			if read, known := settingReaders[key.Value]; known {
				parsed.settings = append(parsed.settings, read(field{p, key.Value, value}))
			} else {
				p.unknownKey(key, pathKeys)
			}
		}
	}
	return parsed
}

var pathKeys = append(slices.Sorted(maps.Keys(settingReaders)), "path", "dependsOn")

func (p *parser) reference(key string, node *yaml.Node) (reference, bool) {
	text, ok := field{p, key, node}.text("a folder, like apps/web")
	if !ok {
		return reference{}, false
	}
	name, err := cleanPath(text)
	if err != nil {
		p.problemf(node.Line, "%s %v", key, err)
		return reference{}, false
	}
	if strings.Contains(name, "**") {
		p.problemf(node.Line, "%s %q uses **, which is not supported; write one * for each level, like apps/*/*", key, text)
		return reference{}, false
	}
	for segment := range strings.SplitSeq(name, "/") {
		if _, err := path.Match(segment, ""); err != nil {
			p.problemf(node.Line, "%s %q is not a valid pattern; close each [ with ]", key, text)
			return reference{}, false
		}
	}
	return reference{name: name, line: node.Line}, true
}

func (p *parser) unknownKey(key *yaml.Node, known []string) {
	p.problemf(key.Line, "unknown key %.64q; the nearest known key is %q", key.Value, Nearest(key.Value, known))
}

// Nearest returns the candidate with the fewest edits from word, ignoring case.
func Nearest(word string, candidates []string) string {
	const enough = 64 // the distance takes quadratic time
	fold := func(text string) string { return strings.ToLower(text[max(0, len(text)-enough):]) }
	best, least := "", enough+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(fold(word), fold(candidate)); distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

// oneOrMany reads a list, a single value as a list of one, and null as an empty list.
func oneOrMany(node *yaml.Node) []*yaml.Node {
	switch {
	case yamldoc.IsNull(node):
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}
