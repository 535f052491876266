package health

import (
	_ "embed"
	"path"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/expression"
	"github.com/holdfast-gitops/holdfast/internal/fields"
)

//go:embed shipped.yaml
var shippedFile []byte

// shippedRule is what the conventions cannot tell about some kinds. The file explains the fields.
type shippedRule struct {
	Group   string        `json:"group"`
	Kinds   []string      `json:"kinds"`
	Reports bool          `json:"reports"`
	Quiet   bool          `json:"quiet"`
	Cases   []shippedCase `json:"cases"`
}

type shippedCase struct {
	When    string `json:"when"`
	State   State  `json:"state"`
	Message string `json:"message"`
}

var shippedRules = sync.OnceValue(func() (rules []shippedRule) {
	if err := yaml.UnmarshalStrict(shippedFile, &rules); err != nil {
		panic(err) // The file is part of the program, and a test reads it.
	}
	return rules
})

// shippedRuleFor returns the zero value for most kinds.
func shippedRuleFor(kind schema.GroupKind) shippedRule {
	for _, rule := range shippedRules() {
		if matching(kind.Group)(rule.Group) && (rule.Kinds == nil || slices.ContainsFunc(rule.Kinds, matching(kind.Kind))) {
			return rule
		}
	}
	return shippedRule{}
}

func matching(name string) func(pattern string) bool {
	return func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	}
}

// decide takes the first case that holds. One that reads an absent field does not hold.
func (r shippedRule) decide(live fields.Object) (Verdict, bool) {
	for _, c := range r.Cases {
		if holds, _ := expression.Holds(c.When, live); holds {
			return withDetail(Verdict{State: c.State, Message: c.Message, MayRecover: c.State == Degraded}, live), true
		}
	}
	return Verdict{}, false
}
