package gotemplate

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// unsteady are the functions that sprig counts as hermetic, although they give something new each time.
var unsteady = []string{
	"ago", "durationRound", "randInt", "randBytes", "shuffle", "bcrypt", "htpasswd", "encryptAES", "genPrivateKey",
	"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

// functions returns those of Argo CD, without what reads the environment, the network, the clock or chance.
// A result that changed by itself would roll pods at each restart.
func functions() template.FuncMap {
	funcs := sprig.HermeticTxtFuncMap()
	for _, name := range unsteady {
		delete(funcs, name)
	}
	maps.Copy(funcs, template.FuncMap{
		"normalize": Normalize, "slugify": slugify, "keys": SortedKeys, "values": SortedValues,
		"toYaml": toYAML, "fromYaml": fromYAML[map[string]any], "fromYamlArray": fromYAML[[]any],
	})
	return funcs
}

// SortedKeys is Sprig's keys in a fixed order, so that a template gives the same text each time.
func SortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

// SortedValues is Sprig's values in the order of SortedKeys.
func SortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range SortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

func toYAML(value any) (string, error) {
	data, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(data), "\n"), err
}

func fromYAML[T any](text string) (any, error) {
	var value T
	err := yaml.Unmarshal([]byte(text), &value)
	return fresh(value), err
}

var (
	notInNames = lazy.MustCompile(`[^a-z0-9.-]`)
	separators = lazy.MustCompile(`[.-]+`)
)

// Normalize makes a text fit for an object's name, as Argo CD does.
func Normalize(text string) string {
	const maxName = 253
	text = notInNames.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[:min(len(text), maxName)], "-.")
}

// slugify takes a text, and before that optionally a length and whether to cut between words.
func slugify(arguments ...any) (string, error) {
	text, length, betweenWords, valid := "", 50, true, len(arguments) > 0
	for i := 0; i < len(arguments) && valid; i++ {
		switch i {
		case len(arguments) - 1:
			text, valid = arguments[i].(string)
		case 0:
			length, valid = arguments[i].(int)
		case 1:
			betweenWords, valid = arguments[i].(bool)
		}
	}
	if !valid || length < 0 {
		return "", errors.New("write it like slugify 23 false .name")
	}
	if text = Normalize(text); !betweenWords {
		text = text[:min(len(text), length)]
	}
	text = strings.Trim(separators.ReplaceAllString(text, "-"), "-")
	if length == 0 || len(text) <= length {
		return text, nil
	}
	if cut := strings.LastIndex(text[:length+1], "-"); cut >= 0 {
		length = cut
	}
	return text[:length], nil
}
