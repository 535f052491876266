package kube

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestWarningsAreLoggedOnceInBoundedMemory(t *testing.T) {
	var warned warnedObjects
	for i := range 2*maxWarned + 1 {
		id := resource.ID{Kind: "Job", Name: strconv.Itoa(i)}
		require.True(t, warned.add(id))
		require.False(t, warned.add(id))
		require.LessOrEqual(t, len(warned.ids), maxWarned)
	}
}
