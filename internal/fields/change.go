// Package fields addresses, compares and masks the fields of Kubernetes objects.
package fields

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Change is one field's difference, safe to print and to store: it never
// holds a sensitive value. It leaves the cluster only through an Exposure.
type Change struct {
	// Path is in the syntax that ignoreFields accepts.
	Path string `json:"path"`
	// PublicPath takes its place outside the cluster, where one of its keys is free text.
	PublicPath string `json:"publicPath,omitempty"`
	Op         Op     `json:"op"`
	// Old and New are JSON. Each is empty where the field is unset or the values are hidden.
	Old json.RawMessage `json:"old,omitempty"`
	New json.RawMessage `json:"new,omitempty"`
	// Hidden says that the values were left out.
	Hidden bool `json:"hidden,omitempty"`
	// Abridged says that Old and New hold only the parts of two long texts in and around which they differ.
	Abridged bool `json:"abridged,omitempty"`
	// Manager is the field manager that wrote the live value. Clients choose
	// this name themselves, so it is a hint and not an identity.
	Manager string    `json:"manager,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	// User is who the API server authenticated, where admission has told.
	User string `json:"user,omitempty"`

	// Left says that an unknown writer added the field, and that it is only reported. Its later values are no news.
	Left bool `json:"left,omitempty"`
	// harmless holds the lines of Old and New that may leave the cluster. It is not stored, so what was read back has none.
	harmless map[string]bool
}

// Op says how a field differs.
type Op string

// The ways in which a field can differ.
const (
	Added   Op = "added"
	Removed Op = "removed"
	Changed Op = "changed"
)

// Actor names the user where one is known. A field manager alone is said to be one, since it is no person.
func Actor(user, manager string) string {
	switch {
	case user != "" && manager != "":
		return user + " (" + manager + ")"
	case manager != "":
		return "field manager " + manager
	}
	return user
}

// WithoutValues returns the change with its values hidden.
func (c Change) WithoutValues() Change {
	c.Old, c.New, c.Hidden, c.Abridged, c.harmless = nil, nil, true, false, nil
	return c
}

// Reversed returns the change that undoes c.
func (c Change) Reversed() Change {
	c.Old, c.New = c.New, c.Old
	switch c.Op {
	case Added:
		c.Op = Removed
	case Removed:
		c.Op = Added
	case Changed:
	}
	return c
}

// String is one line without control characters: "spec.replicas: 2 -> 5".
func (c Change) String() string {
	switch {
	case c.Hidden:
		return c.Path + ": " + string(c.Op) + " (value hidden)"
	case c.Op == Added:
		return c.Path + ": (unset) -> " + display(c.New)
	case c.Op == Removed:
		return c.Path + ": " + display(c.Old) + " -> (unset)"
	}
	before, after := c.Values()
	return c.Path + ": " + before + " -> " + after
}

// Values returns both values as String shows them.
func (c Change) Values() (before, after string) {
	if before, after = display(c.Old), display(c.New); before == after {
		// The values differ in type, as "80" and 80 do.
		return string(c.Old), string(c.New)
	}
	return before, after
}

// HidesSomething reports whether a printed text has a place where a value was left out.
func HidesSomething(text string) bool {
	return strings.Contains(text, hiddenText) || strings.Contains(text, "(value hidden)")
}

func display(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		var compact bytes.Buffer
		if json.Compact(&compact, value) != nil {
			return strconv.Quote(string(value))
		}
		return Printable(compact.String())
	}
	if text == "" || text != strings.TrimSpace(text) || Printable(text) != text {
		return strconv.Quote(text)
	}
	return text
}

// Printable replaces the characters that could end a line or steer a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
