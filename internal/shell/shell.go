// Package shell writes the commands that Holdfast offers, so that to paste one runs Holdfast and nothing else.
package shell

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Holdfast returns the command that does verb to a path of an installation, with any further arguments.
// It names the installation, since another may have the same path. Empty parts of that are the default.
func Holdfast(instance resource.Instance, verb, path string, more ...string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path // It would be read as a flag.
	}
	words := append([]string{"holdfast", verb, path}, more...)
	if instance.Namespace != "" && instance.Namespace != resource.DefaultNamespace {
		words = append(words, "--namespace", instance.Namespace)
	}
	if instance.Cluster != "" && instance.Cluster != resource.DefaultCluster {
		words = append(words, "--cluster", instance.Cluster)
	}
	return Join(words...)
}

// Join returns a line that a shell splits into exactly these words.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

var needsNoQuotes = lazy.MustCompile(`^[\w@%+:,./-]+$`)

// needsOctal is true for what would not survive being shown. A backtick would end the code span that holds the command.
func needsOctal(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError || r == '`' }

func quote(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	if !strings.ContainsFunc(word, needsOctal) {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// With no quote inside, this is inert even in a shell that lacks $'...'.
	var escaped strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || strings.IndexByte("'`\\", b) >= 0 {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}
