// Package inventory records which objects a path owns, as ConfigMaps that cli-utils reads.
//
// It goes past cli-utils' format in two ways that cli-utils ignores: IDs that
// its keys cannot hold go into binaryData, and a large inventory continues in
// further ConfigMaps.
package inventory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/cli-utils/pkg/common"
	cliinventory "sigs.k8s.io/cli-utils/pkg/inventory"
	"sigs.k8s.io/cli-utils/pkg/object"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	// idsKey holds, as JSON, the IDs that are not keys of data.
	idsKey = "holdfast-ids.json"
	// partsAnnotation, on the first ConfigMap, counts all of them.
	partsAnnotation = resource.Prefix + "parts"
	// partBytes leaves room for managedFields, which repeats every key.
	partBytes = 400 << 10
)

// Encode returns the ConfigMaps of an inventory, without a namespace. The first
// is named after the ID and carries cli-utils' label. Each object goes to the
// same ConfigMap as in previous, if it is there, so that no order of writing
// them, and no crash between two writes, can lose an entry.
func Encode(id string, objects object.ObjMetadataSet, previous []*corev1.ConfigMap) ([]*corev1.ConfigMap, error) {
	parts := distribute(objects, previous)
	configMaps := make([]*corev1.ConfigMap, len(parts))
	for i, part := range parts {
		configMap, err := encodePart(part)
		if err != nil {
			return nil, fmt.Errorf("encode inventory %s: %w", id, err)
		}
		configMap.Name = id + "-" + strconv.Itoa(i)
		configMaps[i] = configMap
	}
	configMaps[0].ObjectMeta = metav1.ObjectMeta{
		Name:        id,
		Labels:      map[string]string{common.InventoryLabel: id},
		Annotations: map[string]string{partsAnnotation: strconv.Itoa(len(parts))},
	}
	return configMaps, nil
}

func distribute(objects object.ObjMetadataSet, previous []*corev1.ConfigMap) []object.ObjMetadataSet {
	partOf := map[object.ObjMetadata]int{}
	for i, configMap := range previous {
		ids, _ := decodePart(configMap) // What cannot be read is placed anew.
		for _, id := range ids {
			partOf[id] = i
		}
	}
	parts := make([]object.ObjMetadataSet, max(len(previous), 1))
	sizes := make([]int, len(parts))
	place := func(i int, id object.ObjMetadata) {
		parts[i] = append(parts[i], id)
		sizes[i] += len(id.String()) + 16
	}
	var added object.ObjMetadataSet
	for _, id := range objects {
		if i, found := partOf[id]; found {
			place(i, id)
		} else {
			added = append(added, id)
		}
	}
	i := 0
	for _, id := range added {
		for sizes[i] >= partBytes {
			if i++; i == len(parts) {
				parts, sizes = append(parts, nil), append(sizes, 0)
			}
		}
		place(i, id)
	}
	for len(parts) > 1 && len(parts[len(parts)-1]) == 0 {
		parts = parts[:len(parts)-1]
	}
	return parts
}

func encodePart(objects object.ObjMetadataSet) (*corev1.ConfigMap, error) {
	var keyed object.ObjMetadataSet
	var others []resource.ID
	for _, id := range objects {
		parsed, err := object.ParseObjMetadata(id.String())
		if err == nil && parsed == id && len(validation.IsConfigMapKey(id.String())) == 0 {
			keyed = append(keyed, id)
		} else {
			others = append(others, resource.FromMetadata(id))
		}
	}
	storage := cliinventory.WrapInventoryObj(&unstructured.Unstructured{Object: map[string]any{}})
	if err := storage.Store(keyed, nil); err != nil {
		return nil, err
	}
	stored, err := storage.GetObject()
	if err != nil {
		return nil, err
	}
	configMap := &corev1.ConfigMap{}
	if configMap.Data, _, err = unstructured.NestedStringMap(stored.Object, "data"); err != nil || len(others) == 0 {
		return configMap, err
	}
	slices.SortFunc(others, resource.Compare)
	encoded, err := json.Marshal(others)
	configMap.BinaryData = map[string][]byte{idsKey: encoded}
	return configMap, err
}

// Decode returns the objects that the ConfigMaps of one inventory list. If a
// ConfigMap is damaged or missing, it returns what it could read and an error.
func Decode(configMaps []*corev1.ConfigMap) (object.ObjMetadataSet, error) {
	var objects object.ObjMetadataSet
	var damage error
	want := ""
	for _, configMap := range configMaps {
		want = cmp.Or(want, configMap.Annotations[partsAnnotation])
		ids, err := decodePart(configMap)
		if err != nil {
			damage = fmt.Errorf("ConfigMap %s is damaged: %w", configMap.Name, err)
		}
		objects = append(objects, ids...)
	}
	if count, err := strconv.Atoi(want); damage == nil && (err != nil || count > len(configMaps)) {
		damage = fmt.Errorf("only %d of its ConfigMaps exist", len(configMaps))
	}
	return objects, damage
}

func decodePart(configMap *corev1.ConfigMap) (object.ObjMetadataSet, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.ConfigMap{Data: configMap.Data})
	if err != nil {
		return nil, err
	}
	objects, err := cliinventory.WrapInventoryObj(&unstructured.Unstructured{Object: content}).Load()
	if err != nil {
		return nil, err
	}
	var others []resource.ID
	if encoded, found := configMap.BinaryData[idsKey]; found {
		err = json.Unmarshal(encoded, &others)
	}
	for _, id := range others {
		objects = append(objects, id.Metadata())
	}
	return objects, err
}
