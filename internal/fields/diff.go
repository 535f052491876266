package fields

import (
	"maps"
	"slices"
)

// Difference is one field in which two objects differ. Its values may be
// sensitive; Sealer.Change makes the form that can be shown.
type Difference struct {
	Path     Path
	Op       Op
	Old, New any
	// Reordered says that the list at Path has its items in another order.
	Reordered bool
}

// Inserts reports whether it adds an item to a list whose items are known by position, so that those after it have moved.
func (d Difference) Inserts() bool {
	return d.Op == Added && d.Path.EndsInItem() && d.Path[len(d.Path)-1].identity == nil
}

// Differ compares versions of one object.
type Differ struct {
	// Ownership, from the live object, tells how list items are identified. It may be nil.
	Ownership *Ownership
	// Sealer lets a sealed value on the old side be compared with a plain one.
	Sealer Sealer
}

// collections are the maps whose entries come and go one by one. The server
// drops such a map with its last entry, which must not change how that is reported.
var collections = []string{"metadata", "labels", "annotations", "data", "binaryData", "limits", "requests", "nodeSelector", "matchLabels"}

// isCollection also knows a Service's selector from a label selector, which means much even when empty.
func isCollection(path Path, entries Object) bool {
	if path.LastKey() == "selector" {
		return len(entries) > 0 && entries["matchLabels"] == nil && entries["matchExpressions"] == nil
	}
	return slices.Contains(collections, path.LastKey())
}

// orderedLists are the keyed lists in which order has a meaning.
var orderedLists = []string{"env", "initContainers"}

// unorderedLists are the atomic lists of Kubernetes' own kinds in which it has none.
var unorderedLists = []string{
	"metrics", "subjects", "tolerations", "verbs", "apiGroups", "apiVersions", "resources", "resourceNames",
	"nonResourceURLs", "operations", "accessModes", "matchExpressions", "policyTypes",
}

// Diff lists the differences, in a stable order. Added maps are listed leaf by
// leaf, since each leaf has its own writer; list items come and go whole.
func (d Differ) Diff(before, after Object) []Difference {
	var root *node
	if d.Ownership != nil {
		root = d.Ownership.root
	}
	w := walker{Differ: d}
	w.maps(nil, before, after, root)
	return w.found
}

// Same reports whether two values of the field at path mean the same.
func (d Differ) Same(path Path, before, after any) bool {
	w := walker{Differ: d}
	w.values(path, before, after, nil)
	return len(w.found) == 0
}

// Satisfies reports whether live has all that declared asks for, and perhaps more.
func (d Differ) Satisfies(path Path, declared, live any) bool {
	w := walker{Differ: d}
	w.values(path, declared, live, nil)
	return !slices.ContainsFunc(w.found, func(found Difference) bool {
		return found.Op != Added || found.Path.EndsInItem() || found.Path.Is(path)
	})
}

type walker struct {
	Differ
	found []Difference
}

func (w *walker) note(path Path, before, after any) {
	op := Changed
	switch {
	case isUnset(before):
		op, before = Added, nil
	case isUnset(after):
		op, after = Removed, nil
	}
	w.found = append(w.found, Difference{Path: path, Op: op, Old: before, New: after})
}

func (w *walker) values(path Path, before, after any, at *node) {
	oldMap, oldIsMap := before.(Object)
	newMap, newIsMap := after.(Object)
	oldList, oldIsList := before.([]any)
	newList, newIsList := after.([]any)
	switch {
	case isUnset(before) && isUnset(after):
	case oldIsMap && newIsMap,
		isUnset(before) && newIsMap && (len(newMap) > 0 || isCollection(path, newMap)),
		isUnset(after) && oldIsMap && isCollection(path, oldMap):
		w.maps(path, oldMap, newMap, at)
	case (oldIsList || before == nil) && (newIsList || after == nil):
		w.lists(path, oldList, newList, at)
	case !w.sameLeaf(path, before, after):
		w.note(path, before, after)
	}
}

