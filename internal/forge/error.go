package forge

import (
	"errors"
	"time"
)

// Reason says what a failed request means for the ones after it.
type Reason int

// The reasons. Those from Refused on concern the one request, and repeating it will not help.
const (
	// Transient leaves open whether a write took effect.
	Transient Reason = iota
	RateLimited
	// Unauthorized means that the token is rejected, and Forbidden that it lacks a permission.
	Unauthorized
	Forbidden
	Refused
	NotFound
	// Gone is for what was deleted or disabled, and Invalid for content that the host does not take.
	Gone
	Invalid
)

// IsRefusal reports whether the reason concerns the one request.
func (r Reason) IsRefusal() bool { return r >= Refused }

// DeniesAccess counts every refusal, since a host may hide what a token must not see.
func (r Reason) DeniesAccess() bool { return r == Forbidden || r.IsRefusal() }

// Error is a failed request. Its message holds no token.
type Error struct {
	Reason  Reason
	Message string
	// RetryAfter is how long a rate limit lasts.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// ReasonFor returns Transient for all but an *Error.
func ReasonFor(err error) Reason {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Reason
	}
	return Transient
}
