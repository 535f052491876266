package status

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

// Troubles are those of a path that the daemon has told of. Unlike a condition, each
// outlasts retries, restarts and the next commit's rollout, and a blip makes none.
type Troubles struct {
	// Failure stands until the path is ready again.
	Failure *Trouble `json:"failure,omitempty"`
	// Unchecked stands until all of the path has been compared again.
	Unchecked *Trouble `json:"unchecked,omitempty"`
}

// Trouble has the cause that was seen last, and the time at which the first was.
type Trouble struct {
	Reason  Reason    `json:"reason"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since"`
	// Revision is the commit that failed. WasHealthy says that it worked at first, so that a rollback would change nothing.
	Revision   string `json:"revision,omitempty"`
	WasHealthy bool   `json:"wasHealthy,omitempty"`
}

// Unreachable is the reason of the failure of a hub's member that does not answer.
const Unreachable Reason = "Unreachable"

// Headline says what a failure of the whole cluster amounts to.
func (t Trouble) Headline() string {
	if t.Reason == Unreachable {
		return "the cluster cannot be reached"
	}
	return "commit " + Abbreviate(t.Revision) + " deploys nothing"
}

// GitMovedOn opens the message of a path that is ready with other content than the newest commit's.
const GitMovedOn = "Git has changed, and is not applied: "

// IsKeptBack reports whether a pause, a window or an override keeps a change in Git from the path for the time being.
func (p Path) IsKeptBack() bool {
	switch ready := p.Condition(Ready); ready.Reason {
	case Paused, OutsideWindow, Unlocked, Suspended, Pinned:
		return ready.Status == metav1.ConditionUnknown || strings.HasPrefix(ready.Message, GitMovedOn)
	default:
		return false
	}
}

// IsInDoubt reports whether some of the path is to be compared with Git, and just now is not.
func (p Path) IsInDoubt() bool {
	return p.Drift != config.DriftOff && (!p.Checked || len(p.Unknown) > 0)
}

// CannotBeChecked reports whether that has lasted for longer than a blip.
func (p Path) CannotBeChecked() bool { return p.Unchecked != nil && p.IsInDoubt() }

// HasSettings reports whether Notify and ShowValues are known. A stored status lacks them, which does not mean that they were removed.
func (p Path) HasSettings() bool { return p.Notify != nil || p.ShowValues != "" }

// Notify returns where a failure of the whole cluster is told: wherever any of its paths would be, or by default if none says.
func (c Cluster) Notify() (channels []config.Channel) {
	if !slices.ContainsFunc(c.Paths, Path.HasSettings) {
		return config.Defaults(".").Notify
	}
	for _, path := range c.Paths {
		channels = append(channels, path.Notify...)
	}
	slices.Sort(channels)
	return slices.Compact(channels)
}
