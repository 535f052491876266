package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// jsonProblem returns nil if text is a series of JSON values.
func jsonProblem(file string, text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		start := int(decoder.InputOffset())
		err := decoder.Decode(new(json.RawMessage))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			continue
		}
		// Only Unmarshal reports an offset that is exact within a series.
		fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text[start:], new(json.RawMessage)))
		if ok && !errors.Is(err, io.ErrUnexpectedEOF) {
			return textfile.Problemf(file, textfile.LineAt(text, start+max(int(fault.Offset)-1, 0)),
				"invalid JSON; look for a missing or trailing comma, a wrong quote or a comment")
		}
		return textfile.Problemf(file, textfile.LineAt(text, len(text)-1),
			"invalid JSON: the file ends too early; close every bracket and quote")
	}
}

func jsonTrees(file string, text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		// Checking first also bounds the depth of the recursion below.
		if err := jsonProblem(file, text); err != nil {
			yield(nil, err)
			return
		}
		reader := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
		reader.decoder.UseNumber()
		for reader.decoder.More() {
			node, err := reader.value()
			if err != nil {
				yield(nil, textfile.Problemf(file, reader.line, "invalid JSON; check the syntax here"))
				return
			}
			if !yield(node, nil) {
				return
			}
		}
	}
}

// jsonReader builds the tree that a YAML parser would.
type jsonReader struct {
	decoder *json.Decoder
	text    []byte
	offset  int64
	line    int
}

func (r *jsonReader) value() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.value()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = r.decoder.Token()
	case string:
		node.Tag, node.Style, node.Value = "!!str", yaml.DoubleQuotedStyle, token
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
