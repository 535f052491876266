package managed

import (
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Outcome is where a path stands after a pass.
type Outcome struct {
	Ready status.Condition
	// Revision is the last commit that was applied in full, Attempted the last that was tried, and Changed the last that touched the path.
	Revision, Attempted, Changed string
	Held                         []status.Hold
	Failures                     Failures
	// Conflicts holds, by the name of another path, a message about an object that both declare.
	Conflicts map[string]string
	// Skipped lists what Git changed and was not applied; Suspended says that an unlock or a suspension is why.
	Skipped   []plan.Step
	Suspended bool
	// KeptBack says that Skipped has anything. Unlike that, it outlasts a restart.
	KeptBack bool
	// Available says that all is applied and healthy, so that dependants may go on.
	Available bool
	// Healthy says that the objects are those of the first of Versions, and are healthy now.
	Healthy bool
	// Versions lists the last that were healthy, the newest first.
	Versions []status.Version
	// Behind says that a pin or a freeze keeps the path from what the commit changes in it, so that it vouches for another commit.
	Behind bool
	// Retries says that the pass is to be repeated, and Transient that this may well succeed.
	Retries, Transient bool
}

// Failure is why one object could not be applied or pruned.
type Failure struct {
	File string
	Err  error
}

// Failures is keyed by the object.
type Failures map[resource.ID]Failure

// Describe names the file and the object.
func (f Failure) Describe(id resource.ID) error {
	if f.File == "" {
		return fmt.Errorf("%s: %w", id, f.Err)
	}
	return fmt.Errorf("%s: %s: %w", f.File, id, f.Err)
}

// Retry spaces out the attempts at something that fails, unless a write elsewhere may have cleared its way.
type Retry struct {
	retry.Schedule
	// Progress is the view's count at the last attempt.
	Progress int
}

// Failed returns the retry after a failure.
func (r Retry) Failed(progress int) Retry {
	return Retry{r.Schedule.Failed(retry.Default, time.Now()), progress}
}

// IsDue is true for the zero value.
func (r Retry) IsDue(progress int) bool { return progress != r.Progress || !time.Now().Before(r.At) }
