package managed

import (
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Path is one folder of the repository and all that it owns.
type Path struct {
	Name string
	// Target is nil until the first commit, or until it is known that there is none to be had.
	Target *desired.Target
	// Settings are those in force, which follow Target once it is rendered.
	Settings config.Path
	Render
	// Frozen says that `apply: once` has applied it.
	Frozen bool
	// Freeze is the pause or window in force, and KeptBack says that it holds the path at what it has applied.
	Freeze   status.Freeze
	KeptBack bool
	// Observed says that it is compared and never applied. What it applied before stays in its inventory, unwatched.
	Observed    bool
	Observation Observation
	Outcome     Outcome
	Loop
	Past

	// Notes go into the inventory with its next write, and Listed is what the last one listed, as NoteListed was told.
	Notes  state.Notes
	Listed map[resource.ID]bool
	// Inventory and Records write the stored state. They are nil in a fork.
	Inventory *state.Inventory
	Records   *state.Records

	objects objectSet
	// unstored lists the objects whose records are ahead of what Records knows.
	unstored []resource.ID
}

// Render is where a path's rendering stands.
type Render struct {
	// Rendered is the target that the rest is current for, or nil.
	Rendered *desired.Target
	// Declaration is from the last render that succeeded, and RenderErr from the last one.
	Declaration *desired.Declaration
	RenderErr   error
	// RenderMayPass says that the reason for that error lies outside the repository.
	RenderMayPass bool
	// Inputs is what the last render read. Sources stands for that where the type is terraform.
	Inputs  render.Inputs
	Sources terraform.Sources
	// MayShare holds the objects of other paths that a confined path has been found to have the right to.
	MayShare map[resource.ID]bool
}

// RenderedSeq is zero until a commit has been rendered.
func (r Render) RenderedSeq() int {
	if r.Rendered == nil {
		return 0
	}
	return r.Rendered.Seq
}

// ReadsTheSame reports whether the snapshot has the files that the last render read.
func (r Render) ReadsTheSame(snapshot *source.Snapshot) bool {
	return r.Inputs.Unchanged(snapshot) || r.Sources.Unchanged(snapshot)
}

// Loop is where a path's goroutine stands.
type Loop struct {
	// Known is the last target whose render the records take account of, and Concluded the last that a whole pass ran for.
	Known, Concluded *desired.Target
	// Expanding says that a commit has arrived whose target for the path is not known yet.
	Expanding bool
	// CatchingUp lets a pass write although a newer commit has arrived.
	CatchingUp bool
	// Unread says that an outage keeps the path from rendering Known, so that what that replaces is not known.
	Unread bool
	// Due says that a pass has been asked for, and Busy that one runs.
	Due, Busy bool
	// AwaitsHealth asks to be woken by every change to an object. It is true from a write, or while one is unhealthy.
	AwaitsHealth bool
	// Begun is when the rollout of the present declaration first wrote, or zero if it has not or is over.
	Begun time.Time
	// Requests counts the demands for a fresh pass, and Answered those met.
	Requests, Answered int
	// RetryHooks asks for a hook that failed to be run again.
	RetryHooks bool

	// checksPutOff says that some objects wait to be checked until the path has got on.
	checksPutOff bool
	woken        chan struct{}
}

// Woken delivers when a pass has been asked for.
func (l Loop) Woken() <-chan struct{} { return l.woken }

// Past is what the status tells of things that are over.
type Past struct {
	LastRevert  *status.Drift
	Overwritten []status.Drift
	// Damage says that the inventory was rebuilt, at DamagedAt.
	Damage    string
	DamagedAt time.Time
	// RecordDamage says that the start found records that it could not read.
	RecordDamage string
	// LastScan and NextScan are those of the schedule.
	LastScan, NextScan time.Time
	FailedScan         FailedScan
	Troubles           status.Troubles
}

// Observation is what a path that is never applied shows.
type Observation struct {
	Findings
	Checked bool
	// A change in one of Watches, to an object of Compared, wakes the path.
	Watches  []*kube.Watch
	Compared *desired.Declaration
	// Accepted lists the lost Terraform state that someone has approved of.
	Accepted []resource.ID
	// Scanned is the Terraform report of a scan, until the path has taken it.
	Scanned *terraform.Scanned
}

// Findings is what one round of comparing found in a path.
type Findings struct {
	Objects int
	Drifted []status.Drift
	Pending []status.Pending
	Unknown []status.Unknown
	// Blind says that nothing could be compared.
	Blind bool
}

// HasLeaving reports whether it owns objects that it no longer declares.
func (p *Path) HasLeaving() bool { return len(p.Leaving()) > 0 }

// Declares reports whether the path is to apply the object.
func (p *Path) Declares(id resource.ID) bool { return !p.Observed && p.Declaration.Find(id) != nil }

// StandsStill reports whether the path keeps what it has applied, whatever Git declares.
func (p *Path) StandsStill() bool { return p.Frozen || p.KeptBack }

// FollowsHealth reports whether the health of the path's object can change, and counts.
func (p *Path) FollowsHealth(obj Object) bool {
	return p.Settings.Wait && obj.IsApplied() && !obj.Leaving && !p.Observed && health.RulesOf(p.Settings).Varies(obj.GVK())
}

// IsConfined reports whether the path acts with the rights of a service account.
func (p *Path) IsConfined() bool { return p.Settings.ServiceAccount.Name != "" }

// IsUnlisted reports whether the path has left the configuration.
func (p *Path) IsUnlisted() bool { return p.Target != nil && p.Target.Unlisted }

// hasCurrentSettings is false from the start until a commit is rendered, or is known not to be had.
func (p *Path) hasCurrentSettings() bool {
	return p.RenderedSeq() > 0 || p.Target != nil && p.Target.Seq == 0
}

// Guards reports whether admission looks after the path's object. The stored settings guard from the start.
func (p *Path) Guards(obj Object) bool { return obj.isGuardable() && p.hasDriftPolicy() }

func (p *Path) hasDriftPolicy() bool { return p.Settings.Drift != config.DriftOff }

// Watches reports whether the path's object is checked for drift.
func (p *Path) Watches(obj Object) bool { return p.Guards(obj) && p.hasCurrentSettings() }

// IsSettled reports whether nothing more will happen without a new commit or someone's help.
func (p *Path) IsSettled() bool {
	return p.Concluded == p.Target && !p.Busy && !p.Due && p.Outcome.Ready.IsFinal() && !p.Outcome.Transient &&
		len(p.SelectNotable(func(obj Object) bool { return p.Watches(obj) && !obj.Checked })) == 0
}
