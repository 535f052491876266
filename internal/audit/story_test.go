package audit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestARevertSaysWhoDidWhat(t *testing.T) {
	entry := Entry{Type: Revert, User: "alice", Manager: "kubectl", Changes: []fields.Change{
		{Path: "spec.replicas", Op: fields.Changed, Old: []byte("2"), New: []byte("8"), Manager: "kubectl"},
		{Path: "data.new", Op: fields.Added, New: []byte(`"x"`), User: "bob"},
		{Path: "data.old", Op: fields.Removed, Old: []byte(`"y"`)},
		{Path: "data.key", Op: fields.Changed, Hidden: true},
		{Path: "data.conf", Op: fields.Changed, Old: []byte(`"a\nb\n"`), New: []byte(`"a\nc\n"`)},
	}}
	assert.Equal(t, "Holdfast", entry.Doer())
	assert.Equal(t, []string{
		"alice (kubectl) changed spec.replicas from 2 to 8, and Holdfast put 2 back",
		"bob set data.new to x, and Holdfast removed it",
		"alice (kubectl) removed data.old, and Holdfast put y back",
		"data.key: changed (value hidden) by alice (kubectl), and Holdfast undid that",
		"alice (kubectl) changed the - lines of data.conf to the + lines, and Holdfast put the - lines back", "    a", "  - b", "  + c",
	}, entry.Details())

	entry.Type = Drift
	assert.Equal(t, "alice (kubectl)", entry.Doer())
	assert.Equal(t, "spec.replicas: 2 -> 8", entry.Details()[0])
}

func TestFilterByParts(t *testing.T) {
	entry := Entry{Path: "apps/checkout", User: "alice@example.com", Object: resource.ID{Kind: "Service", Namespace: "shop", Name: "web-1"}}
	for _, filter := range []Filter{
		{Path: "CHECK"}, {User: "alice"}, {Object: "web"}, {Object: "svc/we"}, {Object: "services/shop/we"}, {Object: "shop/web"},
		{Object: "serv web"},
	} {
		assert.False(t, filter.Matches(entry), "%+v", filter)
		filter.Parts = true
		assert.True(t, filter.Matches(entry), "%+v", filter)
	}
	for _, filter := range []Filter{{Path: "cart"}, {User: "bob"}, {Object: "deploy/web"}, {Object: "sa/web"}, {Object: "web api"}} {
		filter.Parts = true
		assert.False(t, filter.Matches(entry), "%+v", filter)
	}
}

func TestParseTime(t *testing.T) {
	now, day := time.Date(2026, 3, 20, 12, 0, 0, 0, time.UTC), 24*time.Hour
	for text, age := range map[string]time.Duration{
		"90m": 90 * time.Minute, "7d": 7 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "2w": 14 * day,
		"2026-03-19": 36 * time.Hour, "2026-03-20T12:00:00+01:00": time.Hour,
	} {
		parsed, err := ParseTime(text, now)
		assert.NoError(t, err, text)
		assert.Equal(t, age, now.Sub(parsed), text)
	}
	for _, text := range []string{"7", "d", "-1d", "yesterday", "1e30d", "NaNd", "1d1w"} {
		_, err := ParseTime(text, now)
		assert.ErrorContains(t, err, "7d", text)
	}
}
