package resource

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestOnlyTheLooserMarkCountsAsLifted(t *testing.T) {
	marked := func(text string) fields.Object {
		key, value, _ := strings.Cut(text, ": ")
		return fields.Object{"metadata": fields.Object{"annotations": fields.Object{key: value}}}
	}
	const keeps, confirms = helmResourcePolicy + ": keep", argoSyncOptions + ": Prune=confirm"
	for _, c := range [][2]string{
		{keeps, ""}, {confirms, ""}, {keeps, confirms}, {"", fluxForce + ": enabled"}, {"", fluxDriftDetection + ": disabled"},
		{"", fluxApply + ": Merge"}, {fluxApply + ": Merge", fluxApply + ": IfNotPresent"},
	} {
		assert.Len(t, LiftedMarks(marked(c[0]), marked(c[1])), 1, c)
		assert.Empty(t, LiftedMarks(marked(c[1]), marked(c[0])), c)
	}
	assert.Empty(t, LiftedMarks(marked(keeps), marked(fluxPrune+": disabled")))
}
