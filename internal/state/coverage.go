package state

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Coverage is what the author of a request saw, as sorted digests. The request acts on nothing
// else, however long it waits. A request that does not say has nil, which covers all.
type Coverage []string

const failedHook = "hook"

// CoverageOf covers the drift and the holds that the path lists, and its hook if that has failed.
func CoverageOf(seen status.Path) Coverage {
	c := Coverage{}
	for _, drift := range seen.Drifted {
		c = append(c, driftDigest(drift))
	}
	for _, hold := range seen.Held {
		c = append(c, holdDigest(hold))
	}
	if seen.Condition(status.Ready).Reason == status.HookFailed {
		c = append(c, failedHook)
	}
	slices.Sort(c)
	return c
}

// HasDrift is false once the object has been edited again.
func (c Coverage) HasDrift(drift status.Drift) bool { return c.has(driftDigest(drift)) }

// HasHold is false once the deletion is held for another reason, or would take something else with it.
func (c Coverage) HasHold(hold status.Hold) bool { return c.has(holdDigest(hold)) }

// HasFailedHook reports whether the author saw that a hook had failed.
func (c Coverage) HasFailedHook() bool { return c.has(failedHook) }

func (c Coverage) has(digest string) bool {
	_, found := slices.BinarySearch(c, digest)
	return found || c == nil
}

// driftDigest takes the time in place of the values, which a stored status may lack. A new value brings a new time.
func driftDigest(drift status.Drift) string {
	parts := []any{drift.Key(), drift.Deleted, drift.Time.Unix()}
	for _, change := range drift.Changes {
		parts = append(parts, change.Path, change.Op)
	}
	return digestOf(parts...)
}

func holdDigest(hold status.Hold) string {
	return digestOf(hold.Key(), hold.Reason, fields.Withhold(hold.Message))
}

func digestOf(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}
