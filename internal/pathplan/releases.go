package pathplan

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// DueReleases is the Releases of Steps.
func DueReleases(p *managed.Path) []*desired.Release {
	if p.Declaration == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Declaration.Releases), func(r *desired.Release) bool {
		progress := p.Notes.Hooks[r.Name]
		return progress != nil && progress.Change == r.Change && progress.Complete || progress == nil && isAppliedWithHooks(p, r)
	})
}

// isAppliedWithHooks is true where Argo CD's hooks were applied as ordinary objects, and nothing has changed since.
func isAppliedWithHooks(p *managed.Path, r *desired.Release) bool {
	differs := func(m *desired.Manifest) bool {
		obj := p.Object(m.ID)
		return !obj.IsApplied() || obj.Record.Digest != m.Digest
	}
	return r.IsArgo() && !slices.ContainsFunc(r.Objects, differs) &&
		!slices.ContainsFunc(r.Hooks, func(h desired.Hook) bool { return r.RunsIn(h, desired.ChangePhases...) && differs(h.Manifest) })
}

// InheritedHooks returns the path's notes on hooks, with those of the path that it replaces for each release that is as it was there.
// A rename is no change, so it runs no hook.
func InheritedHooks(v *managed.View, p *managed.Path) map[string]*state.Hooks {
	if p.Declaration == nil || p.Observed {
		return p.Notes.Hooks
	}
	all := p.Notes.Hooks
	for _, r := range p.Declaration.Releases {
		for former := range v.Paths() {
			progress := former.Notes.Hooks[r.Name]
			if all[r.Name] == nil && progress != nil && progress.Complete && progress.Change == r.Change &&
				former.IsUnlisted() && former.Settings.User() == p.Settings.User() {
				inherited := map[string]*state.Hooks{r.Name: progress}
				maps.Copy(inherited, all)
				all = inherited
			}
		}
	}
	return all
}

// IsInstall is true until a release has been deployed to the end once, unless it was there before.
func IsInstall(p *managed.Path, release string) bool {
	standing, isChart := p.Declaration.Standings[release]
	return isChart && !standing.Installed && !p.Notes.Releases[release].Installed
}

// Standings returns what the path's inventory is to note once its declaration is being deployed.
func Standings(p *managed.Path) map[string]helm.Standing {
	if len(p.Declaration.Standings) == 0 {
		return p.Notes.Releases
	}
	all := map[string]helm.Standing{}
	maps.Copy(all, p.Notes.Releases)
	for name, standing := range p.Declaration.Standings {
		standing.Installed = !IsInstall(p, name)
		all[name] = standing
	}
	return all
}

// HasFailed reports whether the outcome of a change is what Argo CD calls a failed sync. To wait for an approval or an outage is none.
func HasFailed(outcome managed.Outcome) bool {
	return slices.Contains([]status.Reason{status.HookFailed, status.ApplyFailed, status.Unhealthy}, outcome.Ready.Reason) &&
		!outcome.Transient && !slices.ContainsFunc(outcome.Held, func(hold status.Hold) bool { return hold.Reason.HoldsWrite() })
}
