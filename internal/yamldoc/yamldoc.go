// Package yamldoc parses untrusted YAML and JSON into trees that know their
// lines. Its errors name keys, but never quote a value.
package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is one document of a file.
type Document struct {
	// Root is nil if the document cannot be read. It holds no aliases, merge
	// keys or repeated keys, but may share nodes, so it must not be changed.
	Root     *yaml.Node
	Problems []error
}

// Documents yields the documents in text that are not empty, and stops after
// one that cannot be read. The text must have passed textfile.Decode. A file
// named *.json must be JSON; any other may be.
func Documents(file string, text []byte) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		expander := newExpander(file, len(text))
		for root, err := range trees(file, text) {
			if err != nil {
				yield(Document{Problems: []error{err}})
				return
			}
			if IsNull(root) {
				continue
			}
			if doc := expander.document(root); !yield(doc) || doc.Root == nil {
				return
			}
		}
	}
}

// IsJSON reports whether the file's name says that it is JSON.
func IsJSON(file string) bool { return strings.EqualFold(path.Ext(file), ".json") }

func trees(file string, text []byte) iter.Seq2[*yaml.Node, error] {
	// JSON has escapes, such as surrogate pairs, that a YAML parser refuses.
	if IsJSON(file) || bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && jsonProblem(file, text) == nil {
		return jsonTrees(file, text)
	}
	return func(yield func(*yaml.Node, error) bool) {
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		for {
			var doc yaml.Node
			switch err := decoder.Decode(&doc); {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, syntaxProblem(file, text, decoder, err))
				return
			case len(doc.Content) > 0 && !yield(doc.Content[0], nil):
				return
			}
		}
	}
}

// IsNull reports whether the node is absent or null.
func IsNull(node *yaml.Node) bool {
	return node == nil || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Pairs yields the keys and values of a mapping, and nothing for any other node.
func Pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

// Items returns the items of a list, and nothing for any other node.
func Items(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// Field follows keys through nested mappings, and returns nil if one is absent.
func Field(node *yaml.Node, keys ...string) *yaml.Node {
	if len(keys) == 0 {
		return node
	}
	for key, value := range Pairs(node) {
		if key.Value == keys[0] {
			return Field(value, keys[1:]...)
		}
	}
	return nil
}

// Text returns the scalar at Field as it was written, or "" if there is none.
func Text(node *yaml.Node, keys ...string) string {
	if node = Field(node, keys...); IsNull(node) {
		return ""
	}
	return node.Value
}
