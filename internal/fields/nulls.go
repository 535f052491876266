package fields

// Nulls lists the entries of maps that are null, at any depth. To remove one moves no other.
func Nulls(obj Object) []Path { return nullsIn(nil, obj, nil) }

func nullsIn(path Path, value any, found []Path) []Path {
	switch value := value.(type) {
	case Object:
		for key, child := range value {
			switch child.(type) {
			case nil:
				found = append(found, path.with(Element{key: key}))
			case Object, []any:
				found = nullsIn(path.with(Element{key: key}), child, found)
			}
		}
	case []any:
		for i, item := range value {
			found = nullsIn(path.with(Element{item: true, index: i}), item, found)
		}
	}
	return found
}
