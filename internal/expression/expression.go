// Package expression compiles and evaluates CEL conditions on an object, in the dialect of Flux's health checks: the object's
// top-level fields are the variables, and optional types and the extensions for strings, sets and encoders are there.
package expression

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"k8s.io/utils/lru"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.DefaultUTCTimeZone(true), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(),
		ext.Strings(), ext.Sets(), ext.Encoders(),
	}
	return cel.NewEnv(append(options, environmentLimits()...)...)
})

// programs holds what was compiled, by its text, so that settings can hold plain text and stay comparable.
var programs = lru.New(1024)

// Check compiles an expression, and returns what is wrong with it, worded as "cause; next step".
func Check(text string) error {
	_, err := compiled(text)
	return err
}

// Holds evaluates an expression on an object. The error may repeat a value of the object.
func Holds(text string, obj fields.Object) (bool, error) {
	program, err := compiled(text)
	if err != nil {
		return false, err
	}
	value, _, err := program.Eval(obj)
	if err != nil {
		return false, err
	}
	result, isBoolean := value.(types.Bool)
	if !isBoolean {
		return false, notBoolean(value.Type().TypeName())
	}
	return bool(result), nil
}

func compiled(text string) (cel.Program, error) {
	if program, found := programs.Get(text); found {
		return program.(cel.Program), nil
	}
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	if len(text) > maxLength {
		return nil, fmt.Errorf("it is longer than %d bytes; shorten it", maxLength)
	}
	parsed, issues := env.Parse(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("it is not valid CEL at %d:%d (%s); correct the expression",
			first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if err := checkTypes(env, text, parsed); err != nil {
		return nil, err
	}
	program, err := env.Program(parsed, programLimits()...)
	if err != nil {
		return nil, fmt.Errorf("%w; correct the expression", err)
	}
	programs.Add(text, program)
	return program, nil
}

// checkTypes refuses only what can never give a boolean. The program itself runs unchecked, as in Flux,
// so the checker's other complaints, such as that about comparing 1 with 1.0, do not apply to it.
func checkTypes(env *cel.Env, text string, parsed *cel.Ast) error {
	var variables []cel.EnvOption
	for _, identifier := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if _, isType := env.CELTypeProvider().FindIdent(identifier.AsIdent()); !isType {
			variables = append(variables, cel.Variable(identifier.AsIdent(), cel.DynType))
		}
	}
	declared, err := env.Extend(variables...)
	if err != nil {
		return fmt.Errorf("%w; correct the expression", err)
	}
	checked, issues := declared.Compile(text)
	if issues.Err() != nil {
		for _, issue := range issues.Errors() {
			if cause, _, _ := strings.Cut(issue.Message, " (in container"); strings.HasPrefix(cause, "undeclared reference") {
				return errors.New(cause + "; check the function's name and its arguments")
			}
		}
		return nil
	}
	if result := checked.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return notBoolean(result.String())
	}
	return nil
}

func notBoolean(typeName string) error {
	return fmt.Errorf("its result has the type %s; write a condition that is true or false, like status.phase == 'Ready'", typeName)
}
