package fields

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Object is a decoded Kubernetes object.
type Object = map[string]any

// Path addresses a field. It finds list items by their identity where they have
// one, so the same path can be looked up in several versions of an object.
type Path []Element

// Element is one step of a path: a map key, or a list item by identity or position.
type Element struct {
	key      string
	item     bool
	identity map[string]any
	index    int
}

// Keys returns the path through nested maps.
func Keys(keys ...string) Path {
	path := make(Path, len(keys))
	for i, key := range keys {
		path[i] = Element{key: key}
	}
	return path
}

func (p Path) with(e Element) Path { return append(p[:len(p):len(p)], e) }

// LastKey returns the map key that the path ends in, or "" if it ends in a list item.
func (p Path) LastKey() string {
	if len(p) == 0 {
		return ""
	}
	return p[len(p)-1].key
}

// Names returns the map keys of the path, without its list items.
func (p Path) Names() []string {
	var names []string
	for _, element := range p {
		if !element.item {
			names = append(names, element.key)
		}
	}
	return names
}

// EndsInItem reports whether the path addresses a whole list item.
func (p Path) EndsInItem() bool { return len(p) > 0 && p[len(p)-1].item }

// BeforePositions cuts the path short of the first list item that it finds by position.
func (p Path) BeforePositions() Path {
	if i := slices.IndexFunc(p, func(e Element) bool { return e.item && e.identity == nil }); i >= 0 {
		return p[:i]
	}
	return p
}

// ByPosition returns the path with each list item found by the position that it had.
func (p Path) ByPosition() Path {
	plain := slices.Clone(p)
	for i := range plain {
		plain[i].identity = nil
	}
	return plain
}

// Within reports whether p is the given path or lies below it.
func (p Path) Within(ancestor Path) bool {
	return len(p) >= len(ancestor) && slices.EqualFunc(p[:len(ancestor)], ancestor, func(a, b Element) bool {
		return a.item == b.item && a.label() == b.label()
	})
}

// Is reports whether both paths address the same field.
func (p Path) Is(other Path) bool { return len(p) == len(other) && p.Within(other) }

// Overlaps reports whether one of the two paths lies within the other.
func (p Path) Overlaps(other Path) bool { return p.Within(other) || other.Within(p) }

// String prints the path so that ParsePattern reads it back.
func (p Path) String() string {
	var out strings.Builder
	for i, element := range p {
		label := element.label()
		switch {
		case element.item && isBare(label, "-_./:,= "):
			out.WriteString("[" + label + "]")
		case element.item || !isBare(label, "-_"):
			out.WriteString("[" + strconv.Quote(label) + "]")
		case i > 0:
			out.WriteString("." + label)
		default:
			out.WriteString(label)
		}
	}
	return out.String()
}

func isBare(text, punctuation string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		alphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !alphanumeric && !strings.ContainsRune(punctuation, r)
	})
}

// label names the element: a key, a position, or the values that identify an item.
func (e Element) label() string {
	if !e.item {
		return e.key
	}
	if e.identity == nil {
		return strconv.Itoa(e.index)
	}
	var values []string
	for _, key := range slices.Sorted(maps.Keys(e.identity)) {
		if value := e.identity[key]; value != nil && !isDefaultProtocol(key, value) {
			values = append(values, fmt.Sprint(value))
		}
	}
	return strings.Join(values, "/")
}

// isDefaultProtocol covers the one list key that Kubernetes' own kinds let manifests omit.
func isDefaultProtocol(key string, value any) bool { return key == "protocol" && value == "TCP" }

// Covers reports whether the pattern selects the field at path or one above it.
func (p Pattern) Covers(path Path) bool {
	if len(p.segments) == 0 || len(path) < len(p.segments) {
		return false
	}
	for i, segment := range p.segments {
		if !segment.matches(path[i]) {
			return false
		}
	}
	return true
}

func (s Segment) matches(e Element) bool {
	if s.Wildcard {
		return strings.HasPrefix(e.label(), s.Text)
	}
	return s.Text == e.label() || e.item && s.Text == strconv.Itoa(e.index)
}
