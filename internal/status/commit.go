package status

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Commit is what people know a commit by. Its texts come from Git, and may hold anything.
type Commit struct {
	Subject string    `json:"subject"`
	Author  string    `json:"author,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

// NewCommit cuts the texts to the length of a line, and drops a time that JSON cannot hold.
func NewCommit(subject, author string, made time.Time) Commit {
	cut := func(text string, limit int) string {
		if len(text) > limit {
			text = text[:limit] + " ..."
		}
		return strings.Clone(strings.ToValidUTF8(text, ""))
	}
	if made = made.UTC(); made.Year() < 1 || made.Year() > 9999 {
		made = time.Time{}
	}
	return Commit{Subject: cut(subject, 200), Author: cut(author, 80), Time: made}
}

// Revisions lists the commits that the status names, sorted.
func (c Cluster) Revisions() []string {
	named := map[string]bool{c.Revision: true}
	for _, path := range c.Paths {
		named[path.Revision], named[path.AttemptedRevision], named[path.ChangedRevision] = true, true, true
		for _, version := range path.HealthyVersions {
			named[version.Revision] = true
		}
		for _, override := range path.Overrides {
			named[override.Revision], named[override.From] = true, true
		}
	}
	delete(named, "")
	return slices.Sorted(maps.Keys(named))
}
