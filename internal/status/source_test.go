package status

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASourceIsShownWithoutCredentials(t *testing.T) {
	for stored, shown := range map[string]string{
		"https://example.com/a.git":              "https://example.com/a.git",
		"https://bot:se/cr@t@example.com/a.git":  "https://example.com/a.git",
		"https://token@example.com/a?token=more": "https://example.com/a",
		"ssh://git@example.com:2222/a.git":       "ssh://git@example.com:2222/a.git",
		"ssh://git:secret@example.com/a.git":     "ssh://git:xxxxx@example.com/a.git",
		"git@example.com:a.git":                  "git@example.com:a.git",
		"https://example.com/a@other.test/b":     "https://example.com/a@other.test/b",
		"file:///srv/work@2/a":                   "file:///srv/work@2/a",
		"/srv/a@b":                               "/srv/a@b",
	} {
		assert.Equal(t, shown, Source{Repo: stored}.URL())
	}
}

func TestAnyCommitCanBeStored(t *testing.T) {
	encoded, err := json.Marshal(NewCommit(strings.Repeat("€", 1000), "\xff", time.Unix(1<<40, 0)))
	require.NoError(t, err)
	assert.JSONEq(t, `{"subject": "`+strings.Repeat("€", 66)+` ..."}`, string(encoded))
}
