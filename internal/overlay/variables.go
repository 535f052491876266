package overlay

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	substituteMark = "kustomize.toolkit.fluxcd.io/substitute"
	optOut         = "write $${ for a literal ${, or annotate the object with " + substituteMark + ": disabled"
)

var variableName = lazy.MustCompile(`^[_[:alpha:]][_[:alpha:][:digit:]]*$`)

// Variables does Flux's substitution for one build.
type Variables struct {
	values map[string]string
	// standIn says to make up what is undefined, and madeUp lists the names for which that was done.
	standIn bool
	madeUp  []string
}

// NewVariables checks the names. Unless standIn is set, a variable with neither a value nor a default is an error.
func NewVariables(values map[string]string, standIn bool) (*Variables, error) {
	v := &Variables{values: map[string]string{}, standIn: standIn}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !variableName.MatchString(name) {
			return nil, fmt.Errorf("%q cannot name a variable; use letters, digits and underscores, and no digit first", name)
		}
		v.values[name] = strings.ReplaceAll(values[name], "\n", "")
	}
	return v, nil
}

// UndefinedError names a variable that has no value. The name may be a piece of a secret that only looks like a variable.
type UndefinedError struct{ Name string }

func (e UndefinedError) Error() string {
	return fmt.Sprintf("the variable %s is not defined; define it in postBuild, or "+optOut, e.Name)
}

// Substitute returns the object with its variables replaced, and the names that got their stand-in in it.
// It works on the object's YAML, so a value can become a number or a list.
func (v *Variables) Substitute(object fields.Object) (_ fields.Object, madeUp []string, _ error) {
	data, before := resource.Encode(object), len(v.madeUp)
	if !bytes.Contains(data, []byte("$")) || resource.Annotation(object, substituteMark) == "disabled" ||
		resource.Text(object, "metadata", "labels", substituteMark) == "disabled" {
		return object, nil, nil
	}
	data, err := yaml.JSONToYAML(data)
	if err != nil {
		return nil, nil, errors.New("it cannot be written as YAML; quote its keys")
	}
	text, err := v.evaluate(string(data))
	if err != nil {
		return nil, nil, err
	}
	if data, err = yaml.YAMLToJSON([]byte(text)); err == nil {
		object, err = resource.Decode(data)
	}
	if err != nil {
		return nil, nil, errors.New("it is no valid YAML once its variables are replaced; put quotes into the values that need them")
	}
	return object, v.madeUp[before:], nil
}

// Text returns what a text of an object has become.
func (v *Variables) Text(text string) (string, error) {
	return envsubst.Eval(text, func(name string) (string, bool) { return v.values[name], true })
}

// Reshaped returns the texts in which a secret that Substitute put into a value no longer stands as it was. YAML takes the quotes
// off a variable or makes a list of it, and a function such as ${NAME:0:8} cuts it.
func (v *Variables) Reshaped(before, after any, secrets []string) (texts []string) {
	switch before := before.(type) {
	case fields.Object:
		now, _ := after.(fields.Object)
		for key, value := range before {
			texts = append(texts, v.Reshaped(value, now[key], secrets)...)
		}
	case []any:
		now, _ := after.([]any)
		for i := range min(len(before), len(now)) {
			texts = append(texts, v.Reshaped(before[i], now[i], secrets)...)
		}
	case string:
		if !strings.Contains(before, "${") {
			return nil
		}
		now, _ := after.(string)
		// Only the names count, and Substitute has reported what is wrong with the text.
		_, _ = envsubst.Eval(before, func(name string) (string, bool) {
			isLost := func(secret string) bool {
				return strings.Contains(v.values[name], secret) && !strings.Contains(now, secret)
			}
			if texts == nil && slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && isLost(secret) }) {
				texts = fields.Texts(after)
			}
			return v.values[name], true
		})
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func (v *Variables) evaluate(text string) (string, error) {
	template, err := envsubst.Parse(text)
	if err != nil {
		return "", errors.New("it has a ${ that starts no variable; " + optOut)
	}
	for {
		// The library stops at the first variable that it misses, which is thus the last that it asked for.
		var last string
		result, err := template.Execute(func(name string) (string, bool) {
			value, defined := v.values[name]
			last = name
			return value, defined
		})
		switch _, defined := v.values[last]; {
		case err == nil:
			return result, nil
		case defined || !v.standIn:
			return "", UndefinedError{last}
		}
		// This is fit for a name, a label and a host.
		v.values[last], v.madeUp = strings.Trim(strings.ToLower(strings.ReplaceAll(last, "_", "-")), "-"), append(v.madeUp, last)
	}
}
