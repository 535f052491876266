package accept

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// Place is a mapping in the repository that gives a chart values.
type Place struct {
	File string
	// find returns the node of a document that holds the values under keys, or nil. It is nil itself for a values file.
	find func(root *yaml.Node) *yaml.Node
	keys []string
}

// Places returns those of a path, the one that wins first. For a child, parentFiles are those that its parent is rendered from.
func Places(repository fs.FS, settings config.Path, configFile string, parentFiles []string) (places []Place) {
	if settings.IsChild() {
		return placesOfChild(repository, settings, parentFiles)
	}
	places = []Place{{File: configFile, keys: []string{"helm", "values"}, find: func(root *yaml.Node) *yaml.Node {
		for _, item := range yamldoc.Items(yamldoc.Field(root, "paths")) {
			if name := yamldoc.Text(item, "path"); name != "" && config.CleanPath(name) == settings.Path {
				return item
			}
		}
		return nil
	}}}
	names := settings.Helm.ValuesFiles
	if names == nil {
		names = []string{"values.yaml"}
		if _, err := fs.Stat(repository, path.Join(settings.Path, "values.yml")); err == nil && settings.Helm.Chart != "" {
			names = []string{"values.yml", "values.yaml"}
		}
	}
	for _, name := range slices.Backward(names) {
		places = append(places, Place{File: path.Join(settings.Path, name)})
	}
	return places
}

func placesOfChild(repository fs.FS, settings config.Path, parentFiles []string) (places []Place) {
	kind, name, _ := strings.Cut(settings.Origin, " ")
	origin, keys := resource.ID{Kind: kind}, []string{"spec", "values"}
	if origin.Namespace, origin.Name, _ = strings.Cut(name, "/"); kind != "HelmRelease" {
		keys = []string{"spec", "source", "helm", "valuesObject"}
	}
	for _, file := range parentFiles {
		if text, _ := fs.ReadFile(repository, file); bytes.Contains(text, []byte(kind)) && bytes.Contains(text, []byte(origin.Name)) {
			places = append(places, Place{File: file, keys: keys, find: func(root *yaml.Node) *yaml.Node {
				if isManifestOf(root, origin) {
					return root
				}
				return nil
			}})
		}
	}
	for _, part := range settings.Found().Recipe.Parts {
		for _, name := range slices.Backward(part.Chart.ValuesFiles) {
			if !part.Chart.FilesReplaceDefaults && !path.IsAbs(name) {
				name = path.Join(part.Folder, name)
			}
			name = path.Join(".", name)
			if _, err := fs.Stat(repository, name); err == nil && part.Source.Kind == recipe.ThisRepository {
				places = append(places, Place{File: name})
			}
		}
	}
	return places
}

// Rank returns the places to try for a setting: those that have its key, then the files, and then the rest.
func Rank(repository fs.FS, places []Place, s Setting) []Place {
	rank := func(p Place) int {
		text, _ := fs.ReadFile(repository, p.File)
		for doc := range yamldoc.Documents(p.File, text) {
			if yamldoc.Field(p.in(doc.Root), slices.Concat(p.keys, s.Keys)...) != nil {
				return 0
			}
		}
		return 1 + count(p.find != nil)
	}
	ranked := slices.Clone(places)
	slices.SortStableFunc(ranked, func(a, b Place) int { return rank(a) - rank(b) })
	return ranked
}

func (p Place) in(root *yaml.Node) *yaml.Node {
	if p.find == nil || root == nil {
		return root
	}
	return p.find(root)
}

// Edits returns ways to write the setting there, the best first.
func (p Place) Edits(repository fs.FS, s Setting) ([]Files, error) {
	keys := slices.Concat(p.keys, s.Keys)
	if text, err := fs.ReadFile(repository, p.File); p.find == nil && (err == nil || errors.Is(err, fs.ErrNotExist)) && isBlank(text) {
		if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			text = append(slices.Clip(text), '\n')
		}
		added := layout{indent: 2}.encode([]*yaml.Node{{Kind: yaml.DocumentNode, Content: []*yaml.Node{nodeOf(with(nil, keys, s.Value))}}})
		return []Files{{p.File: slices.Concat(text, []byte(added))}}, nil
	}
	return rewrite(repository, p.File, func(d *documents) error {
		for _, root := range d.roots {
			if node := p.in(root.Content[0]); node != nil {
				before, err := yamldoc.Value(p.File, node)
				if err != nil {
					return err
				}
				return reshape(node, before, with(before, keys, s.Value))
			}
		}
		return fmt.Errorf("it has no place for %s", strings.Join(s.Keys, "."))
	})
}

func isBlank(text []byte) bool {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' && string(line) != "---" {
			return false
		}
	}
	return true
}

// with returns a copy that has the value under the keys.
func with(content any, keys []string, value any) any {
	if len(keys) == 0 {
		return value
	}
	entries, _ := content.(fields.Object)
	copied := fields.Object{}
	maps.Copy(copied, entries)
	copied[keys[0]] = with(entries[keys[0]], keys[1:], value)
	return copied
}
