package admission

import (
	"math/rand/v2"
	"slices"
	"testing"

	"cel.dev/cel-go/cel"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestPolicyFreesTheFieldsThatDriftIgnores(t *testing.T) {
	env, err := cel.NewEnv(cel.Variable("before", cel.DynType), cel.Variable("after", cel.DynType))
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 0))
	value := func() string { return []string{"a", "a", "a", "a", "a", "a", "a", "b"}[random.IntN(8)] }
	object := func() fields.Object {
		data := fields.Object{"one": value(), `odd "key"`: value()}
		if value() == "b" {
			data["other"] = "x"
		}
		containers := []any{
			fields.Object{"name": "app", "image": value(), "port": value()}, fields.Object{"name": "side", "image": value()},
		}
		return fields.Object{"data": data, "spec": fields.Object{"size": value(), "containers": containers}}
	}
	for _, texts := range [][]string{
		{"data"}, {"data.one", "spec.size"}, {`data["o*"]`}, {`data["odd \"key\""]`}, {"spec.containers[app].image", "data.other"},
		{"spec.containers[*].image"}, {"spec.containers[side]"}, {"*.size"},
	} {
		free, patterns := &freeFields{}, []fields.Pattern{}
		for _, text := range texts {
			patterns = append(patterns, fields.MustPattern(text))
			free.add(fields.MustPattern(text), "true")
		}
		compiled, issues := env.Compile(free.sameBut("before", "after", 0))
		require.NoError(t, issues.Err())
		program, err := env.Program(compiled)
		require.NoError(t, err)
		for range 200 {
			before, after := object(), object()
			drifts := slices.ContainsFunc(fields.Differ{}.Diff(before, after), func(d fields.Difference) bool {
				return !slices.ContainsFunc(patterns, func(p fields.Pattern) bool { return p.Covers(d.Path) })
			})
			allowed, _, err := program.Eval(map[string]any{"before": before, "after": after})
			require.NoError(t, err)
			require.Equal(t, !drifts, allowed.Value(), "%v: %v -> %v", texts, before, after)
		}
	}
}
