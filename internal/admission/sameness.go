package admission

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	registration "k8s.io/api/admissionregistration/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// freeFields is a tree of the fields that may differ between two versions of an object. It is written out as CEL.
type freeFields struct {
	// when holds the conditions, any of which frees this field and all below it.
	when  []string
	below map[fields.Segment]*freeFields
}

func (f *freeFields) add(pattern fields.Pattern, condition string) {
	for _, segment := range pattern.Segments() {
		if f.below == nil {
			f.below = map[fields.Segment]*freeFields{}
		}
		f.below[segment] = cmp.Or(f.below[segment], &freeFields{})
		f = f.below[segment]
	}
	if !slices.Contains(f.when, condition) {
		f.when = append(f.when, condition)
	}
}

// A map and a list are read alike, the list by its items' names. Those without a name share the key "".
const (
	itemName = `(type(item) == map && "name" in item ? string(item.name) : "")`
	keysOf   = `(type(VALUE) == map ? dyn(VALUE.map(key, key)) : dyn(VALUE.map(item, ` + itemName + `)))`
	// valuesAt gives a list, which is empty where there is no such key.
	valuesAt = `(type(VALUE) == map ? dyn(KEY in VALUE ? [VALUE[KEY]] : []) : dyn(VALUE.filter(item, ` + itemName + ` == KEY)))`
)

// sameBut returns CEL that is true if the values a and b, which differ, do so in free fields only.
func (f *freeFields) sameBut(a, b string, depth int) string {
	key, pair := fmt.Sprint("key", depth), fmt.Sprint("pair", depth)
	of := func(template, value string) string {
		return strings.NewReplacer("VALUE", value, "KEY", key).Replace(template)
	}
	inList := fmt.Sprintf("(type(%s) == list || type(%s) == list)", a, b)
	ways := []string{pair + "[0] == " + pair + "[1]"}
	for _, segment := range slices.SortedFunc(maps.Keys(f.below), func(x, y fields.Segment) int {
		return cmp.Compare(fmt.Sprint(x), fmt.Sprint(y))
	}) {
		child, matches := f.below[segment], key+" == "+strconv.Quote(segment.Text)
		if segment.Wildcard {
			matches = key + ".startsWith(" + strconv.Quote(segment.Text) + ")"
		} else if _, err := strconv.Atoi(segment.Text); err == nil {
			matches = "(" + matches + " || " + inList + ")" // Positions are not known here.
		}
		free := slices.Clone(child.when)
		if len(child.below) > 0 {
			inner := fmt.Sprint("inner", depth)
			free = append(free, fmt.Sprintf("[%s.map(values, size(values) > 0 ? values[0] : dyn({}))].all(%s, %s)",
				pair, inner, child.sameBut(inner+"[0]", inner+"[1]", depth+1)))
		}
		ways = append(ways, matches+" && ("+strings.Join(free, " || ")+")")
	}
	// Items without names cannot be told apart, so one with a free field frees them all.
	ways = append(ways, key+` == "" && `+inList+" && ("+strings.Join(f.conditions(), " || ")+")")
	return fmt.Sprintf("[%s, %s].all(value, type(value) == map || type(value) == list) && (%s + %s).all(%s, [[%s, %s]].all(%s, %s))",
		a, b, of(keysOf, a), of(keysOf, b), key, of(valuesAt, a), of(valuesAt, b), pair, strings.Join(ways, " || "))
}

// conditions lists all those below the field.
func (f *freeFields) conditions() (all []string) {
	for _, child := range f.below {
		all = slices.Concat(all, child.when, child.conditions())
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// tableSize keeps each part of a table below the length that the API server allows an expression.
const tableSize = 200

// table returns the variables by which the named one is the table's value for the key, or "".
func table(name, key string, entries map[string]string) (variables []registration.Variable) {
	variables = append(variables, registration.Variable{Name: name + "Key", Expression: key})
	parts := []string{`""`}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(entries)), tableSize) {
		pairs := make([]string, len(keys))
		for i, key := range keys {
			pairs[i] = strconv.Quote(key) + ": " + strconv.Quote(entries[key])
		}
		part := fmt.Sprint(name, len(parts))
		variables = append(variables, registration.Variable{
			Name: part, Expression: "{" + strings.Join(pairs, ", ") + "}[?variables." + name + `Key].orValue("")`,
		})
		parts = append(parts, "variables."+part)
	}
	return append(variables, registration.Variable{Name: name, Expression: strings.Join(parts, " + ")})
}

func listOf(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

var globParts = strings.NewReplacer(`\*`, `[^/]*`, `\?`, `[^/]`, `\[\^`, `[^`, `\[`, `[`, `\]`, `]`)

// matchesGlob returns CEL for path.Match, by which a pattern also matches itself.
func matchesGlob(value, pattern string) string {
	equals, translated := value+" == "+strconv.Quote(pattern), "^"+globParts.Replace(regexp.QuoteMeta(pattern))+"$"
	if _, err := regexp.Compile(translated); err != nil || !strings.ContainsAny(pattern, "*?[") {
		return equals
	}
	return "(" + equals + " || " + value + ".matches(" + strconv.Quote(translated) + "))"
}
