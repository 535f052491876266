package resource

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// Decode reads an object, with whole numbers as int64.
func Decode(data []byte) (fields.Object, error) {
	var obj fields.Object
	if err := json.Unmarshal(data, &obj); err != nil {
		return nil, fmt.Errorf("decode object: %w", err)
	}
	return obj, nil
}

// Encode writes an object as compact JSON with sorted keys.
func Encode(obj fields.Object) []byte {
	data, _ := json.Marshal(obj) // Decoded JSON always encodes.
	return data
}

// Text returns the string at the keys, or "".
func Text(obj fields.Object, keys ...string) string {
	value, _ := fields.Get(obj, fields.Keys(keys...))
	text, _ := value.(string)
	return text
}

// Map returns the map at the keys, not a copy, or nil.
func Map(obj fields.Object, keys ...string) fields.Object {
	value, _ := fields.Get(obj, fields.Keys(keys...))
	entries, _ := value.(fields.Object)
	return entries
}

// Annotations returns the object's annotations, not a copy.
func Annotations(obj fields.Object) fields.Object { return Map(obj, "metadata", "annotations") }

// Labels returns the object's labels, not a copy.
func Labels(obj fields.Object) fields.Object { return Map(obj, "metadata", "labels") }

// Annotation returns one annotation, or "".
func Annotation(obj fields.Object, key string) string {
	return Text(obj, "metadata", "annotations", key)
}

// Version returns the object's resourceVersion.
func Version(obj fields.Object) string { return Text(obj, "metadata", "resourceVersion") }

// UID returns the object's UID.
func UID(obj fields.Object) string { return Text(obj, "metadata", "uid") }

// IsTerminating reports whether the object is deleted and waits for its finalizers.
func IsTerminating(obj fields.Object) bool { return Text(obj, "metadata", "deletionTimestamp") != "" }

// IsCopy reports whether the object carries the marks of another one.
func IsCopy(id ID, live fields.Object) bool {
	identity := Annotation(live, IdentityAnnotation)
	return identity != "" && identity != id.Key()
}

// PathOf returns the path of this instance that the live object's own marks
// name as its owner, or "".
func (i Instance) PathOf(id ID, live fields.Object) string {
	path := Annotation(live, PathAnnotation)
	if Annotation(live, IdentityAnnotation) != id.Key() || Annotation(live, InventoryAnnotation) != i.InventoryID(path) {
		return ""
	}
	return path
}
