package resource

import "strings"

// HasPart reports whether each word of a text that someone is typing fits the object, in either case.
// A word is a part of its name, namespace or kind, or has the form KIND/NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME.
func (id ID) HasPart(text string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		if !id.hasWord(word) {
			return false
		}
	}
	return id.Kind != ""
}

func (id ID) hasWord(word string) bool {
	has := func(name, part string) bool { return strings.Contains(strings.ToLower(name), part) }
	first, rest, isPair := strings.Cut(word, "/")
	if !isPair {
		return has(id.Name, word) || has(id.Namespace, word) || has(id.Kind, word) || id.HasKind(word)
	}
	if namespace, name, isTriple := strings.Cut(rest, "/"); isTriple {
		return id.isKind(first) && has(id.Namespace, namespace) && has(id.Name, name)
	}
	return id.isKind(first) && (has(id.Name, rest) || id.Namespace == rest) || id.Namespace == first && has(id.Name, rest)
}

// isKind also takes the start of the kind.
func (id ID) isKind(word string) bool {
	return word != "" && strings.HasPrefix(strings.ToLower(id.Kind), word) || id.HasKind(word)
}
