package config

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/expression"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// A file's different expressions are each compiled and kept, and a path's rules are stored with its settings.
const maxExpressions, maxHealthRules = 500, 100

// HealthRule judges the objects of a kind, in any version, with expressions in CEL. Only Current is required.
type HealthRule struct {
	Group string `json:"group,omitzero"`
	// Kind is empty for all kinds of the group.
	Kind       string `json:"kind,omitzero"`
	InProgress string `json:"inProgress,omitzero"`
	Failed     string `json:"failed,omitzero"`
	Current    string `json:"current,omitzero"`
}

// GroupKind returns what the rule is for.
func (r HealthRule) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

// Covers reports whether the rule is for the kind, in any letter case, or for its whole group.
func (r HealthRule) Covers(kind schema.GroupKind) bool {
	return r.Group == kind.Group && (r.Kind == "" || strings.EqualFold(r.Kind, kind.Kind))
}

// LoadCommonHealth returns the rules that all paths start with: those at the top of the named file and under its defaults.
// It takes a file that lists no paths, so that rules can be tried by themselves.
func LoadCommonHealth(fsys fs.FS, file string) ([]HealthRule, error) {
	text, err := readText(fsys, file)
	if err != nil {
		return nil, err
	}
	p := &parser{file: file, pathsOptional: true}
	var common Path
	for _, set := range p.parse(text).defaults.settings {
		set(&common)
	}
	return common.Health, p.problems.Err()
}

// addHealthRules puts rules in front of the inherited ones, and drops those that they cover.
// So the first rule of a path that covers a kind is the one in force.
func addHealthRules(p *Path, rules []HealthRule) {
	inherited := slices.DeleteFunc(slices.Clone(p.Health), func(old HealthRule) bool {
		return slices.ContainsFunc(rules, func(rule HealthRule) bool { return rule.Covers(old.GroupKind()) })
	})
	p.Health = slices.Concat(rules, inherited)
}

// healthRules returns the rules for one kind before those for a whole group, and otherwise in an order that ignores the file's.
func (f field) healthRules() (rules []HealthRule) {
	lines := map[schema.GroupKind]int{}
	for i, item := range f.items() {
		if i == maxHealthRules {
			f.parser.problemf(item.node.Line, "more than %d health rules are listed; move some to the paths that need them", maxHealthRules)
			break
		}
		if item.node.Kind != yaml.MappingNode {
			f.parser.problemf(item.node.Line, "a health rule must be a mapping; give it apiVersion, kind and current")
			continue
		}
		rule := item.healthRule()
		if first, repeated := lines[rule.GroupKind()]; repeated {
			f.parser.problemf(item.node.Line, "%s already has a health rule at line %d; keep one, which holds for every version",
				rule.subject(), first)
		}
		lines[rule.GroupKind()] = item.node.Line
		rules = append(rules, rule)
	}
	slices.SortFunc(rules, func(a, b HealthRule) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(b.Kind, a.Kind)) })
	return rules
}

var (
	apiVersionForm = lazy.MustCompile(`^(v1|[a-z0-9][-.a-z0-9]*/[^/\s]+)$`)
	kindForm       = lazy.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)
)

func (f field) healthRule() (rule HealthRule) {
	for key, node := range yamldoc.Pairs(f.node) {
		value := field{f.parser, key.Value, node}
		if key.Value != "apiVersion" && key.Value != "current" && node.Kind == yaml.ScalarNode && yamldoc.Text(node) == "" {
			continue // To Flux, an empty one is left out.
		}
		switch key.Value {
		case "apiVersion":
			rule.Group = convert(value, "a group with a version, like cert-manager.io/v1", func(text string) (string, bool) {
				return resource.GroupOf(text), apiVersionForm.MatchString(text)
			})
		case "kind":
			rule.Kind = convert(value, "one kind, like Certificate, or leave it out for the whole group", func(text string) (string, bool) {
				return text, kindForm.MatchString(text)
			})
		case "inProgress":
			rule.InProgress = value.expression()
		case "failed":
			rule.Failed = value.expression()
		case "current":
			rule.Current = value.expression()
		default:
			f.parser.unknownKey(key, []string{"apiVersion", "kind", "inProgress", "failed", "current"})
		}
	}
	if yamldoc.Field(f.node, "apiVersion") == nil {
		f.parser.problemf(f.node.Line, "this health rule has no apiVersion; add a key like apiVersion: cert-manager.io/v1")
	}
	if yamldoc.Field(f.node, "current") == nil {
		f.parser.problemf(f.node.Line, "this health rule has no current; add a key like current: status.phase == 'Ready'")
	}
	return rule
}

func (f field) expression() string {
	// Read as a tag, the first term of "!a && b" would be lost without a word.
	if f.node.Style&yaml.TaggedStyle != 0 && f.node.Tag != "!!str" {
		f.parser.problemf(f.node.Line, "%s starts with !, which YAML reads as a tag; put the expression in quotes", f.key)
		return ""
	}
	text, ok := f.text("an expression in CEL, like status.phase == 'Ready'")
	if !ok {
		return ""
	}
	if f.parser.expressions == nil {
		f.parser.expressions = map[string]bool{}
	}
	if f.parser.expressions[text] = true; len(f.parser.expressions) > maxExpressions {
		f.parser.problemf(f.node.Line, "the file has more than %d different expressions; share rules among kinds", maxExpressions)
	} else if err := expression.Check(text); err != nil {
		f.parser.problemf(f.node.Line, "%s cannot be used: %v", f.key, err)
	}
	return text
}

func (r HealthRule) subject() string {
	if r.Kind == "" {
		return "*." + cmp.Or(r.Group, "core")
	}
	return r.GroupKind().String()
}

// healthAsText names each rule with a short digest of its expressions, which are too long to show.
func healthAsText(rules []HealthRule) string {
	var texts []string
	for _, rule := range rules {
		texts = append(texts, rule.subject()+" "+digest.Of(strings.Join([]string{rule.InProgress, rule.Failed, rule.Current}, "\x00"))[:6])
	}
	return list(texts)
}
