package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// Get returns the value at path. A null or an empty list is returned as present.
func Get(obj Object, path Path) (any, bool) {
	var value any = obj
	for _, element := range path {
		var found bool
		if value, found = element.child(value); !found {
			return nil, false
		}
	}
	return value, true
}

// Has reports whether path holds something. A null and an empty list hold nothing.
func Has(obj Object, path Path) bool {
	value, _ := Get(obj, path)
	return !isUnset(value)
}

func isUnset(value any) bool {
	list, isList := value.([]any)
	return value == nil || isList && len(list) == 0
}

func (e Element) child(parent any) (any, bool) {
	if !e.item {
		entries, _ := parent.(Object)
		value, found := entries[e.key]
		return value, found
	}
	list, _ := parent.([]any)
	if i := e.position(list); i >= 0 {
		return list[i], true
	}
	return nil, false
}

func (e Element) position(list []any) int {
	if e.identity != nil {
		return slices.IndexFunc(list, func(item any) bool { return hasIdentity(item, e.identity) })
	}
	if e.index < len(list) {
		return e.index
	}
	return -1
}

func hasIdentity(item any, identity map[string]any) bool {
	entries, _ := item.(Object)
	for key, want := range identity {
		have, found := entries[key]
		if !found && isDefaultProtocol(key, want) {
			continue
		}
		if !sameScalar(have, want) {
			return false
		}
	}
	return entries != nil
}

// Carry makes dst agree with src at path: it copies the value, or removes it
// where src has none. It reports false if the path leads through a list item
// that dst lacks, which it never invents.
func Carry(dst, src Object, path Path) bool {
	value, present := Get(src, path)
	_, done := put(dst, path, runtime.DeepCopyJSONValue(value), present)
	return done
}

// CarryInserted is Carry for an item that was inserted at its position, in either of the two. It leaves the other items.
func CarryInserted(dst, src Object, path Path) {
	listPath, index := path[:len(path)-1], path[len(path)-1].index
	target, _ := Get(dst, listPath)
	model, _ := Get(src, listPath)
	list, _ := target.([]any)
	items, _ := model.([]any)
	switch {
	case len(list) > len(items):
		Remove(dst, path)
	case len(list) < len(items) && index < len(list):
		put(dst, listPath, slices.Insert(list, index, runtime.DeepCopyJSONValue(items[index])), true)
	default:
		Carry(dst, src, path)
	}
}

// Remove deletes the field at path, if there is one.
func Remove(obj Object, path Path) { put(obj, path, nil, false) }

func put(parent any, path Path, value any, present bool) (updated any, done bool) {
	element := path[0]
	if len(path) > 1 {
		child, found := element.child(parent)
		if !found && (element.item || !present) {
			return parent, !present
		}
		if value, done = put(child, path[1:], value, present); !done {
			return parent, false
		}
		present = true
	}
	if element.item {
		list, _ := parent.([]any)
		return putItem(list, element, value, present), true
	}
	entries, _ := parent.(Object)
	if entries == nil {
		entries = Object{}
	}
	if present {
		entries[element.key] = value
	} else {
		delete(entries, element.key)
	}
	return entries, true
}

func putItem(list []any, element Element, value any, present bool) []any {
	switch i := element.position(list); {
	case i >= 0 && present:
		list[i] = value
	case i >= 0:
		list = slices.Delete(list, i, i+1)
	case present:
		list = slices.Insert(list, min(element.index, len(list)), value)
	}
	return list
}

// CarryOrder sorts the named items of dst's list at path into the order they have in src.
func CarryOrder(dst, src Object, path Path) {
	target, _ := Get(dst, path)
	model, _ := Get(src, path)
	list, _ := target.([]any)
	order, _ := model.([]any)
	rank := func(item any) int {
		return slices.IndexFunc(order, func(other any) bool { return nameOf(other) == nameOf(item) })
	}
	slices.SortStableFunc(list, func(a, b any) int { return rank(a) - rank(b) })
}

func nameOf(item any) string {
	entries, _ := item.(Object)
	name, _ := entries["name"].(string)
	return name
}

// Clone returns a deep copy.
func Clone(obj Object) Object { return runtime.DeepCopyJSON(obj) }
