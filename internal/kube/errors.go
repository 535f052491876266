package kube

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// IsTransient reports whether the same request may well succeed a little later.
func IsTransient(err error) bool {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		_, unanswered := errors.AsType[*url.Error](err)
		return unanswered
	}
	code := refusal.Status().Code
	return code == http.StatusTooManyRequests || code == http.StatusConflict ||
		code >= http.StatusInternalServerError && !IsSchemaMismatch(err)
}

// IsSchemaMismatch reports whether server-side apply could not fit an object to
// its kind's schema. The server calls that an internal error.
func IsSchemaMismatch(err error) bool {
	return err != nil &&
		(strings.Contains(err.Error(), "failed to create typed") || strings.Contains(err.Error(), "field not declared in schema"))
}

// CannotMerge reports whether server-side apply refused a list that any other write takes: one that repeats a key, or lacks it.
func CannotMerge(err error) bool {
	return IsSchemaMismatch(err) && (strings.Contains(err.Error(), "duplicate entries") ||
		strings.Contains(err.Error(), "associative list"))
}

// immutableWordings are the ways in which Kubernetes' validation says that a field cannot change.
var immutableWordings = []string{
	"immutable", "may not change once set", "cannot change roleref",
	"updates to statefulset spec for fields other than", "pod updates may not change fields other than",
	"updates to parameters are forbidden", "updates to provisioner are forbidden", "updates to reclaimpolicy are forbidden",
	"may not be changed in an update",
}

// IsImmutable reports whether validation refused an update because it changes
// an immutable field. Whether the new object is valid in itself is another question.
func IsImmutable(err error) bool {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !apierrors.IsInvalid(err) || refusal.Status().Details == nil {
		return false
	}
	return slices.ContainsFunc(refusal.Status().Details.Causes, func(cause metav1.StatusCause) bool {
		message := strings.ToLower(cause.Message)
		// The refused value comes first, and may hold any words.
		end := max(strings.LastIndex(message, `": `), strings.LastIndex(message, "}: "))
		if end >= 0 && cause.Type == metav1.CauseTypeFieldValueInvalid {
			message = message[end:]
		}
		return slices.ContainsFunc(immutableWordings, func(wording string) bool { return strings.Contains(message, wording) })
	})
}

// RefusesDryRun reports whether an admission webhook stands in the way of dry runs as such.
func RefusesDryRun(err error) bool {
	text := strings.NewReplacer("-", "", " ", "").Replace(strings.ToLower(err.Error()))
	return strings.Contains(text, "admissionwebhook") && strings.Contains(text, "dryrun")
}

// IsWebhookFailure reports whether the server could not reach an admission webhook.
func IsWebhookFailure(err error) bool { return strings.Contains(err.Error(), "failed calling webhook") }

var deniedVerb = lazy.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"( in the namespace "[^"]+")?`)

// MissingRight says what the authorizer refused, as in `patch deployments.apps in the namespace "shop"`. It is "" for any other error.
func MissingRight(err error) string {
	if !apierrors.IsForbidden(err) {
		return ""
	}
	match := deniedVerb.FindStringSubmatch(err.Error())
	if match == nil {
		return ""
	}
	return match[1] + " " + strings.TrimSuffix(match[2]+"."+match[3], ".") + match[4]
}
