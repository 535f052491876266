package fields

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestMergeDropsWhatWasOursAloneAndKeepsTheRest(t *testing.T) {
	parse := func(text string) (obj Object) {
		require.NoError(t, yaml.Unmarshal([]byte(text), &obj))
		return obj
	}
	live := parse(`
metadata:
  managedFields:
    - {manager: us, operation: Apply, fieldsV1: {"f:spec": {"f:old": {}, "f:both": {}, "f:whole": {}, "f:tls": {"f:name": {}},
        "f:env": {'k:{"name":"A"}': {".": {}, "f:name": {}}, 'k:{"name":"B"}': {".": {}, "f:name": {}}}}}}
    - {manager: other, operation: Update, fieldsV1: {"f:spec": {"f:both": {}, "f:env": {'k:{"name":"X"}': {".": {}, "f:name": {}}}}}}
spec: {old: 1, both: 1, default: 1, whole: {a: 1}, tls: {name: a}, env: [{name: A, default: 1}, {name: X}, {name: B}]}`)
	for _, c := range []struct {
		payload, want string
		empties       bool
	}{
		{"{new: 1}", "{new: 1, both: 1, default: 1, env: [{name: X}]}", false},
		{"{whole: {}, env: [{name: A}]}", "{whole: {}, both: 1, default: 1, env: [{name: A, default: 1}, {name: X}]}", false},
		{
			"{tls: {}, env: [{name: A}, {name: B}, {name: A, value: b}]}",
			"{tls: {}, both: 1, default: 1, env: [{name: A}, {name: X}, {name: B}, {name: A, value: b}]}", true,
		},
	} {
		handover, payload := OwnershipOf(live).HandoverTo("us", "v1"), parse("spec: "+c.payload)
		assert.Equal(t, parse(c.want), handover.Merged(live, payload)["spec"], c.payload)
		assert.Equal(t, c.empties, handover.Empties(payload), c.payload)
	}
}
