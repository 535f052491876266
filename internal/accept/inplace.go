package accept

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// declare edits or removes the subject's manifest, which is a document or an item of a List.
func (d *documents) declare(s Subject) error {
	for i, root := range d.roots {
		if isManifestOf(root.Content[0], s.ID) {
			if s.Wanted == nil {
				d.roots = slices.Delete(d.roots, i, i+1)
				return nil
			}
			return reshape(root.Content[0], s.Declared, s.Wanted)
		}
		list := yamldoc.Field(root.Content[0], "items")
		for j, item := range yamldoc.Items(list) {
			if !isManifestOf(item, s.ID) {
				continue
			}
			if s.Wanted == nil {
				list.Content = slices.Delete(list.Content, j, j+1)
				return nil
			}
			return reshape(item, s.Declared, s.Wanted)
		}
	}
	return errShared
}

var errShared = errors.New("it cannot be mapped back, since the manifest takes that part from an anchor; change it yourself")

func isManifestOf(node *yaml.Node, id resource.ID) bool {
	namespace := yamldoc.Text(node, "metadata", "namespace")
	return yamldoc.Text(node, "kind") == id.Kind && yamldoc.Text(node, "metadata", "name") == id.Name &&
		(namespace == "" || id.Namespace == "" || namespace == id.Namespace)
}

// reshape changes the node, which stands for before, to stand for after. It leaves all that is the same.
func reshape(node *yaml.Node, before, after any) error {
	oldMap, wasMap := before.(fields.Object)
	newMap, isMap := after.(fields.Object)
	oldList, _ := before.([]any)
	newList, isList := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
		return nil
	case node.Kind == yaml.AliasNode:
		return errShared
	case node.Kind == yaml.MappingNode && isMap && (wasMap || len(node.Content) == 0):
		return reshapeMap(node, oldMap, newMap)
	case node.Kind == yaml.SequenceNode && isList && len(node.Content) == len(oldList):
		return reshapeList(node, oldList, newList)
	}
	fresh := nodeOf(after)
	if quoted := yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle; fresh.ShortTag() == "!!str" && fresh.Style == 0 {
		fresh.Style = node.Style & quoted
	}
	fresh.Anchor = node.Anchor
	fresh.HeadComment, fresh.LineComment, fresh.FootComment = node.HeadComment, node.LineComment, node.FootComment
	*node = *fresh
	return nil
}

func reshapeMap(node *yaml.Node, before, after fields.Object) error {
	written := map[string]bool{}
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		key := node.Content[i].Value
		written[key] = true
		_, had := before[key]
		if _, has := after[key]; had && !has {
			node.Content = slices.Delete(node.Content, i, i+2)
		} else if err := reshape(node.Content[i+1], before[key], after[key]); err != nil {
			return err
		}
	}
	if len(written) == 0 {
		node.Style = 0 // An empty {} that gains entries is laid out as a block.
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if !written[key] && !reflect.DeepEqual(before[key], after[key]) {
			node.Content = append(node.Content, nodeOf(key), nodeOf(after[key]))
		}
	}
	return nil
}

func reshapeList(node *yaml.Node, before, after []any) error {
	items := make([]*yaml.Node, len(after))
	for j, i := range origins(before, after) {
		if i < 0 {
			// A new item is written as its neighbours are.
			if items[j] = nodeOf(after[j]); len(node.Content) > 0 && items[j].Kind == yaml.MappingNode {
				items[j].Style = node.Content[0].Style & yaml.FlowStyle
			}
			continue
		}
		items[j] = node.Content[i]
		if err := reshape(items[j], before[i], after[j]); err != nil {
			return err
		}
	}
	node.Content = items
	return nil
}

// origins gives, for each item of after, the item of before that it is a version of, or -1.
func origins(before, after []any) []int {
	found, taken := slices.Repeat([]int{-1}, len(after)), make([]bool, len(before))
	for _, same := range []func(i, j int) bool{
		func(i, j int) bool { return reflect.DeepEqual(before[i], after[j]) },
		func(i, j int) bool { return nameOf(before[i]) != "" && nameOf(before[i]) == nameOf(after[j]) },
		func(i, j int) bool { return i == j && nameOf(before[i]) == "" },
	} {
		for j := range after {
			for i := 0; i < len(before) && found[j] < 0; i++ {
				if !taken[i] && same(i, j) {
					found[j], taken[i] = i, true
				}
			}
		}
	}
	return found
}

func nameOf(item any) string {
	entries, _ := item.(fields.Object)
	return resource.Text(entries, "name")
}

// nodeOf puts an item's name first, as people write it.
func nodeOf(value any) *yaml.Node {
	node := &yaml.Node{}
	_ = node.Encode(value) // Decoded JSON always encodes.
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == "name" {
			node.Content = slices.Concat(node.Content[i:i+2], node.Content[:i], node.Content[i+2:])
		}
	}
	return node
}
