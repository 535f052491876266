// Package health says whether an object works, and if it does not, why. It does no I/O.
package health

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// State is the word for an object's health.
type State string

// The states. Judge never returns Missing, which is for a caller that finds no object to judge.
const (
	Healthy     State = "Healthy"
	Progressing State = "Progressing"
	Degraded    State = "Degraded"
	Suspended   State = "Suspended"
	// Unknown is for an object that cannot be read or judged.
	Unknown State = "Unknown"
	Missing State = "Missing"
)

// Verdict is about one version of an object. It holds no sensitive value.
type Verdict struct {
	Version string
	State   State
	// Message has the cluster's own words in the marks of fields.Quote.
	Message string
	// Silent marks a custom resource that has no status yet, and no rule. It counts as Healthy, since
	// many kinds never get one, and the caller decides for how long to wait for an operator.
	Silent bool
	// MayRecover marks a Degraded object whose controller keeps trying, so that it is worth waiting for.
	MayRecover bool
}

// IsHealthy is false for the zero value.
func (v Verdict) IsHealthy() bool { return v.State == Healthy }

// HasFailed says that there is no use in waiting.
func (v Verdict) HasFailed() bool { return v.State == Degraded && !v.MayRecover }

// AtFirstSight is for a caller that cannot wait and look again: what the daemon would wait for is Progressing.
// Its state is one of Healthy, Progressing, Degraded and Suspended.
func (v Verdict) AtFirstSight() Verdict {
	switch {
	case v.Silent:
		v.State, v.Message = Progressing, "it has no status yet; if its kind never gets one, it counts as healthy after a short wait"
	case v.State == Unknown:
		v.State = Progressing
	}
	return v
}

func healthy() Verdict { return Verdict{State: Healthy} }

func progressing(message string) Verdict { return Verdict{State: Progressing, Message: message} }

func suspended(message string) Verdict { return Verdict{State: Suspended, Message: message} }

func degraded(message string) Verdict {
	return Verdict{State: Degraded, Message: message, MayRecover: true}
}

func failed(message string) Verdict { return Verdict{State: Degraded, Message: message} }

// worst returns the first of the gravest verdicts, or a healthy one if there are none.
func worst(verdicts ...Verdict) Verdict {
	result := healthy()
	for _, v := range verdicts {
		if v.gravity() > result.gravity() {
			result = v
		}
	}
	return result
}

// gravity puts a pause above the troubles that may follow from it.
func (v Verdict) gravity() int {
	order := []State{Healthy, Progressing, Degraded, Suspended}
	if v.HasFailed() {
		return len(order)
	}
	return slices.Index(order, v.State)
}

// saying adds the cluster's own words to a message, if there are any.
func saying(message, words string) string {
	if words = strings.TrimSpace(words); words == "" {
		return message
	}
	return message + ": " + fields.Quote(words)
}
