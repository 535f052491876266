package accept

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// Setting gives one of a chart's values a new content.
type Setting struct {
	Keys  []string
	Value any
	// score grows with what speaks for it.
	score int
}

// Guesses returns the settings that might turn the declared object into the wanted one, the likeliest first.
// A template can do anything with a value, so only a render tells.
func Guesses(values fields.Object, s Subject) (guesses []Setting) {
	edits := editsBetween(nil, s.Declared, s.Wanted)
	if s.Wanted == nil {
		edits = nil
	}
	eachValue(nil, values, func(keys []string, value any) {
		hint := strings.ToLower(strings.Join(keys, "."))
		related := count(strings.Contains(hint, strings.ToLower(s.ID.Kind)), strings.Contains(s.ID.Name, strings.ToLower(keys[0])))
		if key := keys[len(keys)-1]; s.Wanted == nil && value == true && (key == "enabled" || key == "create") {
			guesses = append(guesses, Setting{keys, false, related})
		}
		for _, e := range edits {
			if next, score := e.guess(keys, value); score > 0 && !reflect.DeepEqual(next, value) {
				guesses = append(guesses, Setting{keys, next, 3*score + related})
			}
		}
	})
	slices.SortStableFunc(guesses, func(a, b Setting) int { return cmp.Compare(b.score, a.score) })
	return guesses
}

func count(facts ...bool) int {
	return len(slices.DeleteFunc(facts, func(fact bool) bool { return !fact }))
}

func eachValue(keys []string, values fields.Object, visit func(keys []string, value any)) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		inner := append(slices.Clip(keys), key)
		if visit(inner, values[key]); len(inner) < 16 {
			nested, _ := values[key].(fields.Object)
			eachValue(inner, nested, visit)
		}
	}
}

// edit is a part of an object that differs, under the name that it goes by. Nil stands for none.
type edit struct {
	name     string
	old, new any
}

// editsBetween lists all parts that differ, at each depth, since a value may stand for any of them.
func editsBetween(names []string, before, after any) (edits []edit) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	if len(names) > 0 {
		edits = []edit{{names[len(names)-1], before, after}}
	}
	oldMap, _ := before.(fields.Object)
	newMap, _ := after.(fields.Object)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(oldMap)), maps.Keys(newMap))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		name := key
		if key == "value" && nameOf(before) != "" {
			name = nameOf(before) // That of an environment variable.
		}
		edits = append(edits, editsBetween(append(names, name), oldMap[key], newMap[key])...)
	}
	oldList, _ := before.([]any)
	newList, _ := after.([]any)
	for i, from := range origins(oldList, newList) {
		if from >= 0 {
			edits = append(edits, editsBetween(names, oldList[from], newList[i])...)
		}
	}
	return edits
}

// guess returns what a value would have to be if it made the part, and a score that is zero if it cannot have.
func (e edit) guess(keys []string, value any) (next any, score int) {
	plain := strings.NewReplacer("_", "", "-", "")
	key, name := plain.Replace(strings.ToLower(keys[len(keys)-1])), strings.TrimSuffix(plain.Replace(strings.ToLower(e.name)), "s")
	names := func(text string) bool { return text == name || len(name) > 2 && strings.Contains(text, name) }
	akin := count(names(key), names(plain.Replace(strings.ToLower(strings.Join(keys, "")))))
	switch value := value.(type) {
	case fields.Object:
		if next, fits := e.onMap(value); fits && names(key) || len(value) > 0 && reflect.DeepEqual(value, e.old) {
			return next, 1 + akin
		}
	case []any:
		if next, fits := e.onList(value); fits && (len(value) > 0 || names(key)) {
			return next, 1 + akin
		}
	default:
		return e.onScalar(value, key, akin)
	}
	return nil, 0
}

// onMap makes the part's changes to a value that holds some of its entries.
func (e edit) onMap(value fields.Object) (next fields.Object, fits bool) {
	before, _ := e.old.(fields.Object)
	after, fits := e.new.(fields.Object)
	next = maps.Clone(value)
	for key, now := range after {
		if !reflect.DeepEqual(before[key], now) {
			next[key] = now
		}
	}
	for key := range before {
		if _, stays := after[key]; !stays {
			next[key] = nil // That is how Helm takes an entry from the chart's defaults.
		}
	}
	return next, fits
}

// onList returns the part's items without those that the template adds to the value's.
func (e edit) onList(value []any) (next []any, fits bool) {
	before, _ := e.old.([]any)
	after, fits := e.new.([]any)
	has := func(list []any, item any) bool {
		return slices.ContainsFunc(list, func(other any) bool { return fmt.Sprint(item) == fmt.Sprint(other) })
	}
	next = slices.DeleteFunc(slices.Clone(after), func(item any) bool { return has(before, item) && !has(value, item) })
	return next, fits && !slices.ContainsFunc(value, func(item any) bool { return !has(before, item) })
}

func (e edit) onScalar(value any, key string, akin int) (next any, score int) {
	before, after, own := textOf(e.old), textOf(e.new), textOf(value)
	_, isText := e.new.(string)
	switch {
	case own == "" && key == "tag" && isText && strings.Contains(after, ":"):
		return after[strings.LastIndex(after, ":")+1:], 1 + akin // It defaults to the chart's appVersion.
	case own == "" && (after != "" || value == nil):
		return e.new, akin
	case own == "" || after == "":
		return nil, 0
	case own == before:
		return like(value, after), 2 + akin
	}
	for at := range len(before) {
		if rest, found := strings.CutPrefix(before[at:], own); found && len(after) > at+len(rest) &&
			strings.HasPrefix(after, before[:at]) && strings.HasSuffix(after, rest) {
			return like(value, after[at:len(after)-len(rest)]), 1 + akin
		}
	}
	return nil, 0
}

// textOf returns "" for all but scalars.
func textOf(value any) string {
	switch value := value.(type) {
	case nil, fields.Object, []any:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// like gives the text the type of the value that it replaces, if it can have that and still print the same.
func like(value any, text string) any {
	if _, isText := value.(string); isText {
		return text
	} else if number, err := strconv.ParseInt(text, 10, 64); err == nil && textOf(number) == text {
		return number
	} else if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}
