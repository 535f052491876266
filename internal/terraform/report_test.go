package terraform

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDriftIsWhatThePlanWouldUndo(t *testing.T) {
	const recorded = `{"size": 1, "etag": "a", "tags": {"own": "a"}}`
	for name, c := range map[string]struct{ live, actions, after, unknown, want string }{
		"computed":   {`{"size": 1, "etag": "b", "tags": {"own": "a"}}`, `"no-op"`, "live", `{}`, ""},
		"taken over": {`{"size": 2, "etag": "a", "tags": {"own": "a"}}`, `"no-op"`, "live", `{}`, ""},
		"beside computed and ignored": {
			`{"size": 2, "etag": "b", "tags": {"own": "a", "free": "b"}}`, `"update"`,
			`{"size": 1, "tags": {"own": "a", "free": "b"}}`, `{"etag": true}`, "drift size",
		},
		"added and removed keys": {
			`{"size": 1, "etag": "a", "tags": {"other": "b"}}`, `"update"`, recorded, `{}`, "drift tags.other, drift tags.own",
		},
		"forcing a replacement": {
			`{"size": 2, "etag": "b", "tags": {"own": "a"}}`, `"delete", "create"`,
			`{"size": 1, "tags": {"own": "a"}}`, `{"etag": true}`, "drift size",
		},
		"computed, while Git changes another": {
			`{"size": 1, "etag": "b", "tags": {"own": "a"}}`, `"update"`,
			`{"size": 3, "etag": "b", "tags": {"own": "a"}}`, `{}`, "pending update",
		},
		"computed, while an input is not known yet": {
			`{"size": 1, "etag": "b", "tags": {"own": "a"}}`, `"update"`,
			`{"tags": {"own": "a"}}`, `{"size": true, "etag": true}`, "pending update",
		},
		"changed, and dropped from Git": {`{"size": 2}`, `"delete"`, "null", `{}`, "pending delete"},
		"deleted":                       {"null", `"create"`, `{"size": 1, "tags": {"own": "a"}}`, `{"etag": true}`, "deleted"},
		"deleted, and dropped from Git": {"null", `"no-op"`, "null", `{}`, ""},
	} {
		outside := "update"
		if c.live == "null" {
			outside = "delete"
		}
		var plan tfjson.Plan
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"format_version": "1.2",
			"resource_drift": [{"address": "a.b", "mode": "managed", "change": {"actions": [%q], "before": %s, "after": %s}}],
			"resource_changes": [{"address": "a.b", "mode": "managed",
				"change": {"actions": [%s], "before": %[3]s, "after": %[5]s, "after_unknown": %[6]s}}]}`,
			outside, recorded, c.live, c.actions, strings.Replace(c.after, "live", c.live, 1), c.unknown), &plan), name)

		var got []string
		report := read(&plan, nil, nil)
		for _, drifted := range report.Drifted {
			if drifted.Deleted {
				got = append(got, "deleted")
			}
			for _, change := range drifted.Changes {
				got = append(got, "drift "+change.Path)
			}
		}
		for _, pending := range report.Pending {
			got = append(got, "pending "+pending.Action)
		}
		assert.Equal(t, c.want, strings.Join(got, ", "), name)
	}
}

func TestAScanGivesWayToAPlanOfALaterState(t *testing.T) {
	scan := func(known, found uint64) Scanned {
		return Scanned{Known: Version{"a", known}, Report: Report{State: State{Version: Version{"a", found}}}}
	}
	assert.False(t, scan(5, 6).IsOvertaken(Version{"a", 5}))
	assert.False(t, scan(5, 6).IsOvertaken(Version{"a", 6}))
	assert.False(t, scan(5, 4).IsOvertaken(Version{"a", 5}), "it has found an older copy")
	assert.True(t, scan(5, 5).IsOvertaken(Version{"a", 6}))
	assert.True(t, scan(5, 5).IsOvertaken(Version{"b", 1}))
}
