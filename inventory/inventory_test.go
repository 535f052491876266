package inventory

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/object"
)

func role(name string) object.ObjMetadata {
	return object.ObjMetadata{GroupKind: schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}, Namespace: "shop", Name: name}
}

func TestNamesThatKeysCannotHoldComeBackWhole(t *testing.T) {
	objects := object.ObjMetadataSet{
		role("plain"), role("a:b"), role("a_b"), role("a__b"), role("a b"), role("ü"), role(strings.Repeat("x", 253)),
	}
	configMaps, err := Encode("id", objects, nil)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"shop_plain_rbac.authorization.k8s.io_Role": "", "shop_a__b_rbac.authorization.k8s.io_Role": ""},
		configMaps[0].Data)
	decoded, err := Decode(configMaps)
	require.NoError(t, err)
	assert.ElementsMatch(t, objects, decoded)
}

func TestLargeInventoryIsSplitAndEntriesStayInTheirPart(t *testing.T) {
	var objects object.ObjMetadataSet
	for i := range 30000 {
		objects = append(objects, role(fmt.Sprint("role-", i)))
	}
	before, err := Encode("id", objects, nil)
	require.NoError(t, err)
	require.Greater(t, len(before), 2)
	for _, configMap := range before {
		encoded, err := json.Marshal(configMap)
		require.NoError(t, err)
		assert.Less(t, len(encoded), 512<<10)
	}
	after, err := Encode("id", objects[1:], before)
	require.NoError(t, err)
	assert.Equal(t, before[1:], after[1:])
	decoded, err := Decode(after)
	require.NoError(t, err)
	assert.Len(t, decoded, len(objects)-1)

	_, err = Decode(after[:len(after)-1])
	assert.Error(t, err, "a part is missing")
	_, err = Decode(after[1:])
	assert.Error(t, err, "the first part is missing")
}
