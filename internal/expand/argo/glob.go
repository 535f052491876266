package argo

import (
	"regexp"
	"slices"
	"strings"
)

// globStyle says which of Argo CD's kinds of pattern one is. All have *, ? and [a-z].
type globStyle int

const (
	// nameGlob also has {a,b}.
	nameGlob globStyle = iota
	// urlGlob is a nameGlob in which only ** matches a slash.
	urlGlob
	// pathspec is Git's. Its star matches slashes too, and it matches all that is below a folder.
	pathspec
)

// compileGlob returns a test that takes linear time. As in Argo CD, a malformed pattern matches nothing.
func compileGlob(pattern string, style globStyle) func(string) bool {
	one, end := ".", "$"
	switch style {
	case urlGlob:
		one = "[^/]"
	case pathspec:
		if !strings.ContainsAny(pattern, "*?[") {
			pattern, end = strings.TrimSuffix(pattern, "/"), "($|/)"
		}
	default:
	}
	var expression strings.Builder
	for depth, rest := 0, pattern; rest != ""; {
		piece, length := regexp.QuoteMeta(rest[:1]), 1
		switch c := rest[0]; {
		case strings.HasPrefix(rest, "**"):
			piece, length = ".*", 2
		case c == '*':
			piece = one + "*"
		case c == '?':
			piece = one
		case c == '\\' && len(rest) > 1:
			piece, length = regexp.QuoteMeta(rest[1:2]), 2
		case c == '[':
			class, _, closed := strings.Cut(rest[1:], "]")
			if !closed {
				return func(string) bool { return false }
			}
			if length = len(class) + 2; strings.HasPrefix(class, "!") {
				class = "^" + class[1:]
			}
			piece = "[" + class + "]"
		case c == '{' && style != pathspec:
			piece, depth = "(?:", depth+1
		case c == ',' && depth > 0:
			piece = "|"
		case c == '}' && depth > 0:
			piece, depth = ")", depth-1
		}
		expression.WriteString(piece)
		rest = rest[length:]
	}
	compiled, err := regexp.Compile("(?s)^" + expression.String() + end)
	if err != nil {
		return func(string) bool { return false }
	}
	return compiled.MatchString
}

func matches(pattern, text string) bool {
	if !isPattern(pattern) {
		return pattern == text
	}
	return pattern == "*" || compileGlob(pattern, nameGlob)(text)
}

func isPattern(text string) bool { return strings.ContainsAny(text, `*?[{\`) }

func anyMatches(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, text) })
}
