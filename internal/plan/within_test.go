package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestABoundedPlanLosesFieldsBeforeItLosesSteps(t *testing.T) {
	large := Step{Path: "large", Action: Update, Changes: make([]fields.Change, 500)}
	small := Step{Path: "small", Action: Update, Changes: make([]fields.Change, 1)}
	whole := Plan{Steps: []Step{large, small, {Path: "last", Action: Delete, Reason: strings.Repeat("x", 1000)}}, Unchanged: 7}

	fitted, omitted := Within(whole, 1<<20)
	assert.Equal(t, whole, fitted)
	assert.Zero(t, omitted)

	fitted, omitted = Within(whole, 2000)
	require.Len(t, fitted.Steps, 3)
	assert.Zero(t, omitted)
	assert.Equal(t, Step{Path: "large", Action: Update, Reason: "its fields are too many to show"}, fitted.Steps[0])
	assert.Equal(t, small, fitted.Steps[1])

	fitted, omitted = Within(whole, 600)
	assert.Len(t, fitted.Steps, 2)
	assert.Equal(t, 1, omitted)
}
