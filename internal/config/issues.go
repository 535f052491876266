package config

import "strings"

// A name that the forge does not take is left out of the issue there. To refuse it here would stop every path for a typing error.

func (f field) issueLabel() string {
	name, _ := f.text("a label's name")
	return name
}

// assignee takes a user's name also as a mention writes it.
func (f field) assignee() string {
	name, _ := f.text("a user's name")
	return strings.TrimPrefix(name, "@")
}
