package config

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// setting writes one key's value to a path. Layering them overrides key by key.
type setting func(*Path)

var pathTypes = []Type{TypeKustomize, TypePlain, TypeHelm, TypeHelmRelease, TypeTerraform}

var settingReaders = map[string]func(field) setting{
	"drift":          bind(field.drift, func(p *Path, v Drift) { p.Drift = v }),
	"apply":          bind(oneOf([]Apply{ApplyAlways, ApplyOnce, ApplyNever}), func(p *Path, v Apply) { p.Apply = v }),
	"notify":         bind(field.channels, func(p *Path, v []Channel) { p.Notify = v }),
	"labels":         bind(listOf(field.issueLabel), func(p *Path, v []string) { p.Labels = v }),
	"assignees":      bind(listOf(field.assignee), func(p *Path, v []string) { p.Assignees = v }),
	"revertAfter":    bind(field.revertAfter, func(p *Path, v RevertAfter) { p.RevertAfter = v }),
	"ignoreFields":   bind(listOf(field.ignoreRule), func(p *Path, v []IgnoreRule) { p.IgnoreFields = v }),
	"ignoreManagers": bind(listOf(field.manager), func(p *Path, v []string) { p.IgnoreManagers = v }),
	"showValues":     bind(oneOf([]ShowValues{ShowAuto, ShowAlways, ShowNever}), func(p *Path, v ShowValues) { p.ShowValues = v }),
	"unmanaged":      bind(field.unmanaged, func(p *Path, v Unmanaged) { p.Unmanaged = v }),
	"adopt":          bind(field.boolean, func(p *Path, v bool) { p.Adopt = v }),
	"prune":          bind(oneOf([]Prune{PruneGuarded, PruneAlways, PruneNever}), func(p *Path, v Prune) { p.Prune = v }),
	"pruneLimit":     bind(field.percentage, func(p *Path, v int) { p.PruneLimit = v }),
	"recreate":       bind(field.boolean, func(p *Path, v bool) { p.Recreate = v }),
	"wait":           bind(field.boolean, func(p *Path, v bool) { p.Wait = v }),
	"timeout":        bind(field.timeout, func(p *Path, v time.Duration) { p.Timeout = v }),
	"onFailure":      bind(oneOf([]OnFailure{OnFailureStay, OnFailureRollback}), func(p *Path, v OnFailure) { p.OnFailure = v }),
	"windows":        bind(listOf(field.window), func(p *Path, v []Window) { p.Windows = v }),
	"namespace":      bind(field.namespace, func(p *Path, v string) { p.Namespace = v }),
	"serviceAccount": bind(field.serviceAccount, func(p *Path, v ServiceAccount) { p.ServiceAccount = v }),
	"type":           bind(oneOf(pathTypes), func(p *Path, v Type) { p.Type = v }),
	"schedule":       bind(field.schedule, func(p *Path, v string) { p.Schedule = v }),
	"clusters":       bind(field.selector, func(p *Path, v string) { p.Clusters = v }),
	"waves":          bind(listOf(field.selector), func(p *Path, v []string) { p.Waves = v }),
	"substitute":     bind(field.boolean, func(p *Path, v bool) { p.Substitute = v }),
	"expand":         bind(field.boolean, func(p *Path, v bool) { p.Expand = v }),
	"plugins":        bind(field.plugins, func(p *Path, v map[string]Type) { p.Plugins = v }),
	"health":         bind(field.healthRules, addHealthRules),
	"helm":           section(helmReaders),
	"terraform":      section(terraformReaders),
}

func bind[T any](read func(field) T, write func(*Path, T)) func(field) setting {
	return func(f field) setting {
		value := read(f)
		return func(p *Path) { write(p, value) }
	}
}

// field is a value under a key. Its readers report a bad value to the parser,
// and what they then return is never used.
type field struct {
	parser *parser
	key    string
	node   *yaml.Node
}

func (f field) items() []field {
	var items []field
	for _, node := range oneOrMany(f.node) {
		items = append(items, field{f.parser, f.key, node})
	}
	return items
}

// listOf reads each item of a list, or a single value as a list of one.
func listOf[T any](read func(field) T) func(field) []T {
	return func(f field) (values []T) {
		for _, item := range f.items() {
			values = append(values, read(item))
		}
		return values
	}
}

// text returns a scalar as it was written, so that an unquoted off stays a word.
func (f field) text(want string) (string, bool) {
	text := strings.TrimSpace(yamldoc.Text(f.node))
	switch {
	case f.node.Kind != yaml.ScalarNode:
		f.parser.problemf(f.node.Line, "%s has a list or mapping where one value belongs; write %s", f.key, want)
	case text == "":
		f.parser.problemf(f.node.Line, "%s has no value; write %s", f.key, want)
	}
	return text, text != ""
}

// convert reads a scalar with parse, and says what is wanted if parse refuses it.
func convert[T any](f field, want string, parse func(string) (T, bool)) (value T) {
	text, ok := f.text(want)
	if !ok {
		return value
	}
	if value, ok = parse(text); !ok {
		f.parser.problemf(f.node.Line, "%s cannot be %.64q; write %s", f.key, text, want)
	}
	return value
}

