package desired

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/plan"
)

// CheckAlone returns what a server would refuse in an object of one of Kubernetes' own kinds, as far as that shows
// without one: an unknown field or a wrong type. With standIns, some values are not the real ones, and only names count.
func CheckAlone(m *plan.Declared, standIns bool) error {
	_, _, err := strictDecoder.Decode(m.JSON, nil, nil)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case runtime.IsStrictDecodingError(err):
		return fmt.Errorf("%w; check the field's spelling and indentation", err)
	case isMistyped && !standIns:
		return fmt.Errorf("%s has the wrong type; it must be %s", mistyped.Field, mistyped.Type)
	}
	return nil
}

// shape is the part of a CRD's schema that holds whatever a webhook adds to an object. The
// server's own validator is not used, since it would cost every process memory at its start.
type shape struct {
	Type                 string
	Properties           map[string]*shape
	Items                *shape
	AdditionalProperties json.RawMessage
	Enum                 []any
	Minimum, Maximum     *float64
	KeepsUnknown         bool `json:"x-kubernetes-preserve-unknown-fields"`
	IsResource           bool `json:"x-kubernetes-embedded-resource"`
}

// CheckAgainst is CheckAlone for an object whose CRD is not applied yet. It also knows enumerations and bounds, and names no value.
func CheckAgainst(crd, m *plan.Declared, standIns bool) error {
	var definition struct {
		Spec struct {
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema *shape }
			}
		}
	}
	var content map[string]any
	if json.Unmarshal(crd.JSON, &definition) != nil || json.Unmarshal(m.JSON, &content) != nil {
		return nil //nolint:nilerr // The CRD's own dry run says what is wrong with it.
	}
	delete(content, "status")
	for _, version := range definition.Spec.Versions {
		if root := version.Schema.OpenAPIV3Schema; root != nil && version.Name == schema.FromAPIVersionAndKind(m.APIVersion, "").Version {
			root.IsResource = true
			if problem := root.check("", content, standIns); problem != "" {
				return fmt.Errorf("%s, says the CRD in %s", strings.TrimPrefix(problem, "."), crd.File)
			}
		}
	}
	return nil
}

// check returns the first problem at or below a field, or "".
func (s *shape) check(field string, value any, standIns bool) string {
	if s == nil || value == nil {
		return ""
	}
	if problem := s.checkValue(value); problem != "" && !standIns {
		return field + " " + problem
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if problem := s.Items.check(fmt.Sprintf("%s[%d]", field, i), item, standIns); problem != "" {
				return problem
			}
		}
	case map[string]any:
		return s.checkFields(field, value, standIns)
	}
	return ""
}

func (s *shape) checkFields(field string, object map[string]any, standIns bool) string {
	var others *shape
	_ = json.Unmarshal(s.AdditionalProperties, &others) // It may be absent, or true.
	if others != nil && others.Type == "" {
		others = nil
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		inner, isKnown := s.Properties[name]
		if s.IsResource && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name) {
			continue
		} else if !isKnown && !s.KeepsUnknown && s.AdditionalProperties == nil {
			return field + "." + name + " is an unknown field"
		}
		if problem := cmp.Or(inner, others).check(field+"."+name, object[name], standIns); problem != "" {
			return problem
		}
	}
	return ""
}

func (s *shape) checkValue(value any) string {
	number, isNumber := value.(float64)
	kind := map[reflect.Kind]string{
		reflect.Map: "object", reflect.Slice: "array", reflect.String: "string", reflect.Bool: "boolean", reflect.Float64: "number",
	}[reflect.TypeOf(value).Kind()]
	switch {
	case s.Type != "" && s.Type != kind && (s.Type != "integer" || !isNumber || number != math.Trunc(number)):
		return "must be of the type " + s.Type
	case s.Enum != nil && !slices.ContainsFunc(s.Enum, func(allowed any) bool { return reflect.DeepEqual(allowed, value) }):
		return fmt.Sprint("must be one of ", s.Enum)
	case isNumber && s.Minimum != nil && number < *s.Minimum:
		return fmt.Sprint("must be at least ", *s.Minimum)
	case isNumber && s.Maximum != nil && number > *s.Maximum:
		return fmt.Sprint("must be at most ", *s.Maximum)
	}
	return ""
}
