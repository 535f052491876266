package status

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Progressing is the Ready condition of a path that is on its way.
func Progressing(reason Reason, message string) Condition {
	return Condition{Type: Ready, Status: metav1.ConditionUnknown, Reason: reason, Message: message}
}

// Failing is the Ready condition of a path that needs help.
func Failing(reason Reason, message string) Condition {
	return Condition{Type: Ready, Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

// Succeeding is the Ready condition of a path that is in order.
func Succeeding(reason Reason, message string) Condition {
	return Condition{Type: Ready, Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// Abbreviate shortens a commit's hash as Git does.
func Abbreviate(revision string) string { return revision[:min(len(revision), 7)] }

// Truncate cuts a text of any length down to what a message may hold.
func Truncate(text string) string {
	const limit = 600
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " ..."
}
