package fields

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Exposure is how much of what is live may leave the cluster. Every way out passes its
// changes and messages through one. None of them shows a sensitive value.
type Exposure int

const (
	// NoValues lets out field paths alone.
	NoValues Exposure = iota
	// HarmlessValues adds numbers, booleans, and the texts that Git holds or that are known to be no free text.
	HarmlessValues
	// AllValues lets out all that is shown inside the cluster.
	AllValues
)

// Change returns what may leave of c.
func (x Exposure) Change(c Change) Change {
	path := c.PublicPath
	if c.PublicPath = ""; x == AllValues {
		return c
	}
	if path != "" {
		c.Path = path
	}
	if x == NoValues || c.Hidden {
		return c.WithoutValues()
	}
	return c.rewritten(c.screened)
}

// Changes returns what may leave of each.
func (x Exposure) Changes(changes []Change) []Change {
	changes = slices.Clone(changes)
	for i, change := range changes {
		changes[i] = x.Change(change)
	}
	return changes
}

// Text returns what may leave of a message, which may name the fields of the changes that it is about.
func (x Exposure) Text(message string, about ...Change) string {
	if x == AllValues {
		return Unquote(message)
	}
	for _, change := range about {
		if change.PublicPath != "" {
			message = strings.ReplaceAll(message, change.Path, change.PublicPath)
		}
	}
	return Withhold(message)
}

// SameExposure reports whether as much may leave the cluster of one change as of another of the same edit.
func SameExposure(a, b Change) bool {
	return a.PublicPath == b.PublicPath && (maps.Equal(a.harmless, b.harmless) || a.Left && b.Left && len(a.harmless) > 0)
}

// AddsFreeText reports whether the new value, or its path, has anything that HarmlessValues withholds.
func (c Change) AddsFreeText() bool {
	if len(c.New) == 0 {
		return false
	}
	value := decodeValue(c.New)
	return c.PublicPath != "" || !bytes.Equal(showValue(value), showValue(c.screened(value)))
}

// screened returns the value with all hidden that is not known to be harmless.
func (c Change) screened(value any) any {
	switch value := value.(type) {
	case string:
		if isHarmlessAnywhere(value) {
			return value
		}
		lines := strings.Split(value, "\n")
		for i, line := range lines {
			if line = strings.TrimSpace(line); line != "" && !c.harmless[line] {
				lines[i] = hiddenText
			}
		}
		return strings.Join(lines, "\n")
	case Object:
		entries := make(Object, len(value))
		for key, entry := range value {
			if isName(key) {
				entries[key] = c.screened(entry)
			} else {
				entries[hiddenText] = hiddenText
			}
		}
		return entries
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = c.screened(item)
		}
		return items
	}
	return value
}

// rewritten passes both values through hide. Where that leaves nothing to tell, the change has no values.
func (c Change) rewritten(hide func(any) any) Change {
	tells := false
	for _, value := range []*json.RawMessage{&c.Old, &c.New} {
		if len(*value) > 0 {
			shown := hide(decodeValue(*value))
			*value, tells = showValue(shown), tells || shown != hiddenText
		}
	}
	if !tells || bytes.Equal(c.Old, c.New) {
		return c.WithoutValues()
	}
	return c
}

func decodeValue(data json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return hiddenText
	}
	return value
}
