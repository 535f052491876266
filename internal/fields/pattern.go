package fields

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Pattern selects a field and all that lies below it. Its syntax is that of
// printed paths, and "*" stands for any one key or list item.
type Pattern struct {
	text     string
	segments []Segment
}

// Segment selects a key or a list item: the one called Text, or with Wildcard all that begin so.
type Segment struct {
	Text     string
	Wildcard bool
}

// Segments returns the pattern's steps, which must not be changed.
func (p Pattern) Segments() []Segment { return p.segments }

// ParsePattern reads a pattern such as `spec.containers[app].image` or
// `metadata.annotations["example.com/*"]`. Inside brackets, a trailing "*"
// matches any rest.
func ParsePattern(text string) (Pattern, error) {
	pattern := Pattern{text: text}
	rest := strings.TrimPrefix(strings.TrimSpace(text), ".")
	switch {
	case rest == "":
		return Pattern{}, errors.New("the field path is empty; write one like spec.replicas")
	case strings.HasPrefix(rest, "/"):
		return Pattern{}, fmt.Errorf("%q is a JSON pointer; write it with dots, like spec.replicas", text)
	}
	for rest != "" {
		name, after, err := cutSegment(rest)
		if err != nil {
			return Pattern{}, fmt.Errorf("field path %q %w", text, err)
		}
		prefix, wildcard := strings.CutSuffix(name, "*")
		pattern.segments = append(pattern.segments, Segment{Text: prefix, Wildcard: wildcard})
		rest = after
	}
	return pattern, nil
}

// MustPattern is ParsePattern for patterns that are known to be valid.
func MustPattern(text string) Pattern {
	pattern, err := ParsePattern(text)
	if err != nil {
		panic(err)
	}
	return pattern
}

func cutSegment(text string) (name, rest string, err error) {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		name, rest, err = cutBracket(inner)
		if err != nil {
			return "", "", err
		}
	} else {
		end := strings.IndexAny(text, ".[")
		if end < 0 {
			end = len(text)
		}
		name, rest = text[:end], text[end:]
		if name == "" {
			return "", "", errors.New("has an empty part; remove the extra dot")
		}
		if strings.ContainsAny(name, "/] \"") {
			return "", "", errors.New(`has a key that needs brackets, as in metadata.annotations["example.com/key"]`)
		}
	}
	switch {
	case rest == ".":
		return "", "", errors.New("ends with a dot; remove it")
	case rest != "" && rest[0] != '.' && rest[0] != '[':
		return "", "", errors.New("needs a dot after ]")
	}
	return name, strings.TrimPrefix(rest, "."), nil
}

func cutBracket(text string) (name, rest string, err error) {
	if quoted, quoteErr := strconv.QuotedPrefix(text); quoteErr == nil && text[0] == '"' {
		if rest, ok := strings.CutPrefix(text[len(quoted):], "]"); ok {
			name, err = strconv.Unquote(quoted)
			return name, rest, err
		}
	}
	name, rest, closed := strings.Cut(text, "]")
	switch {
	case !closed:
		return "", "", errors.New("has a [ with no ]")
	case name == "":
		return "", "", errors.New("has empty brackets; write [*] for every item")
	case name[0] == '?':
		return "", "", errors.New("has a JSONPath filter; name the item, as in containers[app]")
	}
	return strings.Trim(name, "'"), rest, nil
}

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.text }

// MarshalText returns the pattern as it was written.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText parses a pattern.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePattern(string(text))
	return err
}
