package source

import (
	"strings"
	"time"
)

// Commit is what people know a commit by. Its texts are as the author wrote them.
type Commit struct {
	// Subject is the first line of the message, and Author a name without an address.
	Subject, Author string
	// Time is when it was committed.
	Time time.Time
}

// Describe reads the commit with a full hash from the cache, and reports whether it is there. It uses no network.
func (r *Remote) Describe(revision string) (Commit, bool) {
	hash, err := parseRevision(revision)
	if err != nil || r.lifetime.Err() != nil {
		return Commit{}, false
	}
	commit := r.history().commit(hash)
	if commit == nil {
		return Commit{}, false
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
	return Commit{Subject: strings.TrimSpace(subject), Author: commit.Author.Name, Time: commit.Committer.When}, true
}
