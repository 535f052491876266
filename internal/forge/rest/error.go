package rest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

const (
	// unstatedLimit is how long a rate limit is taken to last where the reply does not say.
	unstatedLimit = time.Minute
	// Of a refusal, maxReply bytes are read and maxQuote characters quoted.
	maxReply = 64 << 10
	maxQuote = 300
)

// reply is a refusal with its status code.
type reply struct {
	failed *forge.Error
	code   int
}

func (r *reply) Error() string { return r.failed.Message }
func (r *reply) Unwrap() error { return r.failed }

// Code returns the status with which a request was refused, or 0.
func Code(err error) int {
	if refused, ok := errors.AsType[*reply](err); ok {
		return refused.code
	}
	return 0
}

// Translate makes an error of a library one that is, or wraps, a *forge.Error.
func Translate(err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[*reply](err); ok {
		return refused
	}
	if failed, ok := errors.AsType[*forge.Error](err); ok {
		return failed
	}
	return &forge.Error{Reason: forge.Transient, Message: err.Error()}
}

func refusal(request *http.Request, response *http.Response, token string) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // The code is enough.
	// A proxy may quote the request in its reply.
	quote := strings.Join(strings.Fields(strings.ReplaceAll(string(body), token, "(token)")), " ")
	failed := &forge.Error{
		Reason:  reasonFor(response.StatusCode),
		Message: fmt.Sprintf("%s %s: %d %.*s", request.Method, request.URL.EscapedPath(), response.StatusCode, maxQuote, quote),
	}
	if failed.Reason == forge.RateLimited {
		// The wait is bounded, since the host's clock and ours may disagree.
		failed.RetryAfter = min(max(retryAfter(response.Header), time.Second), time.Hour)
	}
	return &reply{failed, response.StatusCode}
}

func reasonFor(code int) forge.Reason {
	if code == http.StatusRequestTimeout || code >= http.StatusInternalServerError {
		return forge.Transient
	}
	return cmp.Or(map[int]forge.Reason{
		http.StatusBadRequest:          forge.Invalid,
		http.StatusUnauthorized:        forge.Unauthorized,
		http.StatusForbidden:           forge.Forbidden,
		http.StatusNotFound:            forge.NotFound,
		http.StatusGone:                forge.Gone,
		http.StatusUnprocessableEntity: forge.Invalid,
		http.StatusTooManyRequests:     forge.RateLimited,
	}[code], forge.Refused)
}

func retryAfter(header http.Header) time.Duration {
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	if reset, err := strconv.ParseInt(header.Get("RateLimit-Reset"), 10, 64); err == nil {
		return time.Until(time.Unix(reset, 0))
	}
	return unstatedLimit
}
