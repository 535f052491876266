// Package config reads holdfast.yaml and resolves it to the settings of each path.
package config

import (
	"reflect"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// DefaultFile is where the configuration is looked for in a repository.
const DefaultFile = "holdfast.yaml"

// Config is a repository's configuration, with patterns expanded and defaults filled in.
type Config struct {
	// Paths is sorted by name.
	Paths []Path
	// Elsewhere holds those that are for other clusters only.
	Elsewhere map[string]Path
	// Folders lists those of all paths, on whichever cluster, sorted.
	Folders []string
	// Notes are remarks that need no action, such as a pattern that matches no folder.
	Notes []string
	// children is what the file says of the paths that others declare.
	children childItems
}

// Path holds every setting of one folder. Its JSON form is a stored format.
type Path struct {
	// Path is clean, slash-separated and relative to the repository; "." is its root. For a child, it is a name and no folder.
	Path string `json:"path,omitzero"`
	// Template is the folder as the file writes it, where that has a variable.
	Template string `json:"template,omitzero"`
	Drift    Drift  `json:"drift,omitzero"`
	Apply    Apply  `json:"apply,omitzero"`
	DriftSettings
	RolloutSettings
	GuardSettings
	Wait      bool          `json:"wait,omitzero"`
	Timeout   time.Duration `json:"timeout,omitzero"`
	Namespace string        `json:"namespace,omitzero"`
	// ServiceAccount is zero where the path acts with the daemon's own rights.
	ServiceAccount ServiceAccount `json:"serviceAccount,omitzero"`
	// Type is empty where it is to be detected.
	Type Type `json:"type,omitzero"`
	// DependsOn names other entries of Config.Paths, without cycles.
	DependsOn []string `json:"dependsOn,omitzero"`
	// Schedule is a cron expression that NextScan reads, or empty.
	Schedule  string    `json:"schedule,omitzero"`
	Helm      Helm      `json:"helm,omitzero"`
	Terraform Terraform `json:"terraform,omitzero"`
	FleetSettings
	// Health holds the user's rules. The first that covers a kind is in force.
	Health []HealthRule `json:"health,omitzero"`
	ExpandSettings
}

// DriftSettings say what counts as drift, when it is undone, and where it is reported.
type DriftSettings struct {
	Notify         []Channel    `json:"notify,omitzero"`
	RevertAfter    RevertAfter  `json:"revertAfter,omitzero"`
	IgnoreFields   []IgnoreRule `json:"ignoreFields,omitzero"`
	IgnoreManagers []string     `json:"ignoreManagers,omitzero"`
	ShowValues     ShowValues   `json:"showValues,omitzero"`
	// Labels and Assignees are given to the path's issues.
	Labels    []string `json:"labels,omitzero"`
	Assignees []string `json:"assignees,omitzero"`
	// Unmanaged is empty for UnmanagedIgnore, as it is in settings that were stored without the key.
	Unmanaged Unmanaged `json:"unmanaged,omitzero"`
}

// Unmanaged is what becomes of the objects that people create in the namespaces that a path declares.
type Unmanaged string

// The values of unmanaged.
const (
	UnmanagedIgnore Unmanaged = "ignore"
	UnmanagedReport Unmanaged = "report"
	UnmanagedBlock  Unmanaged = "block"
)

// ReportsUnmanaged is also true under block, since some objects get through or were there before.
func (p Path) ReportsUnmanaged() bool {
	return p.Drift != DriftOff && p.Unmanaged != ""
}

// GuardSettings say what a commit may take over or delete.
type GuardSettings struct {
	Adopt bool  `json:"adopt,omitzero"`
	Prune Prune `json:"prune,omitzero"`
	// PruneLimit is a percentage of the path's objects.
	PruneLimit int  `json:"pruneLimit,omitzero"`
	Recreate   bool `json:"recreate,omitzero"`
}

// FleetSettings say which clusters get the path, in what order and form.
type FleetSettings struct {
	// Clusters is a label selector. Without one, the path is for the daemon's own cluster.
	Clusters string `json:"clusters,omitzero"`
	// Waves are selectors too. A cluster is in the first that it matches, or in one after them all.
	Waves []string `json:"waves,omitzero"`
	// Substitute has the cluster's variables replaced in the path's objects.
	Substitute bool `json:"substitute,omitzero"`
}

// Observes reports whether the path is only compared, and never applied.
func (p Path) Observes() bool {
	return p.Apply == ApplyNever || p.Type == TypeHelmRelease || p.Type == TypeTerraform
}

// Equal compares what is stored of two paths, which leaves out Helm's inline values and what the expansion found.
func (p Path) Equal(other Path) bool {
	p.Expansion, other.Expansion = nil, nil
	p.Helm.Values, other.Helm.Values = nil, nil
	return reflect.DeepEqual(p, other)
}

// Defaults returns the settings of a path for which nothing is configured.
func Defaults(path string) Path {
	return Path{
		Path:          path,
		Drift:         DriftNotify,
		Apply:         ApplyAlways,
		DriftSettings: DriftSettings{Notify: []Channel{ChannelStatus, ChannelIssue}, ShowValues: ShowAuto},
		GuardSettings: GuardSettings{Prune: PruneGuarded, PruneLimit: 50},
		Wait:          true,
		Timeout:       5 * time.Minute,
		Namespace:     "default",
	}
}

// Drift is a path's drift policy.
type Drift string

// The drift policies.
const (
	DriftNotify Drift = "notify"
	DriftRevert Drift = "revert"
	DriftBlock  Drift = "block"
	DriftOff    Drift = "off"
)

// Reverts reports whether the policy undoes drift.
func (d Drift) Reverts() bool { return d == DriftRevert || d == DriftBlock }

// Apply says when commits are deployed.
type Apply string

// The apply modes.
const (
	ApplyAlways Apply = "always"
	ApplyOnce   Apply = "once"
	ApplyNever  Apply = "never"
)

// RolloutSettings say when a path takes commits, and what it does with one that fails.
type RolloutSettings struct {
	// OnFailure is empty where it is not set, which means OnFailureStay.
	OnFailure OnFailure `json:"onFailure,omitzero"`
	Windows   Windows   `json:"windows,omitzero"`
}

// OnFailure is what becomes of a commit that fails or times out.
type OnFailure string

// The values of onFailure.
const (
	OnFailureStay     OnFailure = "stay"
	OnFailureRollback OnFailure = "rollback"
)

// RenderedAs returns the settings with all that shapes a render taken from those of an earlier commit.
// The generations stay, since a change in either direction would replace passwords that are in use.
func (p Path) RenderedAs(earlier Path) Path {
	earlier.Helm.Generation, earlier.Helm.CertificateGeneration = p.Helm.Generation, p.Helm.CertificateGeneration
	earlier.Helm.Wait = p.Helm.Wait
	p.Type, p.Namespace, p.Substitute = earlier.Type, earlier.Namespace, earlier.Substitute
	p.Helm, p.Terraform = earlier.Helm, earlier.Terraform
	p.Expand, p.Expansion, p.CreateNamespace = earlier.Expand, earlier.Expansion, earlier.CreateNamespace
	return p
}

// RendersLike reports whether both have the same of all that RenderedAs takes.
func (p Path) RendersLike(other Path) bool {
	isAlike := p.Expansion.RendersLike(other.Expansion)
	p.Expansion, other.Expansion = nil, nil
	return isAlike && reflect.DeepEqual(p, p.RenderedAs(other))
}

// Channel is a place where drift is reported.
type Channel string

// The channels.
const (
	ChannelStatus Channel = "status"
	ChannelIssue  Channel = "issue"
	ChannelChat   Channel = "chat"
)

// ShowValues says whether live values may leave the cluster.
type ShowValues string

// The values of showValues.
const (
	ShowAuto   ShowValues = "auto"
	ShowAlways ShowValues = "always"
	ShowNever  ShowValues = "never"
)

// Exposure says what may go to a place outside the cluster. A private one is the operator's own,
// such as the log, or has the readers of a repository that is known to be private.
func (s ShowValues) Exposure(private bool) fields.Exposure {
	switch {
	case s == ShowAlways:
		return fields.AllValues
	case s == ShowAuto && private:
		return fields.HarmlessValues
	}
	return fields.NoValues
}

// Prune says what happens to objects that left Git.
type Prune string

// The prune modes.
const (
	PruneGuarded Prune = "guarded"
	PruneAlways  Prune = "always"
	PruneNever   Prune = "never"
)

// Type says how a folder is rendered.
type Type string

// The path types.
const (
	TypeKustomize   Type = "kustomize"
	TypePlain       Type = "plain"
	TypeHelm        Type = "helm"
	TypeHelmRelease Type = "helm-release"
	TypeTerraform   Type = "terraform"
)

// RevertAfter is the grace period before a revert: the next poll, or a fixed time.
type RevertAfter struct {
	Poll  bool          `json:"poll,omitzero"`
	Delay time.Duration `json:"delay,omitzero"`
}

// IgnoreRule leaves fields to whoever wrote them last. An empty selector
// matches every object; Name and Namespace are patterns for path.Match.
type IgnoreRule struct {
	Group     string           `json:"group,omitzero"`
	Kind      string           `json:"kind,omitzero"`
	Namespace string           `json:"namespace,omitzero"`
	Name      string           `json:"name,omitzero"`
	Fields    []fields.Pattern `json:"fields,omitzero"`
	// Managers are ignored in the selected objects alone. Only Argo CD's objects can name them.
	Managers []string `json:"managers,omitzero"`
}

// ServiceAccount names the account that a path acts as.
type ServiceAccount struct {
	Namespace string `json:"namespace,omitzero"`
	Name      string `json:"name,omitzero"`
}

// Find returns the settings of a path.
func (c *Config) Find(name string) (settings Path, found bool) {
	i := slices.IndexFunc(c.Paths, func(p Path) bool { return p.Path == name })
	if i < 0 {
		return Path{}, false
	}
	return c.Paths[i], true
}
