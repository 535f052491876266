package rest

import (
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
)

// Name is what the host last called a repository, which may have been renamed or moved. It is safe for concurrent use.
type Name struct{ latest atomic.Pointer[string] }

// Set ignores what is no name.
func (n *Name) Set(name string) {
	if IsName(name) {
		n.latest.Store(&name)
	}
}

// Or returns configured until the host has told of one.
func (n *Name) Or(configured string) string {
	if latest := n.latest.Load(); latest != nil {
		return *latest
	}
	return configured
}

// IsName reports whether the text is two or more names with slashes between them.
func IsName(text string) bool {
	parts := strings.Split(text, "/")
	return len(parts) > 1 && !slices.ContainsFunc(parts, func(part string) bool {
		return strings.Trim(part, ".") == "" || strings.ContainsFunc(part, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+", r)
		})
	})
}