func (w *walker) maps(path Path, before, after Object, at *node) {
	keys := slices.AppendSeq(make([]string, 0, len(before)), maps.Keys(before))
	for key := range after {
		if _, shared := before[key]; !shared {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		if !sameScalar(before[key], after[key]) {
			w.values(path.with(Element{key: key}), before[key], after[key], at.field(key))
		}
	}
}

func (w *walker) lists(path Path, before, after []any, at *node) {
	for _, keys := range [][]string{{"name"}, at.listKeys()} {
		oldItems, oldOK := identify(before, keys)
		newItems, newOK := identify(after, keys)
		switch {
		case !oldOK || !newOK:
			continue
		case keys[0] == "name" && len(keys) == 1 || !hidesKeys(path, slices.Concat(oldItems, newItems)):
			w.identifiedItems(path, before, after, oldItems, newItems, at)
		case !w.sameMembers(path, before, after):
			w.note(path, before, after)
		}
		return
	}
	if (at.isSet() || isUnordered(path)) && w.sameMembers(path, before, after) {
		return
	}
	if len(before) == 0 || len(after) == 0 || !allMaps(before) || !allMaps(after) {
		if !slices.EqualFunc(before, after, func(a, b any) bool { return w.Same(path.with(Element{item: true}), a, b) }) {
			w.note(path, before, after)
		}
		return
	}
	w.positionalItems(path, before, after)
}

// hidesKeys reports whether the values that identify the items may be sensitive.
// They can then neither be matched with sealed ones nor stand in a path.
func hidesKeys(list Path, items []Element) bool {
	return slices.ContainsFunc(list, func(e Element) bool { return IsCredentialName(e.key) }) ||
		slices.ContainsFunc(items, func(item Element) bool {
			for key, value := range item.identity {
				if text, _ := value.(string); IsCredentialName(key) || isSealed(value) || holdsCredential(text) {
					return true
				}
			}
			return false
		})
}

// identify returns an element for each item, if the keys tell all items apart.
func identify(list []any, keys []string) ([]Element, bool) {
	elements := make([]Element, len(list))
	seen := make(map[string]bool, len(list))
	for i, item := range list {
		entries, _ := item.(Object)
		identity := make(map[string]any, len(keys))
		for _, key := range keys {
			switch value := entries[key].(type) {
			case Object, []any:
				return nil, false
			case nil:
				if key == "protocol" {
					identity[key] = "TCP"
				}
			default:
				identity[key] = value
			}
		}
		elements[i] = Element{item: true, identity: identity, index: i}
		label := elements[i].label()
		if label == "" || seen[label] {
			return nil, false
		}
		seen[label] = true
	}
	return elements, len(keys) > 0
}

func (w *walker) identifiedItems(path Path, before, after []any, oldItems, newItems []Element, at *node) {
	positions := make(map[string]int, len(newItems))
	for i, element := range newItems {
		positions[element.label()] = i
	}
	var order []int
	for i, element := range oldItems {
		j, kept := positions[element.label()]
		if !kept {
			w.note(path.with(element), before[i], nil)
			continue
		}
		delete(positions, element.label())
		order = append(order, j)
		w.values(path.with(element), before[i], after[j], at.itemOf(after[j]))
	}
	for j, element := range newItems {
		if _, added := positions[element.label()]; added {
			w.note(path.with(element), nil, after[j])
		}
	}
	orderMatters := slices.Contains(orderedLists, path.LastKey()) || at.isWhole() && !isUnordered(path)
	if orderMatters && !slices.IsSorted(order) {
		w.found = append(w.found, Difference{Path: path, Op: Changed, Old: labels(oldItems), New: labels(newItems), Reordered: true})
	}
}

func labels(elements []Element) []any {
	names := make([]any, len(elements))
	for i, element := range elements {
		names[i] = element.label()
	}
	return names
}

// positionalItems skips the equal items at both ends, so that one insertion is one difference.
func (w *walker) positionalItems(path Path, before, after []any) {
	at := func(i int) Path { return path.with(Element{item: true, index: i}) }
	start, oldEnd, newEnd := 0, len(before), len(after)
	if oldEnd != newEnd {
		for start < oldEnd && start < newEnd && w.Same(at(start), before[start], after[start]) {
			start++
		}
		for start < oldEnd && start < newEnd && w.Same(at(oldEnd-1), before[oldEnd-1], after[newEnd-1]) {
			oldEnd, newEnd = oldEnd-1, newEnd-1
		}
	}
	for i := start; i < max(oldEnd, newEnd); i++ {
		switch {
		case i >= oldEnd:
			w.note(at(i), nil, after[i])
		case i >= newEnd:
			w.note(at(i), before[i], nil)
		default:
			w.values(at(i), before[i], after[i], nil)
		}
	}
}

func (w *walker) sameMembers(path Path, before, after []any) bool {
	if len(before) != len(after) {
		return false
	}
	item := path.with(Element{item: true})
	rest := slices.Clone(after)
	for _, member := range before {
		i := slices.IndexFunc(rest, func(other any) bool { return w.Same(item, member, other) })
		if i < 0 {
			return false
		}
		rest = slices.Delete(rest, i, i+1)
	}
	return true
}

func isUnordered(path Path) bool {
	isRoleRules := len(path) == 1 && path.LastKey() == "rules"
	return isRoleRules || slices.Contains(unorderedLists, path.LastKey())
}

func allMaps(list []any) bool {
	return !slices.ContainsFunc(list, func(item any) bool { _, isMap := item.(Object); return !isMap })
}
