package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestAnIssuesTextIsMadeOnceForTheSameDrift(t *testing.T) {
	at := func(revision, value string) status.Path {
		return status.Path{Path: "a", Revision: revision, Drifted: []status.Drift{{Changes: []fields.Change{{New: []byte(value)}}}}}
	}
	texts := bodyCache{}
	texts.of("prod", at("one", "5"), fields.AllValues)
	last := texts["a"]
	last.text = "the text from before"
	texts["a"] = last
	assert.Equal(t, last.text, texts.of("prod", at("two", "5"), fields.AllValues))
	assert.Contains(t, texts.of("prod", at("two", "6"), fields.AllValues), "+ 6")
	assert.NotContains(t, texts.of("prod", at("two", "6"), fields.NoValues), "+ 6")
}
