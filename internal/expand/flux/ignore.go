package flux

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/fluxcd/pkg/apis/kustomize"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// maxAlternatives limits the rules that the regular expressions of one target become.
const maxAlternatives = 64

// maxIgnoreRules bounds those of one child, which are stored with its settings.
const maxIgnoreRules = 1000

var (
	plainKey       = lazy.MustCompile(`^[A-Za-z_][\w-]*$`)
	pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")
)

// ignore adds one of Flux's rules to ignoreFields. It refuses one that could only be made wider or narrower.
func (c *child) ignore(field string, pointers []string, target *kustomize.Selector) error {
	if len(c.Settings.IgnoreFields) > maxIgnoreRules {
		return fmt.Errorf("it has more than %d rules for ignored fields; use fewer", maxIgnoreRules)
	}
	var patterns []fields.Pattern
	for _, pointer := range pointers {
		pattern, err := fields.ParsePattern(fieldPath(pointer))
		if err != nil {
			return fmt.Errorf("%s.paths has %q; write a JSON pointer like /spec/replicas", field, pointer)
		}
		patterns = append(patterns, pattern)
	}
	if target == nil {
		target = &kustomize.Selector{}
	}
	if target.LabelSelector != "" || target.AnnotationSelector != "" {
		return unsupported(field+".target with a labelSelector or annotationSelector", "select by kind and name")
	}
	groups, kinds, namespaces, names := exactly(target.Group), exactly(target.Kind), globsOf(target.Namespace), globsOf(target.Name)
	if count := len(groups) * len(kinds) * len(namespaces) * len(names); count == 0 || count > maxAlternatives {
		return unsupported("the regular expression in "+field+".target", "use a few alternatives, and .* only in a name or namespace")
	}
	rules := slices.Clone(c.Settings.IgnoreFields)
	for _, group := range groups {
		for _, kind := range kinds {
			for _, namespace := range namespaces {
				for _, name := range names {
					rules = append(rules, config.IgnoreRule{Group: group, Kind: kind, Namespace: namespace, Name: name, Fields: patterns})
				}
			}
		}
	}
	c.Settings.IgnoreFields = rules
	return nil
}

// fieldPath returns the field path for a JSON pointer, or "". The empty pointer is the whole object.
func fieldPath(pointer string) (path string) {
	if pointer == "" {
		return "[*]"
	}
	rest, rooted := strings.CutPrefix(pointer, "/")
	for key := range strings.SplitSeq(rest, "/") {
		switch key = pointerEscapes.Replace(key); {
		case !rooted || key == "" || strings.HasSuffix(key, "*"): // A star is a plain character in a pointer.
			return ""
		case plainKey.MatchString(key):
			path += "." + key
		default:
			path += "[" + strconv.Quote(key) + "]"
		}
	}
	return strings.TrimPrefix(path, ".")
}

// exactly is globsOf for a group or a kind, which a rule names whole or not at all. A dot is taken for itself.
func exactly(expression string) []string {
	names := globsOf(expression)
	for i, name := range names {
		if name == "*" {
			return []string{""}
		} else if strings.Contains(name, "*") {
			return nil
		}
		names[i] = strings.ReplaceAll(name, "?", ".")
	}
	return names
}

// globsOf returns patterns for path.Match that together match the names that a regular expression matches whole, or nil.
func globsOf(expression string) []string {
	if expression == "" {
		return []string{""}
	}
	parsed, err := syntax.Parse(expression, syntax.Perl|syntax.DotNL)
	if err != nil {
		return nil
	}
	// To a rule, the empty pattern would mean every name.
	return slices.DeleteFunc(globsOfNode(parsed), func(glob string) bool { return glob == "" })
}

func globsOfNode(node *syntax.Regexp) (globs []string) {
	switch node.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginText, syntax.OpEndText:
		return []string{""}
	case syntax.OpLiteral:
		if node.Flags&syntax.FoldCase == 0 {
			return []string{globSpecials.Replace(string(node.Rune))}
		}
	case syntax.OpAnyChar:
		return []string{"?"}
	case syntax.OpStar, syntax.OpPlus:
		if node.Sub[0].Op == syntax.OpAnyChar {
			return []string{map[syntax.Op]string{syntax.OpStar: "*", syntax.OpPlus: "?*"}[node.Op]}
		}
	case syntax.OpCapture:
		return globsOfNode(node.Sub[0])
	case syntax.OpCharClass:
		for span := range slices.Chunk(node.Rune, 2) {
			for r := span[0]; r <= span[1] && len(globs) <= maxAlternatives; r++ {
				globs = append(globs, globSpecials.Replace(string(r)))
			}
		}
	case syntax.OpQuest, syntax.OpAlternate:
		if node.Op == syntax.OpQuest {
			globs = []string{""}
		}
		for _, sub := range node.Sub {
			alternatives := globsOfNode(sub)
			if alternatives == nil {
				return nil
			}
			globs = append(globs, alternatives...)
		}
	case syntax.OpConcat:
		globs = []string{""}
		for _, sub := range node.Sub {
			starts, ends := globs, globsOfNode(sub)
			if globs = nil; len(starts)*len(ends) > maxAlternatives {
				return nil
			}
			for _, start := range starts {
				for _, end := range ends {
					globs = append(globs, start+end)
				}
			}
		}
	default:
	}
	if len(globs) > maxAlternatives {
		return nil
	}
	return globs
}
