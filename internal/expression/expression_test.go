package expression

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

var sample = fields.Object{
	"kind": "Cart",
	"data": fields.Object{"word": "aGk=", "long": strings.Repeat("x", 20_000)},
	"status": fields.Object{
		"phase": "Ready", "count": int64(2), "conditions": []any{fields.Object{"type": "Ready", "status": "True"}},
	},
}

func TestExpressionsOfFluxsDialect(t *testing.T) {
	for text, want := range map[string]bool{
		"status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')": true,
		"status.conditions.exists(e, e.type == 'Stalled')":                          false,
		"status.?absent.orValue('') == '' && !has(status.absent)":                   true,
		"status.count > 1.5 && size(status.conditions) == 1.0":                      true,
		"status.phase.lowerAscii() == 'ready' && kind.matches('^C')":                true,
		"sets.contains(['Ready', 'Done'], [status.phase])":                          true,
		"string(base64.decode(data.word)) == 'hi'":                                  true,
		"type(status.count) == int && status.phase in ['Ready', 1]":                 true,
		"'aaa'.replace('a', 'b') + 'aaa'.replace('a', 'b', 1) == 'bbbbaa'":          true,
		"['a', 'b'].join('-') + ['a', 'b'].join() == 'a-bab'":                       true,
	} {
		holds, err := Holds(text, sample)
		require.NoError(t, err, text)
		assert.Equal(t, want, holds, text)
	}
}

func TestCheckRefusesWhatCanNeverWork(t *testing.T) {
	for text, want := range map[string]string{
		"status.phase = 'Ready'":              "not valid CEL at 1:14",
		"'Ready'":                             "its result has the type string",
		"size(status.conditions)":             "its result has the type int",
		"status.conditions.filter(e, e.good)": "its result has the type list",
		"status.conditions.any(e, e.good)":    "undeclared reference to 'any'",
		strings.Repeat("a || ", 1000) + "a":   "longer than 4096 bytes",
	} {
		assert.ErrorContains(t, Check(text), want, text)
	}
}

func TestEvaluationFailsOrIsCutOff(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for text, want := range map[string]string{
		"status.absent == 1": "no such key: absent",
		"spec.size == 1":     "no such attribute",
		"status.phase":       "its result has the type string",
		strings.Repeat(ten+".all(a, ", 8) + "a >= 0" + strings.Repeat(")", 8): "cost limit exceeded",
		"['ab']" + strings.Repeat(".map(a, a + a)", 40) + ".size() > 0":       "limit exceeded",
		"[[1]]" + strings.Repeat(".map(a, [a, a])", 40) + ".all(a, a == a)":   "limit exceeded",
		"data.long.replace('x', data.long) != ''":                             "the result of replace is too long",
		"data.long.substring(0, 100).split('').join(data.long) != ''":         "the result of join is too long",
	} {
		_, err := Holds(text, sample)
		assert.ErrorContains(t, err, want, text)
	}
}
