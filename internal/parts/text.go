package parts

import (
	"bytes"
	"hash/crc32"
	"slices"
)

// Manifest is what a build needs to know of a file without reading it.
type Manifest struct {
	// Sum is that of the text that kustomize gets.
	Sum Key
	// Size is about how many objects it holds.
	Size     int
	Declared []Declared
	// Images is a guess at those that the file names.
	Images []string
	// Pieces is set for a file that is too large for one part.
	Pieces []Piece
}

// Declared is an object as its file has it.
type Declared struct {
	APIVersion, Kind, Namespace, Name string
	Line                              int
}

// Piece is some whole documents of a file.
type Piece struct {
	Sum            Key
	From, To, Size int
	Images         []string
}

// NewManifest describes a file of resources. With hasList it stays in one piece, as kustomize moves a List's items to the file's end.
func NewManifest(text []byte, declared []Declared, hasList bool, size int) *Manifest {
	m := &Manifest{Sum: Sum(text), Size: len(declared), Declared: declared}
	if hasList || size == 0 || len(declared) <= size {
		m.Images = guessImages(text)
		return m
	}
	var next Piece
	all := documents(text)
	for i, doc := range all {
		next.To, next.Size = doc.to, next.Size+1
		if i == len(all)-1 || endsPart(text[doc.from:doc.to], 1, next.Size, size) {
			next.Sum, next.Images = Sum(text[next.From:next.To]), guessImages(text[next.From:next.To])
			m.Pieces, next = append(m.Pieces, next), Piece{From: doc.to + len(separator)}
		}
	}
	return m
}

// Opaque describes a file that was not read as resources, though it may be a chart's output.
func Opaque(text []byte) *Manifest {
	return &Manifest{Sum: Sum(text), Size: bytes.Count(text, []byte("\n"+separator))}
}

// endsPart decides by an item alone where it can, so that a change moves no other part's bounds.
func endsPart(item []byte, itemSize, gathered, size int) bool {
	return gathered >= 3*size || int(crc32.ChecksumIEEE(item)>>8)%size < itemSize
}

const separator = "---\n"

type span struct{ from, to int }

// documents cuts a text only where kustomize does, which then parses each document by itself.
// It passes over a separator that has more on its line, so that kustomize judges it.
func documents(text []byte) []span {
	var spans []span
	from := 0
	for at := 0; ; {
		start := bytes.Index(text[at:], []byte("\n---"))
		if start < 0 {
			break
		}
		start += at + 1
		length := bytes.IndexByte(text[start:], '\n') + 1
		if length == 0 {
			break
		}
		if at = start + length; length == len(separator) {
			spans, from = append(spans, span{from, start}), at
		}
	}
	return append(spans, span{from, len(text)})
}

func guessImages(text []byte) (images []string) {
	for {
		_, rest, found := bytes.Cut(text, []byte("image: "))
		if !found {
			slices.Sort(images)
			return slices.Compact(images)
		}
		end := bytes.IndexAny(rest, " \n,}")
		if end < 0 {
			end = len(rest)
		}
		images, text = append(images, string(bytes.Trim(rest[:end], `"'`))), rest[end:]
	}
}
