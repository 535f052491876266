package flux

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v4/pkg/strvals"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// setSyntax escapes what Helm's --set would read as lists and separators.
var setSyntax = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// readValues keeps Flux's order: the documents of valuesFrom, then values, then the items with a targetPath.
// Those are parsed here too, since a parser's error may quote a Secret.
func (c *child) readValues(spec helmv2.HelmReleaseSpec, chart *recipe.Chart) {
	for i, from := range spec.ValuesFrom {
		field := fmt.Sprintf("spec.valuesFrom[%d]", i)
		data, known := c.input(field, from.Kind, from.Name, from.Optional)
		text, hasKey := data.Values[from.GetValuesKey()]
		ref := reference{from.Kind, c.object.Namespace, from.Name}
		values := map[string]any{}
		switch {
		case data.Values == nil || !hasKey && from.Optional || !known && (!hasKey || from.TargetPath == ""):
			continue
		case !hasKey:
			c.fail(fmt.Errorf("%s: %s has no key %s; add it, or correct valuesKey", field, ref, from.GetValuesKey()))
		case from.TargetPath != "":
			parameter := parameterOf(from, string(text))
			if strvals.ParseIntoString(parameter.Name+"="+parameter.Value, values) != nil {
				c.fail(fmt.Errorf("%s: Helm's --set cannot put %s of %s at targetPath; correct the path, or set literal: true",
					field, from.GetValuesKey(), ref))
			}
			chart.Parameters = append(chart.Parameters, parameter)
		case hasUnsafeAliases(text):
			c.fail(fmt.Errorf("%s: %s of %s is malformed, or its aliases give too much; correct it", field, from.GetValuesKey(), ref))
		case yaml.Unmarshal(text, &values) != nil:
			c.fail(fmt.Errorf("%s: %s of %s is not a YAML mapping; correct it, or add a targetPath", field, from.GetValuesKey(), ref))
		default:
			chart.Values = append(chart.Values, text)
		}
		if data.Sensitive && known {
			c.Recipe.Sensitive = appendTexts(c.Recipe.Sensitive, values)
		}
	}
	if spec.Values != nil && len(spec.Values.Raw) > 0 {
		if json.Unmarshal(spec.Values.Raw, new(map[string]json.RawMessage)) != nil {
			c.fail(errors.New("spec.values is not a mapping; write it as in a values file"))
		}
		chart.Values = append(chart.Values, spec.Values.Raw)
	}
}

// hasUnsafeAliases keeps a short text from taking the daemon's memory.
func hasUnsafeAliases(text []byte) bool {
	if !bytes.Contains(text, []byte("&")) || !bytes.Contains(text, []byte("*")) {
		return false
	}
	for document := range yamldoc.Documents("values", text) {
		if document.Root == nil && len(document.Problems) > 0 {
			return true
		}
	}
	return false
}

func parameterOf(from helmv2.ValuesReference, value string) recipe.Parameter {
	isIn := func(quote string) bool { return strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) }
	switch {
	case from.Literal:
		return recipe.Parameter{Name: from.TargetPath, Value: setSyntax.Replace(value), As: recipe.SetString}
	case isIn(`'`) || isIn(`"`):
		return recipe.Parameter{Name: from.TargetPath, Value: strings.Trim(value, `'"`), As: recipe.SetString}
	}
	return recipe.Parameter{Name: from.TargetPath, Value: value}
}

// appendTexts adds the strings and numbers of decoded YAML, in a fixed order.
func appendTexts(texts []string, value any) []string {
	switch value := value.(type) {
	case string:
		texts = append(texts, value)
	case float64:
		texts = append(texts, strconv.FormatFloat(value, 'f', -1, 64))
	case []any:
		for _, item := range value {
			texts = appendTexts(texts, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			texts = appendTexts(texts, value[key])
		}
	}
	return texts
}
