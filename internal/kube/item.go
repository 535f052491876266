package kube

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Item is a live object. The watches' items are the largest part of a daemon's heap, so
// each keeps the server's JSON compressed. To unpack that is much quicker than to decode it.
type Item struct {
	metav1.TypeMeta
	itemMeta
	packed []byte
}

// itemMeta takes a quarter of the room of an ObjectMeta, and there is one for each watched object.
type itemMeta struct {
	Name, Namespace, ResourceVersion string
	UID                              types.UID
}

// commonText is what nearly every watched object has. As the dictionary, it helps most with the small ones.
const commonText = `{"kind":"","apiVersion":"v1","metadata":{"name":"","namespace":"","uid":"","resourceVersion":"","generation":1,` +
	`"creationTimestamp":"20","labels":{"app.kubernetes.io/name":"","` + resource.InstanceLabel + `":""},` +
	`"annotations":{"` + resource.InventoryAnnotation + `":"holdfast-","` + resource.IdentityAnnotation + `":"",` +
	`"` + resource.PathAnnotation + `":""},"managedFields":[{"manager":"` + resource.Manager + `","operation":"Apply",` +
	`"apiVersion":"v1","time":"20","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{` +
	`"f:` + resource.InventoryAnnotation + `":{},"f:` + resource.IdentityAnnotation + `":{},"f:` + resource.PathAnnotation + `":{}},` +
	`"f:labels":{"f:` + resource.InstanceLabel + `":{}}},"f:spec":{"k:{\"name\":\"":{".":{},"f:name":{}}}}}]},` +
	`"spec":{},"status":{"conditions":[{"type":"","status":"True","lastTransitionTime":"20","reason":"","message":""}]}}`

// Valid options cannot fail.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		packer, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false),
			zstd.WithEncoderDictRaw(0, []byte(commonText)))
		return packer
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		unpacker, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderDictRaw(0, []byte(commonText)))
		return unpacker
	})
)

// pack returns a slice without room to spare.
func pack(data []byte) []byte { return slices.Clone(packer().EncodeAll(data, nil)) }

// JSON returns a new copy of what the server sent.
func (i *Item) JSON() []byte {
	data, _ := unpacker().DecodeAll(i.packed, nil) // Only pack makes these bytes.
	return data
}

// Object decodes the item anew at each call. It returns nil for nil.
func (i *Item) Object() fields.Object {
	if i == nil {
		return nil
	}
	object, _ := resource.Decode(i.JSON()) // An item is only made from valid JSON.
	return object
}

// ID returns the item's ID, given its kind.
func (i *Item) ID(kind Kind) resource.ID {
	return resource.ID{Group: kind.Group, Kind: kind.Kind, Namespace: i.Namespace, Name: i.Name}
}

// UnmarshalJSON does not keep data.
func (i *Item) UnmarshalJSON(data []byte) error {
	var head struct {
		metav1.TypeMeta
		Metadata itemMeta
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	*i = Item{TypeMeta: head.TypeMeta, itemMeta: head.Metadata, packed: pack(data)}
	return nil
}

// addType puts back the kind and version that lists of built-in kinds leave out.
func (i *Item) addType(kind Kind) {
	if i.Kind == "" {
		i.packed = pack(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,%s`, kind.GroupVersion().String(), kind.Kind, i.JSON()[1:]))
	}
}

// GetObjectMeta is for client-go's reflector.
func (m *itemMeta) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Name: m.Name, Namespace: m.Namespace, ResourceVersion: m.ResourceVersion, UID: m.UID}
}

// DeepCopyObject shares the content, which nobody changes.
func (i *Item) DeepCopyObject() runtime.Object { return new(*i) }
