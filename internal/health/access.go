package health

import (
	"strconv"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// valueAt returns nil where an object has nothing, or another shape than the keys expect.
func valueAt(obj fields.Object, keys ...string) any {
	value, _ := fields.Get(obj, fields.Keys(keys...))
	return value
}

// numberAt reads a whole number, which some operators write as a string.
func numberAt(obj fields.Object, keys ...string) (int64, bool) {
	switch value := valueAt(obj, keys...).(type) {
	case int64:
		return value, true
	case string:
		number, err := strconv.ParseInt(value, 10, 64)
		return number, err == nil
	}
	return 0, false
}

// countAt reads a number that is left out when it is zero.
func countAt(obj fields.Object, keys ...string) int64 {
	number, _ := numberAt(obj, keys...)
	return number
}

func isTrueAt(obj fields.Object, keys ...string) bool {
	value := valueAt(obj, keys...)
	return value == true || value == "true"
}

// objectsIn returns the items of a list that are objects.
func objectsIn(value any) (objects []fields.Object) {
	items, _ := value.([]any)
	for _, item := range items {
		if obj, ok := item.(fields.Object); ok {
			objects = append(objects, obj)
		}
	}
	return objects
}
