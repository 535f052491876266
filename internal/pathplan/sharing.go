package pathplan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Paths that declare an object alike share it. One of them has it, and hands it to another when it stops declaring it.

// ErrAwaitsOwner says that the path which has a shared object is about to apply it.
var ErrAwaitsOwner = errors.New("another path is about to apply it")

var strictness = []config.Drift{config.DriftOff, config.DriftNotify, config.DriftRevert, config.DriftBlock}

// isStricter reports whether p is the one to have a shared object, so that sharing weakens no drift policy.
func isStricter(p, than *managed.Path) bool {
	return slices.Index(strictness, p.Settings.Drift) > slices.Index(strictness, than.Settings.Drift)
}

// IsShared reports whether another path has applied the object just as p declares it, and keeps it.
// A confined path shares only what its account has been found to have the right to.
func IsShared(v *managed.View, p *managed.Path, m *desired.Manifest) bool {
	if p.IsConfined() && !p.MayShare[m.ID] {
		return false
	}
	owner, obj := v.Find(m.ID)
	if owner == nil || owner.Name == p.Name || owner.Observed || obj.Leaving || !obj.IsApplied() || obj.Record.Digest != m.Digest {
		return false
	}
	theirs := owner.Declaration.Find(m.ID)
	return owner.StandsStill() || owner.RenderErr != nil || !isStricter(p, owner) && (theirs == nil || theirs.Digest == m.Digest)
}

// share is RefuseHandover where both paths declare the object alike.
func share(v *managed.View, p, owner *managed.Path, m *desired.Manifest) error {
	failure, failed := owner.Outcome.Failures[m.ID]
	switch override := v.OverrideOf(owner, m.ID); {
	case override != nil:
		return fmt.Errorf("path %s has it, and is %s", owner.Name, override)
	case owner.StandsStill():
		return fmt.Errorf("path %s has it, and is frozen or paused", owner.Name)
	case isStricter(p, owner), Blocker(v, owner, owner.Target, nil) != nil:
		return nil // The owner may be waiting for this very path.
	case failed && owner.Concluded == owner.Target:
		return fmt.Errorf("path %s has it, and fails to apply it: %w", owner.Name, failure.Err)
	}
	return ErrAwaitsOwner
}

// SharedObjects returns what the path's inventory is to note as shared, once its declaration is being deployed.
func SharedObjects(v *managed.View, p *managed.Path) (shared []resource.ID) {
	for id := range p.Declaration.Objects {
		if !p.Object(id).Exists() && v.Object(id).IsApplied() &&
			(!p.IsConfined() || p.MayShare[id] || slices.Contains(p.Notes.Shared, id)) {
			shared = append(shared, id)
		}
	}
	slices.SortFunc(shared, resource.Compare)
	return shared
}

// StillShared returns the objects that are shared by a path which stays as it is, whatever Git now says, with that path's name.
func StillShared(v *managed.View) map[resource.ID]string {
	sharers := map[resource.ID]string{}
	for p := range v.Paths() {
		if !p.Observed && (p.StandsStill() || p.RenderErr != nil) {
			for _, id := range p.Notes.Shared {
				sharers[id] = p.Name
			}
		}
	}
	return sharers
}
