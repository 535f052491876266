package kube

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnItemGivesBackWhatTheServerSent(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, 100, 200 << 10, 1 << 20} {
		value := make([]byte, size)
		_, _ = random.Read(value)
		listed := fmt.Sprintf(`{"metadata":{"name":"a","namespace":"shop","resourceVersion":"7"},"data":{"key":"%x"}}`, value)
		var item Item
		require.NoError(t, json.Unmarshal([]byte(listed), &item))
		clear(item.JSON())
		assert.Equal(t, listed, string(item.JSON()))
		assert.Equal(t, "7", item.ResourceVersion)

		item.addType(ConfigMaps)
		assert.Equal(t, `{"apiVersion":"v1","kind":"ConfigMap",`+listed[1:], string(item.JSON()))
	}
}
