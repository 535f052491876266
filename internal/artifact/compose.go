package artifact

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

const patternMarks = "*?[]"

// composition is what an ArtifactGenerator's copies would give. A later mount lies on top of an earlier one.
type composition []mount

// mount puts a file or a folder of a source at a place.
type mount struct {
	recipe.Copy
	source   tree
	from, to string
	isFolder bool
	// contents says that the copy named what is in the folder, and not the folder.
	contents bool
	// selected is the folder from which Exclude is counted, as it is from the source's root too.
	selected string
}

func (s *sources) compose(copies []recipe.Copy) (tree, build.Answer) {
	// All are opened first, so that an offline render lists each that it needs.
	opened, failure := make([]tree, len(copies)), build.Answer{}
	for i, operation := range copies {
		var answer build.Answer
		if opened[i], answer = s.open(operation.Source, build.AsFlux); opened[i] == nil {
			failure = answer
		}
	}
	if slices.Contains(opened, nil) {
		return nil, failure
	}
	var composed composition
	for i, operation := range copies {
		mounts, err := composed.mountsOf(operation, opened[i])
		if err != nil {
			return nil, refused(fmt.Sprintf("the artifact's copy of %q: %v", operation.From, err))
		}
		composed = append(composed, mounts...)
	}
	return composed, build.Answer{}
}

func (c composition) mountsOf(operation recipe.Copy, source tree) (mounts []mount, err error) {
	from, to := path.Clean(operation.From), path.Clean(operation.To)
	if !fs.ValidPath(from) || !fs.ValidPath(to) {
		return nil, errors.New("it leaves its source or the artifact; use relative paths inside them")
	}
	if slices.ContainsFunc(operation.Exclude, func(pattern string) bool { return !doublestar.ValidatePattern(pattern) }) {
		return nil, errors.New("an item of exclude is no valid pattern; correct it")
	}
	isPattern, names := strings.ContainsAny(from, patternMarks), []string{from}
	contents := path.Base(from) == "**" && !strings.ContainsAny(path.Dir(from), patternMarks)
	selected := from
	for strings.ContainsAny(selected, patternMarks) {
		selected = path.Dir(selected)
	}
	if contents {
		names = []string{selected}
	} else if isPattern {
		names = glob(source, from)
	}
	for _, name := range names {
		found := source.find(build.Locate, name)
		m := mount{operation, source, found.Place.Name, to, found.Kind == build.Folder, contents, selected}
		switch {
		case found.Kind == build.Refused:
			return nil, errors.New(found.Refusal)
		case found.Kind == build.Absent, contents && !m.isFolder, isPattern && !contents && m.excludes(name):
			continue
		case contents:
		case isPattern:
			m.to = path.Join(to, name)
		case !m.isFolder && m.excludes(name):
			return nil, nil
		case m.isFolder || strings.HasSuffix(operation.To, "/") || c.find(build.Locate, to).Kind == build.Folder:
			m.to = path.Join(to, path.Base(name))
		}
		mounts = append(mounts, m)
	}
	if len(mounts) == 0 && !operation.Optional {
		return nil, errors.New("the source has nothing of that name; commit it, or correct the copy")
	}
	return mounts, nil
}

// glob matches one element at a time, so that "**" is no more than "*", as for Flux.
func glob(source tree, pattern string) []string {
	names := []string{"."}
	for element := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, folder := range names {
			if !strings.ContainsAny(element, patternMarks) {
				next = append(next, path.Join(folder, element))
				continue
			}
			for _, entry := range source.find(build.ListAll, folder).Entries {
				if matched, _ := path.Match(element, entry.Name); matched {
					next = append(next, path.Join(folder, entry.Name))
				}
			}
		}
		names = next
	}
	return names
}

// excludes takes a name in the source.
func (m mount) excludes(name string) bool {
	inside, _ := below(m.selected, name)
	return slices.ContainsFunc(m.Exclude, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name) || inside != "." && doublestar.MatchUnvalidated(pattern, inside) ||
			!strings.Contains(pattern, "/") && doublestar.MatchUnvalidated(pattern, path.Base(name))
	})
}

// find takes a name from the mount's root.
func (m mount) find(verb build.Verb, name string) build.Answer {
	for step := name; step != "."; step = path.Dir(step) {
		if m.excludes(path.Join(m.from, step)) {
			return build.Answer{Kind: build.Absent}
		}
	}
	answer := m.source.find(verb, path.Join(m.from, name))
	answer.Entries = slices.DeleteFunc(answer.Entries, func(e build.Entry) bool { return m.excludes(path.Join(m.from, name, e.Name)) })
	return answer
}

// merges is true only for the files that the copy itself matches. Those in a folder that it matches replace others.
func (m mount) merges(name string) bool {
	return m.Merge && (name == "." || m.contents && !strings.Contains(name, "/"))
}

func (c composition) find(verb build.Verb, name string) build.Answer {
	result := build.Answer{Kind: build.Absent}
	if name == "." {
		result.Kind = build.Folder
	}
	for _, m := range c {
		var layer build.Answer
		inside, isInside := below(m.to, name)
		if isInside {
			layer = m.find(verb, inside)
		} else if way, isAbove := below(name, m.to); isAbove {
			next, _, deeper := strings.Cut(way, "/")
			layer = build.Answer{Kind: build.Folder, Entries: []build.Entry{{Name: next, Regular: !deeper && !m.isFolder}}}
		}
		switch {
		case layer.Kind == build.Refused:
			return layer
		case layer.Kind == build.Absent && (result.Kind != build.Absent || layer.Origin.Name == ""):
			continue
		case layer.Kind == build.Folder && result.Kind == build.Folder:
			layer.Entries = slices.Concat(layer.Entries, result.Entries)
		case layer.Kind == build.File && result.Kind == build.File && verb == build.Read && m.merges(inside):
			var ok bool
			if layer.Data, ok = mergeYAML(result.Data, layer.Data); !ok {
				return refused("it cannot be merged into the file before it, as one is no YAML mapping; correct it, or the copy's strategy")
			}
		}
		result = layer
	}
	slices.SortStableFunc(result.Entries, func(a, b build.Entry) int { return strings.Compare(a.Name, b.Name) })
	result.Entries = slices.CompactFunc(result.Entries, func(a, b build.Entry) bool { return a.Name == b.Name })
	result.Hash = "" // A file may be merged from several.
	result.Place.Name, result.Origin.Name = name, cmp.Or(result.Origin.Name, name)
	return result
}

func mergeYAML(lower, upper []byte) (merged []byte, ok bool) {
	first, err := loader.LoadValues(bytes.NewReader(lower))
	if err != nil {
		return nil, false
	}
	second, err := loader.LoadValues(bytes.NewReader(upper))
	if err == nil {
		merged, err = yaml.Marshal(loader.MergeMaps(first, second))
	}
	return merged, err == nil
}
