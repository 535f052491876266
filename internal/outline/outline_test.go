package outline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachItemComesOnceAndAfterItsParent(t *testing.T) {
	for items, want := range map[string]string{
		"b a":             "b0 a0",
		"c<b d<a b<a a e": "a0 d1 b1 c2 e0",
		"a<gone b<a":      "a0 b1",
		"a<b b<a c<c d":   "d0 a0 b1 c0",
	} {
		var got []string
		for item, depth := range Of(strings.Fields(items), func(item string) (own, parent string) {
			own, parent, _ = strings.Cut(item, "<")
			return own, parent
		}) {
			got = append(got, fmt.Sprint(item[:1], depth))
		}
		assert.Equal(t, want, strings.Join(got, " "), items)
	}
}
