package fields

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// Some values are sensitive for where they came from, such as a file that was
// decrypted, and not for where they stand. They are followed by their content.

// Unknown stands in a declared object for a value that only its deployer knows, such as a chart's random password.
const Unknown = "holdfast:unknown-value"

// IsUnknown reports whether the value is Unknown, also as a Secret's data holds it.
func IsUnknown(value any) bool {
	return value == Unknown || value == base64.StdEncoding.EncodeToString([]byte(Unknown))
}

// shortTaint is the length below which a text is recognised only as a whole value.
const shortTaint = 4

// Taint is a set of sensitive texts.
type Taint struct {
	whole map[string]bool
	parts []string
}

// NewTaint recognises the texts in any case, in base64, and line by line.
func NewTaint(texts []string) Taint {
	t := Taint{whole: map[string]bool{}}
	for _, text := range texts {
		inBase64 := base64.StdEncoding.EncodeToString([]byte(text))
		for _, spelling := range append(spellingsOf(text), strings.TrimSpace(text), url.QueryEscape(text), inBase64) {
			if spelling = strings.ToLower(spelling); spelling == "" || t.whole[spelling] {
				continue
			}
			if t.whole[spelling] = true; len(spelling) >= shortTaint && len(text) >= shortTaint {
				t.parts = append(t.parts, spelling)
			}
		}
	}
	return t
}

func (t Taint) holds(value any) bool {
	forms := []string{fmt.Sprint(value)}
	if decoded, err := base64.StdEncoding.DecodeString(forms[0]); err == nil && utf8.Valid(decoded) {
		forms = append(forms, string(decoded))
	}
	return slices.ContainsFunc(forms, func(form string) bool {
		form = strings.ToLower(form)
		return t.whole[form] || slices.ContainsFunc(t.parts, func(part string) bool { return strings.Contains(form, part) })
	})
}

// SealsOf returns the seals of the object's values that hold a tainted text, for Hiding.
func (s Sealer) SealsOf(obj Object, taint Taint) (seals []string) {
	if len(taint.whole) == 0 {
		return nil
	}
	mapValue(obj, false, func(value any, _ bool) any {
		if value != obj["kind"] && value != obj["apiVersion"] && taint.holds(value) {
			seals = append(seals, s.seal(value))
		}
		return value
	})
	slices.Sort(seals)
	return slices.Compact(seals)
}

// Hiding returns a sealer that also seals the values with these seals, wherever they stand.
func (s Sealer) Hiding(seals ...[]string) Sealer {
	s.hidden = nil
	for _, seal := range slices.Concat(seals...) {
		if s.hidden == nil {
			s.hidden = map[string]bool{}
		}
		s.hidden[seal] = true
	}
	return s
}

func (s Sealer) hides(value any) bool { return s.hidden != nil && s.hidden[s.seal(value)] }

// HiddenIn returns the objects' values that Hiding names, in a form for MaskText.
func (s Sealer) HiddenIn(objects ...Object) Object {
	var texts []string
	for _, obj := range objects {
		if s.hidden == nil {
			break
		}
		mapValue(obj, false, func(value any, _ bool) any {
			if s.hides(value) {
				texts = append(texts, fmt.Sprint(value))
			}
			return value
		})
	}
	return Secrets(texts...)
}

// Secrets returns an object that makes MaskText remove the texts.
func Secrets(texts ...string) Object {
	data := make([]any, len(texts))
	for i, text := range texts {
		data[i] = text
	}
	return Object{"kind": "Secret", "data": Object{"all": data}}
}

// Texts lists the strings in a decoded value, at any depth.
func Texts(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case Object:
		for _, entry := range value {
			texts = append(texts, Texts(entry)...)
		}
	case []any:
		for _, item := range value {
			texts = append(texts, Texts(item)...)
		}
	}
	return texts
}
