package fields

import "slices"

// Find lists the entries of maps, at any depth, that match. To remove one moves no other. Matches must not keep the path.
func Find(obj Object, matches func(path Path, value any) bool) (found []Path) {
	var search func(path Path, value any)
	search = func(path Path, value any) {
		switch value := value.(type) {
		case Object:
			for key, child := range value {
				if at := append(path, Element{key: key}); matches(at, child) {
					found = append(found, slices.Clone(at))
				} else {
					search(at, child)
				}
			}
		case []any:
			for i, item := range value {
				search(append(path, Element{item: true, index: i}), item)
			}
		}
	}
	search(make(Path, 0, 16), obj)
	return found
}
