package accept

import (
	"errors"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/source"
)

// Restoration is a change to Git that makes a path declare what it did at an earlier commit.
type Restoration struct {
	Path string
	// Base is the commit to change, Tree the hash of its files, and To the earlier commit.
	Base, Tree, To string
	// Files has the removals and the edited configuration, and Blobs what comes from the earlier commit.
	Files Files
	Blobs map[string]forge.Blob
	// Outside names the changed files that are not in the path's folder, and Sharing the other paths that read a changed one.
	Outside, Sharing []string
	// LeftOut says why the result does not render as the earlier commit does. It is empty if it does.
	LeftOut []string
}

// Commits is the newest one, and the one to go back to.
type Commits struct{ Now, Earlier *source.Snapshot }

// Differing lists the files and links at or below the name that are not the same in both, but for those that skip selects
// below it. Where the name leads through a link or a file in either commit, that takes its place. Submodules are left out.
func (c Commits) Differing(name string, skip func(string) bool) ([]string, error) {
	if leaf := c.Leaf(name); leaf != "" {
		name = leaf
	}
	now, err := blobsIn(c.Now, name, skip)
	earlier, earlierErr := blobsIn(c.Earlier, name, skip)
	var names []string
	for name, blob := range earlier {
		if now[name] != blob {
			names = append(names, name)
		}
	}
	for name := range now {
		if _, kept := earlier[name]; !kept {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, errors.Join(err, earlierErr)
}

// Leaf returns the shortest start of the name that is a file or a link in either commit, or "".
func (c Commits) Leaf(name string) (leaf string) {
	for element := range strings.SplitSeq(name, "/") {
		leaf = path.Join(leaf, element)
		for _, snapshot := range []*source.Snapshot{c.Now, c.Earlier} {
			if info, err := snapshot.Lstat(leaf); err == nil && !info.IsDir() {
				return leaf
			}
		}
	}
	return ""
}

// Blob returns what the earlier commit has under a name that Differing gave, unless the name is to be removed.
func (c Commits) Blob(name string) (blob forge.Blob, found bool) {
	if (Commits{c.Earlier, c.Earlier}).Leaf(name) != name {
		return blob, false
	}
	info, _ := c.Earlier.Lstat(name) // Leaf has found it.
	return forge.Blob{Hash: c.Earlier.Hash(name), Mode: info.Mode()}, true
}

func blobsIn(snapshot *source.Snapshot, root string, skip func(string) bool) (map[string]forge.Blob, error) {
	blobs := map[string]forge.Blob{}
	var visit func(name string) error
	visit = func(name string) error {
		switch info, err := snapshot.Lstat(name); {
		case errors.Is(err, fs.ErrNotExist), name != root && skip(name):
			return nil
		case err != nil || info.Mode()&fs.ModeIrregular != 0:
			return err
		case !info.IsDir():
			blobs[name] = forge.Blob{Hash: snapshot.Hash(name), Mode: info.Mode()}
			return nil
		}
		entries, err := snapshot.ReadDir(name)
		for _, entry := range entries {
			err = errors.Join(err, visit(path.Join(name, entry.Name())))
		}
		return err
	}
	return blobs, visit(root)
}

// RestoreSettings returns ways to give a path the earlier render settings in its own item of the
// configuration file, the best first. A path that only a pattern matches gets an item.
func RestoreSettings(repository fs.FS, file string, now, earlier config.Path) ([]Files, error) {
	return rewrite(repository, file, func(d *documents) error {
		var items *yaml.Node
		if len(d.roots) > 0 {
			items = yamldoc.Field(d.roots[0].Content[0], "paths")
		}
		if items == nil || items.Kind == yaml.AliasNode {
			return errShared
		} else if items.Kind != yaml.SequenceNode {
			*items = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{new(*items)}}
		}
		i := slices.IndexFunc(items.Content, func(item *yaml.Node) bool {
			name := yamldoc.Text(item) + yamldoc.Text(item, "path")
			return name != "" && config.CleanPath(name) == now.Path
		})
		if i < 0 {
			i, items.Content = len(items.Content), append(items.Content, nodeOf(now.Path))
		}
		if item := items.Content[i]; item.Kind == yaml.ScalarNode {
			items.Content[i] = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{nodeOf("path"), item}}
		}
		before, after := renderSettings(now), renderSettings(earlier)
		// What the item inherits and keeps is not spelled out in it.
		oldChart, newChart := before["helm"].(fields.Object), after["helm"].(fields.Object)
		for key, value := range oldChart {
			if yamldoc.Field(items.Content[i], "helm", key) == nil && reflect.DeepEqual(value, newChart[key]) {
				delete(oldChart, key)
				delete(newChart, key)
			}
		}
		return reshape(items.Content[i], before, after)
	})
}

// renderSettings has the keys of the configuration file.
func renderSettings(p config.Path) fields.Object {
	chart := fields.Object{}
	encoded, _ := json.Marshal(config.Path{}.RenderedAs(p).Helm) // It holds only texts.
	_ = json.Unmarshal(encoded, &chart)
	if values := (fields.Object{}); json.Unmarshal(p.Helm.Values, &values) == nil {
		chart["values"] = values
	}
	settings := fields.Object{"namespace": p.Namespace, "substitute": p.Substitute, "helm": chart}
	if p.Type != "" {
		settings["type"] = string(p.Type)
	}
	return settings
}
