package parts

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"slices"
)

// Key is a digest of all that some result was made from.
type Key string

// Sum returns the key of a list of texts.
func Sum[T ~string | ~[]byte](texts ...T) Key {
	joined := make([]byte, 0, 256)
	for _, text := range texts {
		joined = append(binary.AppendUvarint(joined, uint64(len(text))), text...)
	}
	sum := sha256.Sum256(joined)
	return Key(sum[:])
}

// Memo is a result that a later build of the same path may take in place of making it again.
// It holds a Manifest, or Facts, or else names some of its build's objects.
type Memo struct {
	Key Key
	// Same stands for the earlier build's memo of this key, which the receiver has.
	Same bool
	// Private says that something decrypted went into it.
	Private bool

	Manifest *Manifest
	Facts    *Facts

	// First and Count say which of its build's objects it stands for, and Notes what was said of them.
	First, Count int
	Notes        []string
}

// Memory holds the memos that a build was given, and gathers those that it leaves.
type Memory struct {
	earlier map[Key]*Memo
	left    []Memo
	isLeft  map[Key]bool
}

// NewMemory starts from the memos of an earlier build.
func NewMemory(earlier []Memo) *Memory {
	m := &Memory{earlier: make(map[Key]*Memo, len(earlier)), isLeft: make(map[Key]bool, len(earlier))}
	for i := range earlier {
		m.earlier[earlier[i].Key] = &earlier[i]
	}
	return m
}

// IsEmpty reports whether there is nothing to recall.
func (m *Memory) IsEmpty() bool { return len(m.earlier) == 0 }

// Recall returns the earlier memo of a key, or nil. It leaves a Manifest or Facts for the next build again.
// Objects may have moved, so their memo has to be left anew.
func (m *Memory) Recall(key Key) *Memo {
	memo := m.earlier[key]
	if memo != nil && (memo.Manifest != nil || memo.Facts != nil) {
		m.Leave(Memo{Key: key, Same: true})
	}
	return memo
}

// Leave adds a memo for the next build.
func (m *Memory) Leave(memo Memo) {
	if !m.isLeft[memo.Key] {
		m.left, m.isLeft[memo.Key] = append(m.left, memo), true
	}
}

// Spoil takes back the memo that stands for the object at an index.
func (m *Memory) Spoil(index int) {
	m.left = slices.DeleteFunc(m.left, func(memo Memo) bool { return memo.First <= index && index < memo.First+memo.Count })
}

// Left returns the memos for the next build.
func (m *Memory) Left() []Memo { return m.left }

// Work says how much a build of a large path had to do.
type Work struct {
	// Built and Reused count the parts of a kustomization, and the files of a plain folder.
	Built, Reused int
	// Whole says why a kustomization was not built in parts.
	Whole string
}

// SetSum sums up a list of texts that only grows, whatever their order.
type SetSum struct {
	sum    [sha256.Size]byte
	length int
	has    map[string]bool
}

// Of returns the key of the list as it is now.
func (s *SetSum) Of(texts []string) Key {
	if s.has == nil {
		s.has = map[string]bool{}
	}
	for _, text := range texts[s.length:] {
		if sum := sha256.Sum256([]byte(text)); !s.has[text] {
			subtle.XORBytes(s.sum[:], s.sum[:], sum[:])
		}
		s.has[text] = true
	}
	s.length = len(texts)
	return Key(s.sum[:])
}
