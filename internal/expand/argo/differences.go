package argo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// coreKinds are those without a group. In Argo CD a rule with no group selects only these, and in Holdfast every group.
var coreKinds = []string{
	"ConfigMap", "Endpoints", "LimitRange", "Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim", "Pod", "PodTemplate",
	"ReplicationController", "ResourceQuota", "Secret", "Service", "ServiceAccount",
}

func (a *application) readDifferences() error {
	a.unit.Settings.IgnoreFields = slices.Clone(a.unit.Settings.IgnoreFields)
	for i, d := range a.spec.IgnoreDifferences {
		if err := a.ignore(fmt.Sprintf("spec.ignoreDifferences[%d]", i), d); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.settings)) {
		target, isRule := strings.CutPrefix(key, "resource.customizations.ignoreDifferences.")
		if !isRule {
			continue
		}
		d := difference{Kind: target}
		if group, kind, found := strings.Cut(target, "_"); found {
			d.Group, d.Kind = group, kind
		} else if target == "all" {
			d.Group, d.Kind = "*", "*"
		}
		if err := a.setting(key, &d); err != nil {
			return err
		} else if err := a.ignore(settingsName+"'s "+key, d); err != nil {
			return err
		}
	}
	// Where Argo CD tracks by a label, as it did by default before version 3, it overwrites what Git gives that label.
	if a.settings["application.resourceTrackingMethod"] != "annotation" {
		label := cmp.Or(a.settings["application.instanceLabelKey"], "app.kubernetes.io/instance")
		rule := config.IgnoreRule{Fields: []fields.Pattern{fields.MustPattern("metadata.labels[" + strconv.Quote(label) + "]")}}
		a.addRule(rule)
	}
	return nil
}

// ignore adds the rules for one of Argo CD's, which is at the place.
func (a *application) ignore(place string, d difference) error {
	rule := config.IgnoreRule{Namespace: d.Namespace, Name: d.Name, Managers: d.ManagedFieldsManagers}
	for _, pointer := range d.JSONPointers {
		if field := fromPointer(pointer); field != "" {
			rule.Fields = append(rule.Fields, fields.MustPattern(field))
		} else {
			a.notef("%s: %.100q points at no field, as in Argo CD", place, pointer)
		}
	}
	for _, query := range d.JQPathExpressions {
		found := fromJQ(query)
		if found == nil {
			return fmt.Errorf("%s: jqPathExpressions %.200q is not supported; write one that only descends, or selects by .name",
				place, query)
		}
		for _, field := range found {
			rule.Fields = append(rule.Fields, fields.MustPattern(field))
		}
	}
	if strings.ContainsAny(d.Group+d.Kind, `{[\`) {
		return fmt.Errorf("%s: only * and ? are supported in its group and kind; write a rule for each kind", place)
	}
	kinds := []string{d.Kind}
	if d.Group == "" {
		kinds = slices.DeleteFunc(slices.Clone(coreKinds), func(kind string) bool { return !matches(d.Kind, kind) })
	}
	if len(kinds) == 0 || d.Kind == "" || strings.Contains(d.Group, "/") || isPattern(d.Name+d.Namespace) {
		a.notef("%s selects no object, as in Argo CD; check its group, kind, name and namespace", place)
		return nil
	}
	everyIfStar := func(pattern string) string {
		if pattern == "*" {
			return ""
		}
		return pattern
	}
	for _, kind := range kinds {
		if rule.Group, rule.Kind = everyIfStar(d.Group), everyIfStar(kind); len(rule.Fields)+len(rule.Managers) > 0 {
			a.addRule(rule)
		}
	}
	return nil
}

func (a *application) addRule(rule config.IgnoreRule) {
	a.unit.Settings.IgnoreFields = append(a.unit.Settings.IgnoreFields, rule)
}

var (
	bareKey  = lazy.MustCompile(`^[A-Za-z_][\w-]*$`)
	position = lazy.MustCompile(`^\d+$`)
)

// step is a key or a position as a field path writes it.
func step(key string) string {
	switch {
	case position.MatchString(key):
		return "[" + key + "]"
	case bareKey.MatchString(key):
		return "." + key
	}
	return "[" + strconv.Quote(key) + "]"
}

// fromPointer returns the field path for a JSON pointer, or "". A star is no wildcard in a pointer.
func fromPointer(pointer string) (field string) {
	rest, rooted := strings.CutPrefix(pointer, "/")
	for key := range strings.SplitSeq(rest, "/") {
		if !rooted || key == "" || strings.HasSuffix(key, "*") {
			return ""
		}
		field += step(strings.NewReplacer("~1", "/", "~0", "~").Replace(key))
	}
	return strings.TrimPrefix(field, ".")
}

const jqName = `\.name\s*==\s*"([^"\\*]+)"|\(?\.name\s*\|\s*startswith\("([^"\\*]+)"\)\)?`

var (
	// jqStep is .key, ."key", ["key"], [2] or [], each with an optional question mark.
	jqStep = lazy.MustCompile(`^\s*(?:\.([A-Za-z_]\w*)|\."([^"\\*]+)"|\.?\["([^"\\*]+)"\]|\.?\[(\d*)\])\??`)
	// jqSelect picks the items of a list by their names, each of which jqNames finds.
	jqSelect = lazy.MustCompile(`^\s*\.?\[\]\??\s*\|\s*select\(\s*(?:` + jqName + `)(?:\s+or\s+(?:` + jqName + `))*\s*\)\??`)
	jqNames  = lazy.MustCompile(jqName)
)

// fromJQ returns the field paths for a jq expression, or nil if it does more than they can.
func fromJQ(query string) (all []string) {
	const maxLength, maxPaths = 4 << 10, 256
	if len(query) > maxLength {
		return nil
	}
	// A comma binds more tightly than a pipe, so that only one of the two can be read from left to right.
	paths, hasPipes := []string{""}, strings.Contains(query, "|")
	for query = strings.TrimSpace(query); query != ""; query = strings.TrimSpace(query) {
		var steps []string
		if selection := jqSelect.FindString(query); selection != "" {
			for _, name := range jqNames.FindAllStringSubmatch(selection, -1) {
				steps = append(steps, "["+strconv.Quote(cmp.Or(name[1], name[2]+"*"))+"]")
			}
			query = query[len(selection):]
		} else if match := jqStep.FindStringSubmatch(query); match != nil {
			steps, query = []string{"[*]"}, query[len(match[0]):]
			if key := strings.Join(match[1:], ""); key != "" {
				steps[0] = step(key)
			}
		} else if query[0] == '|' && len(query) > 1 {
			steps, query = []string{""}, query[1:]
		} else if query[0] == ',' && !hasPipes {
			all, paths, steps, query = append(all, paths...), []string{""}, []string{""}, query[1:]
		}
		if len(steps) == 0 || len(steps)*len(paths) > maxPaths {
			return nil
		}
		var longer []string
		for _, before := range paths {
			for _, next := range steps {
				longer = append(longer, strings.TrimPrefix(before+next, "."))
			}
		}
		paths = longer
	}
	if all = append(all, paths...); slices.Contains(all, "") {
		return nil
	}
	return all
}
