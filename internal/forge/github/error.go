package github

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// unstatedLimit is how long GitHub asks clients to wait where a reply does not say.
const unstatedLimit = time.Minute

var reasons = map[int]forge.Reason{
	http.StatusUnauthorized:        forge.Unauthorized,
	http.StatusForbidden:           forge.Forbidden,
	http.StatusNotFound:            forge.NotFound,
	http.StatusGone:                forge.Gone,
	http.StatusUnprocessableEntity: forge.Invalid,
}

// translate turns go-github's error into a *forge.Error.
func (c *client) translate(err error) error {
	if err == nil {
		return nil
	}
	failed := &forge.Error{Reason: forge.Transient, Message: err.Error()}
	if c.sent != "" {
		// A proxy may quote the request in its reply.
		failed.Message = strings.ReplaceAll(failed.Message, c.sent, "(token)")
	}
	if wait, limited := rateLimit(err); limited {
		// The wait is bounded, since GitHub's clock and ours may disagree.
		failed.Reason, failed.RetryAfter = forge.RateLimited, min(max(wait, time.Second), time.Hour)
	} else if errors.Is(err, errBadToken) {
		failed.Reason = forge.Unauthorized
	} else if reply, ok := errors.AsType[*github.ErrorResponse](err); ok {
		if code := reply.Response.StatusCode; code != http.StatusRequestTimeout && code < http.StatusInternalServerError {
			failed.Reason = cmp.Or(reasons[code], forge.Refused)
		}
	}
	return failed
}

// rateLimit reads the headers itself, because go-github v60 takes only 403 for a rate limit, and not 429.
func rateLimit(err error) (wait time.Duration, limited bool) {
	if primary, ok := errors.AsType[*github.RateLimitError](err); ok {
		return max(time.Until(primary.Rate.Reset.Time), retryAfter(primary.Response.Header)), true
	}
	if secondary, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		return *cmp.Or(secondary.RetryAfter, new(unstatedLimit)), true
	}
	reply, ok := errors.AsType[*github.ErrorResponse](err)
	if !ok {
		return 0, false
	}
	code, header := reply.Response.StatusCode, reply.Response.Header
	switch quota, stated := quotaIn(header); {
	case code != http.StatusForbidden && code != http.StatusTooManyRequests:
		return 0, false
	case retryAfter(header) > 0:
		return retryAfter(header), true
	case stated && quota.Remaining == 0:
		return time.Until(quota.Reset), true
	}
	return unstatedLimit, code == http.StatusTooManyRequests || strings.Contains(strings.ToLower(reply.Message), "rate limit")
}

func retryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.Atoi(header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}
