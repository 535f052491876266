package lazy

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFirstUseCompiles(t *testing.T) {
	r := &Regexp{pattern: `(\d+)`}
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() { assert.Equal(t, "a<12>", r.ReplaceAllString("a12", "<$1>")) })
	}
	users.Wait()
}

func TestWrongPatternFailsEveryTest(t *testing.T) {
	assert.Panics(t, func() { MustCompile(`(`) })
}
