package accept

import (
	"io/fs"
	"maps"
	"path"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// addition declares a new object in a file of its own, which the kustomization lists if there is one.
func addition(repository fs.FS, kustomization string, s Subject) (ways []Files, err error) {
	name, manifest := freeName(repository, "", s), fields.Clone(s.Wanted)
	if ways = []Files{{}}; kustomization != "" {
		ways, err = rewrite(repository, kustomization, func(d *documents) error {
			if len(d.roots) == 0 {
				return errShared
			}
			root := d.roots[0].Content[0]
			resource.Map(manifest, "metadata")["name"] = writtenName(root, s.ID.Name)
			appendTo(root, "resources", nodeOf(name))
			return nil
		})
	}
	head := nodeOf(fields.Object{"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": manifest["metadata"]})
	maps.DeleteFunc(manifest, func(key string, _ any) bool { return key == "apiVersion" || key == "kind" || key == "metadata" })
	head.Content = append(head.Content, nodeOf(manifest).Content...)
	for _, files := range ways {
		files[path.Join(s.Folder, name)] = []byte(layout{indent: 2}.encode([]*yaml.Node{head}))
	}
	return ways, err
}
