package argo

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// document is a mapping with no fixed shape: a template, or a row of parameters. None is changed once it is shared.
type document = map[string]any

var (
	errTooMany  = fmt.Errorf("it generates more than %d sets of parameters; split it", maxRows)
	errTooHeavy = errors.New("its parameters and Applications take more than 64 MiB; split it")
	errTooSlow  = fmt.Errorf("generating its Applications took longer than %s; split it", maxSetTime)
)

// budget bounds the memory and time that an ApplicationSet takes in this process.
type budget struct {
	left  int
	until time.Time
}

func (b *budget) spend(weight int) error {
	if b.left -= weight; b.left < 0 {
		return errTooHeavy
	} else if time.Now().After(b.until) {
		return errTooSlow
	}
	return nil
}

// weigh estimates the bytes that a copy of the value takes.
func weigh(value any) int {
	const nodeWeight = 16
	weight := nodeWeight
	switch value := value.(type) {
	case string:
		weight += len(value)
	case []any:
		for _, item := range value {
			weight += weigh(item)
		}
	default:
		for key, item := range asDocument(value) {
			weight += len(key) + weigh(item)
		}
	}
	return weight
}

// asDocument returns nil for what is no mapping.
func asDocument(value any) document {
	if texts, ok := value.(map[string]string); ok {
		converted := make(document, len(texts))
		for key, text := range texts {
			converted[key] = text
		}
		return converted
	}
	converted, _ := value.(document)
	return converted
}

// overlay merges mappings at every depth. Of any other two values, the one on top wins.
func overlay(base, top document) document {
	merged := make(document, len(base)+len(top))
	maps.Copy(merged, base)
	for key, value := range top {
		under, isTexts := merged[key].(map[string]string)
		if over, ok := value.(map[string]string); ok && isTexts && under != nil {
			under = maps.Clone(under)
			maps.Copy(under, over)
			value = under
		} else if under, over := asDocument(merged[key]), asDocument(value); under != nil && over != nil {
			value = overlay(under, over)
		}
		merged[key] = value
	}
	return merged
}

// withoutEmpty drops the placeholders with which a generator's template fills its required fields.
func withoutEmpty(template document) document {
	kept := document{}
	for key, value := range template {
		list, isList := value.([]any)
		if inner, ok := value.(document); ok {
			kept[key] = withoutEmpty(inner)
		} else if isList && len(list) > 0 || !isList && value != nil && value != "" {
			kept[key] = value
		}
	}
	return kept
}

// flatten names each scalar of a row by its keys and positions, with dots between them.
func (b *budget) flatten(row document) (map[string]string, error) {
	flat := map[string]string{}
	var add func(prefix string, value any) error
	add = func(prefix string, value any) error {
		items := asDocument(value)
		if list, ok := value.([]any); ok {
			items = make(document, len(list))
			for i, item := range list {
				items[strconv.Itoa(i)] = item
			}
		}
		if err := b.spend(len(prefix)); err != nil {
			return err
		} else if items == nil && prefix != "" {
			flat[prefix[:len(prefix)-1]] = fmt.Sprint(value)
		}
		for _, key := range slices.Sorted(maps.Keys(items)) {
			if err := add(prefix+key+".", items[key]); err != nil {
				return err
			}
		}
		return nil
	}
	return flat, add("", row)
}

// selects takes any text as a value, as Argo CD does, since parameters are not only labels.
func selects(selector metav1.LabelSelector, values map[string]string) bool {
	for key, wanted := range selector.MatchLabels {
		if value, found := values[key]; !found || value != wanted {
			return false
		}
	}
	return !slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
		value, found := values[e.Key]
		isIn := found && slices.Contains(e.Values, value)
		return !map[metav1.LabelSelectorOperator]bool{"In": isIn, "NotIn": !isIn, "Exists": found, "DoesNotExist": !found}[e.Operator]
	})
}

func checkSelector(selector metav1.LabelSelector) error {
	for _, e := range selector.MatchExpressions {
		if !slices.Contains([]metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}, e.Operator) {
			return fmt.Errorf("its selector has the operator %.32q; write In, NotIn, Exists or DoesNotExist", e.Operator)
		}
	}
	return nil
}
