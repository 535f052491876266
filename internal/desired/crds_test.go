package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestOurCRDsDecideTheVersionsOfTheirKinds(t *testing.T) {
	own := CRDs{{Group: "shop.io", Kind: "Cart"}: {ID: resource.ID{Name: "carts.shop.io"}, Versions: []string{"v2"}}}
	told := own.AddTo([]string{"shop.io/v0", "shop.io/v0/Cart", "shop.io/v1", "shop.io/v1/Cart", "shop.io/v1/Till", "v1", "v1/Pod"})
	assert.Equal(t, []string{"shop.io/v1", "shop.io/v1/Till", "shop.io/v2", "shop.io/v2/Cart", "v1", "v1/Pod"}, told)
	assert.True(t, own.AreIn(told))
	assert.False(t, own.AreIn([]string{"v1", "v1/Pod"}))
}

func TestAPIThatDoesNotAnswerKeepsItsKinds(t *testing.T) {
	before := []string{
		"down.io/v1", "down.io/v1/A", "down.io/v1beta1", "down.io/v1beta1/B",
		"gone.io/v1", "gone.io/v1/C", "up.io/v1", "up.io/v1/D",
	}
	assert.Equal(t, []string{"down.io/v1", "down.io/v1/A", "up.io/v1", "up.io/v1/E"},
		WithUnanswered([]string{"down.io/v1", "up.io/v1", "up.io/v1/E"}, before))
}
