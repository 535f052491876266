package accept

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// maxStem keeps a file's name within what file systems take.
const maxStem = 200

var oddInFileName = lazy.MustCompile(`[^a-z0-9.-]+`)

// patches adds a patch to the path's own kustomization. A merge patch reads best, but
// kustomize reorders the lists in one, so any change in a list makes it a JSON patch.
func patches(repository fs.FS, kustomization string, s Subject) ([]Files, error) {
	name := freeName(repository, "accepted-", s)
	ways, err := rewrite(repository, kustomization, func(d *documents) error { return addPatch(d, name, s) })
	for _, files := range ways {
		files[path.Join(s.Folder, name)] = []byte(layout{indent: 2}.encode([]*yaml.Node{patchFor(s)}))
	}
	return ways, err
}

// freeName returns a name for a file about the subject that its folder does not have yet.
func freeName(repository fs.FS, prefix string, s Subject) string {
	stem := prefix + oddInFileName.ReplaceAllString(strings.ToLower(s.ID.Kind+"-"+s.ID.Name), "-")
	stem = stem[:min(len(stem), maxStem)]
	name := stem + ".yaml"
	for n := 2; ; n++ {
		if _, err := fs.Lstat(repository, path.Join(s.Folder, name)); err != nil {
			return name
		}
		name = fmt.Sprintf("%s-%d.yaml", stem, n)
	}
}

// writtenName is the object's name before the kustomization's own prefix and suffix.
func writtenName(kustomization *yaml.Node, name string) string {
	name = strings.TrimPrefix(name, yamldoc.Text(kustomization, "namePrefix"))
	return strings.TrimSuffix(name, yamldoc.Text(kustomization, "nameSuffix"))
}

func appendTo(kustomization *yaml.Node, key string, entry *yaml.Node) {
	list := yamldoc.Field(kustomization, key)
	if list == nil {
		list = &yaml.Node{}
		kustomization.Content = append(kustomization.Content, nodeOf(key), list)
	}
	if len(yamldoc.Items(list)) == 0 {
		*list = yaml.Node{Kind: yaml.SequenceNode}
	}
	list.Content = append(list.Content, entry)
}

type target struct {
	Group     string `yaml:"group,omitempty"`
	Kind      string `yaml:"kind"`
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace,omitempty"`
}

func addPatch(d *documents, file string, s Subject) error {
	if len(d.roots) == 0 {
		return errShared
	}
	root := d.roots[0].Content[0]
	// Patches come before the kustomization's own prefix and suffix. A target's name is a pattern.
	name := writtenName(root, s.ID.Name)
	entry := struct {
		Path   string `yaml:"path"`
		Target target `yaml:"target"`
	}{file, target{Group: s.ID.Group, Kind: s.ID.Kind, Name: regexp.QuoteMeta(name)}}
	if s.HasNamesake {
		entry.Target.Namespace = s.ID.Namespace
	}
	appendTo(root, "patches", nodeOf(entry))
	return nil
}

func patchFor(s Subject) *yaml.Node {
	patch, fits := fields.Object{"$patch": "delete"}, true
	if s.Wanted != nil {
		patch, fits = mergePatch(s.Declared, s.Wanted)
	}
	if !fits {
		return nodeOf(operations("", s.Declared, s.Wanted))
	}
	metadata, _ := patch["metadata"].(fields.Object)
	if metadata == nil {
		metadata = fields.Object{}
	}
	metadata["name"] = s.ID.Name
	delete(patch, "metadata")
	head := nodeOf(fields.Object{"apiVersion": s.Declared["apiVersion"], "kind": s.ID.Kind, "metadata": metadata})
	head.Content = append(head.Content, nodeOf(patch).Content...)
	return head
}

// mergePatch does not fit where a list differs.
func mergePatch(before, after fields.Object) (patch fields.Object, fits bool) {
	patch = fields.Object{}
	for key := range before {
		if _, stays := after[key]; !stays {
			patch[key] = nil
		}
	}
	for key, value := range after {
		oldMap, wasMap := before[key].(fields.Object)
		newMap, isMap := value.(fields.Object)
		_, wasList := before[key].([]any)
		switch {
		case reflect.DeepEqual(before[key], value):
		case wasList:
			return nil, false
		case wasMap && isMap:
			if patch[key], fits = mergePatch(oldMap, newMap); !fits {
				return nil, false
			}
		default:
			patch[key] = value
		}
	}
	return patch, true
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string     `yaml:"op"`
	Path  string     `yaml:"path"`
	Value *yaml.Node `yaml:"value,omitempty"`
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func operations(at string, before, after any) (ops []operation) {
	oldMap, wasMap := before.(fields.Object)
	newMap, isMap := after.(fields.Object)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
		return nil
	case before == nil:
		return []operation{{"add", at, nodeOf(after)}}
	case after == nil:
		return []operation{{Op: "remove", Path: at}}
	case wasList && isList:
		return listOperations(at, oldList, newList)
	case !wasMap || !isMap:
		return []operation{{"replace", at, nodeOf(after)}}
	}
	keys := maps.Clone(oldMap)
	maps.Copy(keys, newMap)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		ops = append(ops, operations(at+"/"+pointerEscapes.Replace(key), oldMap[key], newMap[key])...)
	}
	return ops
}

// listOperations tests each item's name, so that a base which moves the item fails the render and patches no other.
func listOperations(at string, before, after []any) (ops []operation) {
	from := origins(before, after)
	if kept := slices.DeleteFunc(slices.Clone(from), func(i int) bool { return i < 0 }); !slices.IsSorted(kept) {
		return []operation{{"replace", at, nodeOf(after)}}
	}
	for i := len(before) - 1; i >= 0; i-- {
		item, version := at+"/"+strconv.Itoa(i), any(nil)
		if j := slices.Index(from, i); j >= 0 {
			version = after[j]
		}
		changes := operations(item, before[i], version)
		if name := nameOf(before[i]); name != "" && len(changes) > 0 {
			ops = append(ops, operation{"test", item + "/name", nodeOf(name)})
		}
		ops = append(ops, changes...)
	}
	for j, i := range from {
		if i >= 0 {
			continue
		}
		position := "-"
		if slices.Max(from[j:]) >= 0 {
			position = strconv.Itoa(j)
		}
		ops = append(ops, operation{"add", at + "/" + position, nodeOf(after[j])})
	}
	return ops
}
