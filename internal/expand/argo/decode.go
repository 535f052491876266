package argo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// envelope is an object whose spec is not read yet.
type envelope struct {
	Metadata metadata        `json:"metadata"`
	Spec     json.RawMessage `json:"spec"`
}

// decodeObject fills in all that it can, even if it returns an error.
func decodeObject(data []byte, spec any) (metadata, error) {
	var object envelope
	err := explain("", json.Unmarshal(data, &object))
	if object.Spec == nil {
		return object.Metadata, cmp.Or(err, errors.New("it has no spec; add one"))
	}
	return object.Metadata, cmp.Or(err, decode("spec.", object.Spec, spec))
}

// decode refuses the fields that the type lacks. Their names are given with the prefix.
func decode(prefix string, data []byte, into any) error {
	if err := json.Unmarshal(data, into); err != nil {
		return explain(prefix, err)
	}
	unknown, err := kjson.UnmarshalStrict(data, into, kjson.DisallowUnknownFields)
	if err != nil || len(unknown) == 0 {
		return err
	}
	var names []string
	for _, problem := range unknown {
		if field, ok := errors.AsType[kjson.FieldError](problem); ok {
			names = append(names, prefix+field.FieldPath())
		}
	}
	return fmt.Errorf("%.300s is not supported; correct or remove it", strings.Join(names, ", "))
}

func explain(prefix string, err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := strings.TrimSuffix(prefix+wrong.Field, ".")
		return fmt.Errorf("%s cannot be a JSON %s; give it the type that Argo CD expects, with quotes around a text", name, wrong.Value)
	}
	return err
}

// toJSON reads YAML 1.1, as Argo CD does, unless its aliases would take too much memory.
func toJSON(name string, text []byte) ([]byte, error) {
	const maxBytes = 2 << 20
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is longer than 2 MiB; shorten it", name)
	}
	if bytes.Contains(text, []byte("&")) {
		for document := range yamldoc.Documents(name, text) {
			if document.Root == nil && len(document.Problems) > 0 {
				return nil, errors.Join(document.Problems...)
			}
		}
	}
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %.200s; correct it", name, err.Error())
	}
	return data, nil
}

// isSet reports whether a tool's options say anything. Argo CD drops those that do not, and then detects the tool.
func isSet(options any) bool {
	data, _ := json.Marshal(options) // They were decoded from JSON.
	return string(data) != "{}" && string(data) != `{"jsonnet":{}}`
}
