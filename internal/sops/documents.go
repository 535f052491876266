package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// Part is a stretch of a file that one run of SOPS encrypted, or that none did.
type Part struct {
	// Before is what separates the Text from the part before: markers, and documents that hold nothing.
	Before, Text []byte
	// Line is where the Text starts.
	Line      int
	Encrypted bool
}

// Split cuts a file that was put together from others, of which some were encrypted. SOPS gives all
// the documents that it encrypts at once the same MAC, so those stay together. The text must have passed textfile.Decode.
func Split(text []byte) []Part {
	var (
		parts   []Part
		last    span // of the last part's Text
		lastMAC string
	)
	documents, line := jsonValues(text), 1
	if documents == nil {
		documents = yamlDocuments(text)
	}
	for _, document := range documents {
		mac, empty := macOf(text[document.start:document.end])
		if empty {
			continue
		}
		if len(parts) == 0 || mac != lastMAC {
			line += bytes.Count(text[last.start:document.start], []byte("\n"))
			parts = append(parts, Part{Before: text[last.end:document.start], Line: line, Encrypted: mac != ""})
			last.start, lastMAC = document.start, mac
		}
		last.end = document.end
		parts[len(parts)-1].Text = text[last.start:last.end]
	}
	return parts
}

type span struct{ start, end int }

// documentMarker has no other meaning at the start of a line, not even inside a quoted or a block text.
var documentMarker = lazy.MustCompile(`(?m)^---(?:[ \t]*(?:[ \t]#.*)?(?:\n|\z)|[ \t])`)

func yamlDocuments(text []byte) []span {
	documents := []span{{0, len(text)}}
	for _, marker := range documentMarker.FindAllIndex(text, -1) {
		documents[len(documents)-1].end = marker[0]
		documents = append(documents, span{marker[1], len(text)})
	}
	return documents
}

// jsonValues returns nil unless the text is a series of them.
func jsonValues(text []byte) []span {
	var values []span
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			return nil
		}
		end := int(decoder.InputOffset())
		values = append(values, span{end - len(value), end})
	}
}

// macOf returns "" for a document without SOPS metadata, and for one that does not parse, which its reader will report.
func macOf(document []byte) (mac string, empty bool) {
	var root yaml.Node
	if yaml.Unmarshal(document, &root) != nil {
		return "", false
	}
	if len(root.Content) == 0 {
		return "", true
	}
	return yamldoc.Text(root.Content[0], "sops", "mac"), false
}
