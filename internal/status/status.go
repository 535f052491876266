// Package status is what Holdfast says about a cluster: the value that the
// daemon stores, the CLI prints and GitHub is brought in line with.
package status

import (
	"fmt"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
)

// Cluster is the state of all paths of one cluster. It holds no sensitive value.
type Cluster struct {
	Cluster string            `json:"cluster,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	// Member says that a hub in another cluster serves it.
	Member bool   `json:"member,omitempty"`
	Source Source `json:"source,omitzero"`
	// Branch is the one that the ref HEAD stands for, and DefaultBranch the repository's where that is another by now.
	Branch        string `json:"branch,omitempty"`
	DefaultBranch string `json:"defaultBranch,omitempty"`
	// Layout is that of the last commit in force. It is nil where that is not known.
	Layout *config.Layout `json:"layout,omitempty"`
	// Revision is the newest commit seen.
	Revision string `json:"revision,omitempty"`
	// Commits describes Revision and those that the paths name, by their full hashes. It lacks what Git's cache has never had.
	Commits map[string]Commit `json:"commits,omitempty"`
	// History leads from that commit to its nearest ancestors, or lags a moment behind it.
	History History `json:"history,omitempty"`
	// ConfigError says why Revision deploys nothing at all.
	ConfigError string `json:"configError,omitempty"`
	// FetchError says why the remote cannot be read now.
	FetchError string `json:"fetchError,omitempty"`
	// Unreachable says why the cluster cannot be reached.
	Unreachable string `json:"unreachable,omitempty"`
	// Refused says why the hub does not serve a cluster that answers.
	Refused string `json:"refused,omitempty"`
	// Failure is the ConfigError or the outage that the daemon has told of.
	Failure *Trouble `json:"failure,omitempty"`
	// Selector is a hub's part of the fleet, and Idle says that this status is only that of a hub whose own cluster is not in it.
	Selector string `json:"selector,omitempty"`
	Idle     bool   `json:"idle,omitempty"`
	// Left says that the cluster no longer has a Secret at the hub.
	Left bool `json:"left,omitempty"`
	// Notes are remarks on the configuration that need no action.
	Notes []string `json:"notes,omitempty"`
	// Paths is sorted by name.
	Paths []Path `json:"paths"`
}

// BranchNotes says, where that is so, that the default branch is not the one that is deployed.
func (c Cluster) BranchNotes() []string {
	if c.DefaultBranch == "" {
		return nil
	}
	return []string{fmt.Sprintf("the repository's default branch is now %q, and %q is still the one that is deployed; "+
		"to switch, start Holdfast with %s",
		c.DefaultBranch, c.Branch, shell.Join("--branch", c.DefaultBranch, "--change-source"))}
}

// Source names the repository and ref that a cluster follows. It holds no credentials.
type Source struct {
	Repo string `json:"repo"`
	Ref  string `json:"ref"`
}

// Path is the state of one path.
type Path struct {
	Cluster string `json:"cluster"`
	Path    string `json:"path"`
	// Parent names the path that declares a child.
	Parent  string       `json:"parent,omitempty"`
	Drift   config.Drift `json:"drift"`
	Objects int          `json:"objects"`
	// Revision is the last commit that was applied cleanly.
	Revision string `json:"revision"`
	Standing
	// AttemptedRevision is the last commit whose attempt ended or only awaits health.
	AttemptedRevision string `json:"attemptedRevision"`
	// ChangedRevision is the last commit that changed the path's files or
	// settings. The Ready condition describes the work for that commit.
	ChangedRevision string      `json:"changedRevision,omitempty"`
	Conditions      []Condition `json:"conditions"`
	Drifted         []Drift     `json:"drifted"`
	Held            []Hold      `json:"held"`
	// Template is the folder as the configuration writes it, where that has a variable.
	Template string `json:"template,omitempty"`
	// Sources are the other repositories, artifacts and charts that a child is rendered from.
	Sources []recipe.Revision `json:"sources,omitempty"`
	Order
	Comparison
	// Overrides lists the unlocks, the suspension, the pause, and the pin or rollback in force.
	Overrides []Override `json:"overrides,omitempty"`
	// Unknown lists the objects that cannot be checked for drift now.
	Unknown []Unknown `json:"unknown,omitempty"`
	// Checked is false until every watched object was compared once. Only a
	// checked path with nothing drifted or unknown is clean.
	Checked bool `json:"checked"`
	Troubles
	Remarks

	Notify     []config.Channel  `json:"-"`
	ShowValues config.ShowValues `json:"-"`
	// Labels and Assignees are for its issues.
	Labels, Assignees []string `json:"-"`
}

// Order is what a path's settings make it wait for.
type Order struct {
	DependsOn []string `json:"dependsOn,omitempty"`
	Waves     []string `json:"waves,omitempty"`
}

// Comparison is what a path has from being compared apart from a sync.
type Comparison struct {
	// Observed says that the path is compared and never applied. Revision is then the commit that it is compared with.
	Observed bool `json:"observed,omitempty"`
	// Pending lists what Git changes and Terraform has not applied.
	Pending []Pending `json:"pending,omitempty"`
	// LastScan and NextScan are the times of the path's schedule.
	LastScan time.Time `json:"lastScan,omitzero"`
	NextScan time.Time `json:"nextScan,omitzero"`
}

// Remarks are what a path tells that needs no action.
type Remarks struct {
	// LastRevert is the most recent drift that Holdfast undid.
	LastRevert *Drift `json:"lastRevert,omitempty"`
	// Overwritten lists the hand edits that ChangedRevision replaced.
	Overwritten []Drift `json:"overwritten,omitempty"`
	// Notes are remarks that need no action, such as skipped files.
	Notes []string `json:"notes,omitempty"`
	// Omitted counts the list entries left out to keep the stored status small.
	Omitted int `json:"omitted,omitempty"`
}

// Clean reports whether the path is known to have no drift.
func (p Path) Clean() bool {
	return p.Checked && len(p.Drifted) == 0 && len(p.Unknown) == 0
}

// Drift is how one live object differs from what was applied.
type Drift struct {
	resource.ID
	File string `json:"file,omitempty"`
	// Deleted says that the object is gone or going.
	Deleted bool `json:"deleted,omitempty"`
	// Changes run from the applied value to the live one.
	Changes []fields.Change `json:"changes,omitempty"`
	Cause   Cause           `json:"cause"`
	// Manager is the field manager of the latest change, where one is known.
	Manager string `json:"manager,omitempty"`
	// User is who made the latest change, where admission has told.
	User string `json:"user,omitempty"`
	// Time is when the change was made or, failing that, first seen.
	Time time.Time `json:"time"`
	// Reason says why the drift stands although the policy is to undo it.
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Cause says what kind of actor made a drift.
type Cause string

// The causes of drift.
const (
	Manual     Cause = "manual"
	Automation Cause = "automation"
	Lost       Cause = "lost"
	// Unmanaged is for an object that Git never had.
	Unmanaged Cause = "unmanaged"
)

// Pending is a change in Git that is not applied yet.
type Pending struct {
	resource.ID
	File string `json:"file,omitempty"`
	// Action is create, update or delete, and for Terraform also replace, import, move or forget.
	Action  string          `json:"action"`
	Changes []fields.Change `json:"changes,omitempty"`
}

// Hold is a deletion that Holdfast has not carried out.
type Hold struct {
	resource.ID
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Unknown is an object whose live state cannot be read.
type Unknown struct {
	resource.ID
	Message string `json:"message"`
}
