package fields

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
)

// Merged returns what an apply of the payload would make of the live object after the handover, before the server's defaults.
// It is for the payloads that the server cannot merge itself, such as one that repeats the key of a list item.
func (h *Handover) Merged(live, payload Object) Object {
	merged := Clone(h.mergeMaps(live, payload, h.ownership.root))
	if entries := h.ManagedFields(); entries != nil {
		put(merged, Keys("metadata", "managedFields"), entries, true)
	}
	return merged
}

func (h *Handover) merge(live, applied any, at *node) any {
	switch applied := applied.(type) {
	case Object:
		if entries, isMap := live.(Object); isMap && !at.isWhole() {
			if len(applied) == 0 && at != nil && !slices.Contains(at.owners, h.to) {
				at.owners, h.moved = append(at.owners, h.to), true // Otherwise it would be nobody's, and stay for ever.
			}
			return h.mergeMaps(entries, applied, at)
		}
	case []any:
		if items, isList := live.([]any); isList && at != nil && !at.isWhole() {
			return h.mergeLists(items, applied, at)
		}
	}
	return applied
}

func (h *Handover) mergeMaps(live, applied Object, at *node) Object {
	merged := make(Object, len(live))
	for key, value := range live {
		if _, listed := applied[key]; !listed && !h.drops(at.field(key)) {
			merged[key] = h.remainder(value, at.field(key))
		}
	}
	for key, value := range applied {
		child := at.field(key)
		if key == "metadata" && child.isWhole() {
			child = nil // It was applied empty, which looks the same as a map that is written whole.
		}
		merged[key] = h.merge(live[key], value, child)
	}
	return merged
}

// mergeLists has the payload's order. An item that is someone else's stays behind the one that it follows now.
func (h *Handover) mergeLists(live, applied []any, at *node) []any {
	keys := at.listKeys()
	nodes := at.items(keys)
	liveItems, count := map[string]any{}, map[string]int{}
	for _, item := range applied {
		count[itemName(item, keys)]++
	}
	followers, previous := map[string][]any{}, ""
	for _, item := range live {
		name := itemName(item, keys)
		if count[name] > 0 {
			liveItems[name], previous = item, name
		} else if !h.drops(nodes[name]) {
			followers[previous] = append(followers[previous], item)
		}
	}
	merged := append([]any{}, followers[""]...)
	for _, item := range applied {
		name := itemName(item, keys)
		if count[name] == 1 {
			item = h.merge(liveItems[name], item, nodes[name])
		}
		merged = append(append(merged, item), followers[name]...)
		delete(followers, name)
	}
	return merged
}

// remainder returns what is left of a value that the payload lacks, and that is not dropped whole.
func (h *Handover) remainder(live any, at *node) any {
	switch live := live.(type) {
	case Object:
		if !at.isWhole() {
			return h.mergeMaps(live, nil, at)
		}
	case []any:
		if at != nil && !at.isWhole() {
			return h.mergeLists(live, nil, at)
		}
	}
	return live
}

// drops reports whether the applier owns something of the field, and nobody else does.
func (h *Handover) drops(at *node) bool {
	ours, theirs := false, false
	if at != nil {
		at.walk(func(n *node) {
			for _, owner := range n.owners {
				ours, theirs = ours || owner == h.to, theirs || owner != h.to
			}
		})
	}
	return ours && !theirs
}

// Drops reports whether an apply that lacks the field removes it.
func (h *Handover) Drops(at Location) bool {
	return at.trail != nil && h.drops(at.trail[len(at.trail)-1])
}

// Empties reports whether the payload has an empty map or list where the applier has something now.
// The server would make that a null, which a custom resource's schema refuses.
func (h *Handover) Empties(payload Object) bool { return h.empties(payload, h.ownership.root) }

func (h *Handover) empties(applied any, at *node) bool {
	if at == nil || at.isWhole() {
		return false
	}
	switch applied := applied.(type) {
	case Object:
		for key, value := range applied {
			if h.empties(value, at.field(key)) {
				return true
			}
		}
		return len(applied) == 0 && h.drops(at)
	case []any:
		keys := at.listKeys()
		nodes := at.items(keys)
		return len(applied) == 0 && h.drops(at) ||
			slices.ContainsFunc(applied, func(item any) bool { return h.empties(item, nodes[itemName(item, keys)]) })
	}
	return false
}

// items returns the nodes of a keyed list or a set, by itemName.
func (n *node) items(keys []string) map[string]*node {
	nodes := make(map[string]*node, len(n.children))
	for key, child := range n.children {
		var item any
		if json.Unmarshal([]byte(key[len("k:"):]), &item) == nil {
			nodes[itemName(item, keys)] = child
		}
	}
	return nodes
}

// itemName is the same for items that the server takes for the same. It is never empty.
func itemName(item any, keys []string) string {
	if keys == nil {
		return fmt.Sprintf("%#v", item)
	}
	entries, _ := item.(Object)
	name := ""
	for _, key := range keys {
		value := entries[key]
		if value == nil || isDefaultProtocol(key, value) {
			value = ""
		}
		name += fmt.Sprintf("%q", fmt.Sprint(value))
	}
	return name
}
