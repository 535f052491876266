package pathplan

import (
	"time"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// FreezeOf returns the pause or the window that keeps commits from the path, and when its windows next open or close, or zero.
// A pin or a rollback goes through either. Of two pauses, the one that lasts longer counts.
func FreezeOf(v *managed.View, name string, t *desired.Target, now time.Time) (freeze status.Freeze, changes time.Time) {
	if t.Pin != "" || v.Observes(t) {
		return freeze, changes
	}
	for _, o := range v.OverridesOf(name) {
		if o.Kind == status.Paused && (!freeze.IsInForce() || o.Until.IsZero() || !freeze.Until.IsZero() && o.Until.After(freeze.Until)) {
			freeze = status.Freeze{Reason: status.Paused, Until: o.Until, User: o.User, Why: o.Reason}
		}
	}
	if freeze.IsInForce() {
		return freeze, changes
	}
	closed, changes := t.Settings.Windows.At(now)
	if closed {
		freeze = status.Freeze{Reason: status.OutsideWindow, Until: changes}
	}
	return freeze, changes
}

// MayFinish reports whether a rollout that began before its window closed goes on, since half of one is nobody's wish.
// It has until the path's timeout. A pause stops it at once.
func MayFinish(p *managed.Path, freeze status.Freeze, now time.Time) bool {
	return freeze.Reason == status.OutsideWindow && !p.Begun.IsZero() && now.Sub(p.Begun) < p.Settings.Timeout
}
