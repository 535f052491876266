// Package outline puts items that name their parents into the order of a tree.
package outline

import "iter"

// Of yields each item once with its depth, after its parent, and keeps the order of siblings.
// An item whose parent is not there, or that begins a cycle, has the depth 0.
func Of[T any, Name comparable](items []T, names func(T) (own, parent Name)) iter.Seq2[T, int] {
	return func(yield func(T, int) bool) {
		present, children := map[Name]bool{}, map[Name][]int{}
		for i, item := range items {
			own, parent := names(item)
			present[own], children[parent] = true, append(children[parent], i)
		}
		done := make([]bool, len(items))
		var visit func(i, depth int) bool
		visit = func(i, depth int) bool {
			if done[i] {
				return true
			}
			done[i] = true
			own, _ := names(items[i])
			more := yield(items[i], depth)
			for _, child := range children[own] {
				more = more && visit(child, depth+1)
			}
			return more
		}
		for i, item := range items {
			if _, parent := names(item); !present[parent] && !visit(i, 0) {
				return
			}
		}
		for i := range items {
			if !visit(i, 0) {
				return
			}
		}
	}
}