func oneOf[T ~string](allowed []T) func(field) T {
	words := make([]string, len(allowed))
	for i, word := range allowed {
		words[i] = string(word)
	}
	want := strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
	return func(f field) T {
		return convert(f, want, func(text string) (T, bool) {
			word := T(strings.ToLower(text))
			return word, slices.Contains(allowed, word)
		})
	}
}

func (f field) drift() Drift {
	// Tools that read YAML 1.1 write an unquoted off back as false.
	if strings.EqualFold(f.node.Value, "false") {
		return DriftOff
	}
	return oneOf([]Drift{DriftNotify, DriftRevert, DriftBlock, DriftOff})(f)
}

func (f field) unmanaged() Unmanaged {
	if policy := oneOf([]Unmanaged{UnmanagedIgnore, UnmanagedReport, UnmanagedBlock})(f); policy != UnmanagedIgnore {
		return policy
	}
	return ""
}

func (f field) channels() []Channel {
	channels := []Channel{}
	for _, item := range f.items() {
		if channel := oneOf([]Channel{ChannelStatus, ChannelIssue, ChannelChat})(item); !slices.Contains(channels, channel) {
			channels = append(channels, channel)
		}
	}
	return channels
}

func (f field) boolean() bool {
	return convert(f, "true or false", func(text string) (value, ok bool) {
		switch strings.ToLower(text) {
		case "true", "yes", "y", "on":
			return true, true
		case "false", "no", "n", "off":
			return false, true
		}
		return false, false
	})
}

func (f field) percentage() int {
	return convert(f, "a whole percentage from 0% to 100%", func(text string) (int, bool) {
		percent, err := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(text, "%")))
		return percent, err == nil && percent >= 0 && percent <= 100
	})
}

func (f field) revertAfter() RevertAfter {
	return convert(f, "poll, or a duration with its unit, like 30s or 1h30m", func(text string) (RevertAfter, bool) {
		if strings.EqualFold(text, "poll") {
			return RevertAfter{Poll: true}, true
		}
		delay, err := time.ParseDuration(text)
		return RevertAfter{Delay: delay}, err == nil && delay >= 0
	})
}

func (f field) timeout() time.Duration {
	return convert(f, "a duration above zero with its unit, like 90s or 5m", func(text string) (time.Duration, bool) {
		timeout, err := time.ParseDuration(text)
		return timeout, err == nil && timeout > 0
	})
}

func (f field) namespace() string {
	return convert(f, "a name of lower-case letters, digits and hyphens", func(text string) (string, bool) {
		return text, len(validation.IsDNS1123Label(text)) == 0
	})
}

func (f field) serviceAccount() ServiceAccount {
	return convert(f, "namespace/name, like shop/deployer", func(text string) (ServiceAccount, bool) {
		namespace, name, _ := strings.Cut(text, "/")
		valid := len(validation.IsDNS1123Label(namespace)) == 0 && len(validation.IsDNS1123Subdomain(name)) == 0
		return ServiceAccount{Namespace: namespace, Name: name}, valid
	})
}

func (f field) selector() string {
	if yamldoc.IsNull(f.node) {
		return "" // It clears an inherited one.
	}
	return convert(f, `a label selector like env=prod or "region in (eu, us)", or "*" for all clusters`, func(text string) (string, bool) {
		_, err := labels.Parse(text)
		return text, err == nil || text == allClusters
	})
}

func (f field) manager() string {
	manager, _ := f.text("the name of a field manager")
	return manager
}

func (f field) ignoreRule() IgnoreRule {
	if f.node.Kind != yaml.MappingNode {
		return IgnoreRule{Fields: []fields.Pattern{f.fieldPattern()}}
	}
	var rule IgnoreRule
	for key, node := range yamldoc.Pairs(f.node) {
		value := field{f.parser, key.Value, node}
		switch key.Value {
		case "group":
			rule.Group = convert(value, "an API group without its version, like apps", isExact)
		case "kind":
			rule.Kind = convert(value, "one kind, like Deployment", isExact)
		case "namespace":
			rule.Namespace = value.namePattern()
		case "name":
			rule.Name = value.namePattern()
		case "fields":
			rule.Fields = listOf(field.fieldPattern)(value)
		default:
			f.parser.unknownKey(key, []string{"group", "kind", "namespace", "name", "fields"})
		}
	}
	if len(rule.Fields) == 0 {
		f.parser.problemf(f.node.Line, "this rule names no fields; add a key like fields: [spec.replicas]")
	}
	return rule
}

// isExact refuses what would be compared literally and so match nothing.
func isExact(text string) (string, bool) { return text, !strings.ContainsAny(text, "*?[/, ") }

func (f field) namePattern() string {
	return convert(f, "a name, or a pattern like web-*", func(text string) (string, bool) {
		_, err := path.Match(text, "")
		return text, err == nil
	})
}

func (f field) fieldPattern() fields.Pattern {
	text, ok := f.text("a field path, like spec.replicas")
	if !ok {
		return fields.Pattern{}
	}
	pattern, err := fields.ParsePattern(text)
	if err != nil {
		f.parser.problemf(f.node.Line, "%v", err)
	}
	return pattern
}
