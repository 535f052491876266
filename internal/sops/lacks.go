package sops

import "strings"

// TellsOfKey reports whether a message quotes an error that a key would mend, and not one of a damaged file. Errors leave a
// render worker, and reach the status, as text.
func TellsOfKey(message string) bool {
	cause, _, _ := strings.Cut(errNoKey.Error(), ";")
	return strings.Contains(message, " is encrypted with SOPS") || strings.Contains(message, cause) ||
		strings.Contains(message, ErrService.Error())
}
