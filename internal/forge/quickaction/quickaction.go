// Package quickaction keeps GitLab from running a line of our text as a command.
//
// GitLab takes a line that starts with a slash, such as /merge, out of a description or comment, and carries it out with the
// author's rights. Which blocks it spares differs between its versions, so no line is left to start that way.
package quickaction

import "strings"

// guard is the word joiner, which shows as nothing.
const guard = "\u2060"

// Escape also drops carriage returns, as GitLab does before it looks for commands.
func Escape(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r", ""), "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimLeft(line, guard+" \t"), "/") {
			slash := strings.Index(line, "/")
			lines[i] = line[:slash] + guard + line[slash:]
		}
	}
	return strings.Join(lines, "\n")
}

// Unescape returns the text that Escape was given.
func Unescape(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimLeft(line, guard+" \t"), "/") {
			slash := strings.Index(line, "/")
			lines[i] = strings.TrimSuffix(line[:slash], guard) + line[slash:]
		}
	}
	return strings.Join(lines, "\n")
}
