package fields

import "slices"

// Undeclared returns the outermost fields and list items that the merged object has, and the payload lacks.
func (d Differ) Undeclared(payload, merged Object) (found []Path) {
	add := func(path Path) {
		if path != nil && !slices.ContainsFunc(found, path.Is) {
			found = append(found, path)
		}
	}
	for _, extra := range d.Diff(payload, merged) {
		list := extra.Path.BeforePositions()
		if len(list) == len(extra.Path) {
			if extra.Op == Added {
				add(FirstMissing(payload, extra.Path))
			}
			continue
		}
		// With a repeated key, items are compared by position, which does not tell which of them are the payload's.
		declared, _ := Get(payload, list)
		all, _ := Get(merged, list)
		declaredItems, _ := declared.([]any)
		items, _ := all.([]any)
		for i, item := range items {
			path := list.with(Element{item: true, index: i})
			if !slices.ContainsFunc(declaredItems, func(own any) bool { return d.Satisfies(path, own, item) }) {
				add(path)
			}
		}
	}
	return found
}

// FirstMissing returns the outermost part of the path that the object lacks, or nil.
func FirstMissing(obj Object, path Path) Path {
	for depth := 1; depth <= len(path); depth++ {
		if !Has(obj, path[:depth]) {
			return path[:depth]
		}
	}
	return nil
}
