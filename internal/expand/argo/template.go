package argo

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

// filled is a template with the parameters of one row. A text that fails stays as it was.
type filled struct {
	document document
	err      error
	// onlyLacksKeys says that no text failed for another reason.
	onlyLacksKeys bool
}

// fill replaces the parameters in each key and text of the template, once for each row.
func (s *set) fill(template document, rows []document, options []string) ([]filled, error) {
	if err := s.budget.spend(weigh(template) * len(rows)); err != nil {
		return nil, err
	}
	job, positions := gotemplate.Job{Params: rows, Options: options}, map[string]int{}
	mapTexts(template, func(text string) string {
		if _, seen := positions[text]; !seen && strings.Contains(text, "{{") {
			positions[text], job.Texts = len(job.Texts), append(job.Texts, text)
		}
		return text
	})
	outputs, err := s.execute(job)
	if err != nil {
		return nil, err
	}
	results := make([]filled, len(rows))
	for i := range rows {
		result, weight := filled{onlyLacksKeys: true}, 0
		result.document, _ = mapTexts(template, func(text string) string {
			position, isTemplate := positions[text]
			if !isTemplate || len(rows[i]) == 0 {
				return text
			}
			output := outputs[i][position]
			if output.Problem != "" {
				result.err, result.onlyLacksKeys = cmp.Or(result.err, errors.New(output.Problem)), result.onlyLacksKeys && output.LacksKey()
				return text
			}
			weight += len(output.Text)
			return output.Text
		}).(document)
		if err := s.budget.spend(weight); err != nil {
			return nil, err
		}
		results[i] = result
	}
	return results, nil
}

func (s *set) execute(job gotemplate.Job) (gotemplate.Result, error) {
	if len(job.Texts) == 0 || len(job.Params) == 0 {
		return nil, nil
	} else if s.spec.GoTemplate {
		return s.world.Execute(job)
	}
	result := make(gotemplate.Result, len(job.Params))
	for i, row := range job.Params {
		for _, text := range job.Texts {
			replaced, err := s.replaceTags(text, row)
			if err != nil {
				return nil, err
			}
			result[i] = append(result[i], gotemplate.Output{Text: replaced})
		}
	}
	return result, nil
}

// replaceTags is the older style, in which {{name}} stands for a parameter, and stays if there is none.
func (s *set) replaceTags(text string, row document) (string, error) {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "{{")
		tag, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return out.String() + text, nil
		}
		value, found := row[strings.TrimSpace(tag)].(string)
		if !found {
			value = "{{" + tag + "}}"
		}
		if err := s.budget.spend(len(value)); err != nil {
			return "", err
		}
		out.WriteString(before + value)
		text = after
	}
}

// mapTexts copies a value with each key and text replaced, in a fixed order. As Argo CD's templating does, it drops keys that are null.
func mapTexts(value any, replace func(string) string) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = mapTexts(item, replace)
		}
		return copied
	case document:
		copied := make(document, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key] != nil {
				copied[replace(key)] = mapTexts(value[key], replace)
			}
		}
		return copied
	}
	return value
}

// addValues gives each row a generator's values, which may refer to that row's other parameters.
func (s *set) addValues(values map[string]string, rows []document) error {
	if len(values) == 0 {
		return nil
	}
	results, err := s.fill(asDocument(values), rows, s.spec.GoTemplateOptions)
	for i, result := range results {
		if result.err != nil {
			return result.err
		}
		texts := map[string]string{}
		for key, value := range result.document {
			texts[key], _ = value.(string)
		}
		s.put(rows[i], "values", texts)
	}
	return err
}

// put adds texts to a row: as a mapping for a Go template, and otherwise each under a name with dots.
func (s *set) put(row document, name string, texts map[string]string) {
	if s.spec.GoTemplate {
		row[name] = texts
		return
	}
	for key, text := range texts {
		row[name+"."+key] = text
	}
}
