package expression

import (
	"math"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// Expressions come from the repository and run in the daemon, so their time and memory are bounded.
const (
	maxLength = 4096
	// maxCost is in CEL's units, of about one operation each.
	maxCost = 100_000
	// maxElements bounds the size of any one value.
	maxElements = 1_000_000
	// maxBuiltText bounds the result of replace and join, in bytes.
	maxBuiltText = 1 << 20
)

func programLimits() []cel.ProgramOption {
	return []cel.ProgramOption{cel.CostTracking(costBySize{}), cel.CostLimit(maxCost), cel.MemoryLimit(maxElements)}
}

// costBySize charges a call for the size of its arguments. CEL's own table goes by types, which an unchecked program lacks.
type costBySize struct{}

func (costBySize) CallCost(_, _ string, args []ref.Val, _ ref.Val) *uint64 {
	const elementsPerUnit = 10
	cost := uint64(1)
	for _, arg := range args {
		if sized, ok := arg.(traits.Sizer); ok {
			size, _ := sized.Size().(types.Int)
			cost += uint64(size) / elementsPerUnit
		}
	}
	return &cost
}

// environmentLimits rebinds the two functions whose result can be the product of their arguments'
// sizes, because the limits of a program are checked only after a call has returned.
func environmentLimits() []cel.EnvOption {
	text, texts := cel.StringType, cel.ListType(cel.StringType)
	return []cel.EnvOption{
		cel.Function("replace",
			cel.MemberOverload("string_replace_string_string", []*cel.Type{text, text, text}, text, cel.FunctionBinding(replace)),
			cel.MemberOverload("string_replace_string_string_int", []*cel.Type{text, text, text, cel.IntType}, text,
				cel.FunctionBinding(replace))),
		cel.Function("join", cel.MemberOverload("list_join_string", []*cel.Type{texts, text}, text, cel.BinaryBinding(join))),
	}
}

func replace(args ...ref.Val) ref.Val {
	text, old, with := string(args[0].(types.String)), string(args[1].(types.String)), string(args[2].(types.String))
	times := math.MaxInt
	if len(args) == 4 && args[3].(types.Int) >= 0 {
		times = int(args[3].(types.Int))
	}
	if min(times, strings.Count(text, old))*len(with) > maxBuiltText {
		return types.NewErr("the result of replace is too long")
	}
	return types.String(strings.Replace(text, old, with, times))
}

func join(list, separator ref.Val) ref.Val {
	between := string(separator.(types.String))
	var parts []string
	for items := list.(traits.Lister).Iterator(); items.HasNext() == types.True; {
		part, isText := items.Next().(types.String)
		if !isText {
			return types.NewErr("join takes a list of strings")
		}
		parts = append(parts, string(part))
	}
	if len(parts)*len(between) > maxBuiltText {
		return types.NewErr("the result of join is too long")
	}
	return types.String(strings.Join(parts, between))
}
