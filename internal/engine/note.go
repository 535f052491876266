package engine

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// note records what a job found and did, in the status, the log and Events.
func (j *job) note(result converged) {
	obj, now := j.obj, time.Now()
	standing, recheck := result.Standing, result.recheck
	if result.Reverted != nil && !j.forced {
		obj.fight.Reverted(now, result.Reverted)
	}
	if standing == nil || standing.Reason != status.RevertFailed {
		obj.retry = retry{}
	}
	if standing == nil || standing.Reason != status.Fight {
		if quiet := obj.fight.Calm(now); quiet > 0 {
			recheck = quiet
		}
	}
	fight := obj.fight.Report()
	if fight != nil && j.settings.Drift.Reverts() {
		standing = fight
	}
	if recheck > 0 {
		j.e.checks.AddAfter(obj.id, recheck)
	}
	if j.settings.Drift != config.DriftOff {
		j.noteAllowed(result)
	}

	j.e.mu.Lock()
	defer j.e.mu.Unlock()
	obj.owner.learnLive(obj.id, result.live)
	result.Reverted, result.Overwritten = j.e.maskDrift(result.Reverted), j.e.maskDrift(result.Overwritten)
	if result.Reverted != nil && fight == nil {
		obj.owner.lastRevert = dated(result.Reverted, now)
		j.recordDrift(audit.Revert, strings.TrimSuffix("reverted for "+j.askedBy, " for "), result.Reverted)
		j.event(result.live, corev1.EventTypeNormal, "DriftReverted", "reverted: "+summarise(result.Reverted))
	}
	if result.Overwritten != nil {
		obj.owner.overwritten = append(obj.owner.overwritten, *dated(result.Overwritten, now))
		j.recordDrift(audit.Overwrite, "a commit overwrote a hand edit", result.Overwritten)
		j.event(result.live, corev1.EventTypeWarning, "DriftOverwritten", "commit "+short(j.revision)+" overwrote: "+summarise(result.Overwritten))
	}
	if result.Reverted != nil {
		if j.useRight(result.Reverted); result.Reverted.Deleted {
			obj.heard.ForgetDeletion()
		}
		if obj.record != j.input.Record {
			obj.owner.wakeUp() // The path stores the new baseline.
		}
		// Where managedFields was wiped, only this write has made it show who owns the rest.
		if result.Reverted.Manager == "" || result.Write != nil && result.Write.ManagedFields != nil {
			j.e.checks.Add(obj.id)
		}
		if enablesOthers(obj.id) {
			obj.owner.madeProgress()
		}
	}
	if !obj.isWatched() {
		j.e.notify()
		return
	}
	obj.keepAuthors(result)
	j.followAutoscalers(result)
	if obj.watch == nil && j.unserved == nil {
		j.e.swapWatch(&obj.watch, j.client, j.e.scopeOf(j.client, j.kind, obj.id))
	}
	if obj.drift != nil && standing == nil && result.Reverted == nil && result.Overwritten == nil {
		j.record(audit.Resolved, "the object matches Git again")
	}
	news := j.setDrift(result.live, standing, now) || result.Write != nil || !obj.checked || obj.unknown != ""
	obj.checked, obj.unknown = true, ""
	if news {
		j.e.notify()
	}
}

// setDrift reports whether the drift is news. It needs mu.
func (j *job) setDrift(live fields.Object, found *status.Drift, now time.Time) bool {
	obj, before := j.obj, j.obj.drift
	if found == nil {
		obj.drift = nil
		return before != nil
	}
	if before == nil {
		obj.driftSince, obj.driftPoll = now, j.e.polls
	}
	found = j.e.maskDrift(found)
	sameEdit := isSameEdit(before, found)
	told := sameEdit && before.Reason == found.Reason && before.Message == found.Message
	// A stored status does not say which values may leave the cluster.
	if told && slices.EqualFunc(before.Changes, found.Changes, fields.SameExposure) {
		return false
	}
	if obj.drift = dated(found, now); sameEdit {
		obj.drift.Time = before.Time
	}
	if told {
		return true
	}
	reason, message := "DriftDetected", summarise(found)
	if found.Reason != "" && found.Reason != status.GracePeriod {
		reason, message = string(found.Reason), found.Message+": "+message
	}
	if found.Reason == status.Fight {
		j.recordDrift(audit.Fight, "fight", found)
	} else {
		j.recordDrift(audit.Drift, "drift", newsIn(found, before))
	}
	j.event(live, corev1.EventTypeWarning, reason, message)
	return true
}

func isSameEdit(before, found *status.Drift) bool {
	if before == nil || before.Deleted != found.Deleted || before.User != found.User || describe(before.Changes) != describe(found.Changes) {
		return false
	}
	// Only its time tells that a hidden value was edited again.
	return slices.EqualFunc(before.Changes, found.Changes, func(a, b fields.Change) bool { return !b.Hidden || !b.Time.After(a.Time) })
}

// noteAllowed records a rollout restart, or a person's scaling of an autoscaled object, once.
func (j *job) noteAllowed(result converged) {
	summary := describe(result.Allowed)
	// What is found at the start was recorded, if at all, by whoever ran then.
	if j.obj.allowed != nil && summary != *j.obj.allowed && summary != "" {
		j.record(audit.Edit, "not drift, and left as it is", result.Allowed...)
		j.event(result.live, corev1.EventTypeNormal, "EditAllowed", "not drift, and left as it is: "+summary)
	}
	j.obj.allowed = &summary
}

func (j *job) noteFailedRevert(result converged, cause error) {
	obj := j.obj
	found := *result.Reverted
	found.Reason, found.Message = status.RevertFailed, cause.Error()
	pause := rightRetry
	j.e.update(func() {
		if what := kube.MissingRight(cause); what != "" {
			found.Reason, found.Message = status.Forbidden, j.loseRight(&found, what)
		} else {
			obj.retry.schedule(j.e.progress)
			pause = time.Until(obj.retry.at)
		}
		if obj.isWatched() {
			j.setDrift(result.live, &found, time.Now())
			obj.checked, obj.unknown = true, ""
		}
	})
	j.e.checks.AddAfter(obj.id, pause)
}

// noteUnknown keeps the drift that was known: what cannot be checked is never clean.
func (j *job) noteUnknown(cause error) {
	obj := j.obj
	j.e.update(func() {
		if obj.isWatched() {
			obj.checked, obj.unknown = true, fields.MaskText(cause.Error())
		}
		obj.retry.schedule(j.e.progress)
	})
	if _, isWatch := errors.AsType[watchError](cause); !isWatch {
		j.e.checks.AddAfter(obj.id, time.Until(obj.retry.at))
	}
}

func (j *job) event(live fields.Object, eventType, reason, message string) {
	id := j.obj.id
	j.e.objectEvents.Record(corev1.ObjectReference{
		APIVersion: j.input.Declared.APIVersion, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, UID: types.UID(resource.UID(live)),
	}, eventType, reason, "path "+j.settings.Path+": "+j.e.secrets.Mask(message))
}

// dated returns a copy that has a time, if only that of first sight.
func dated(found *status.Drift, now time.Time) *status.Drift {
	copied := *found
	if copied.Time.IsZero() {
		copied.Time = now.UTC().Truncate(time.Second)
	}
	return &copied
}

// newsIn leaves out the changes that were told before, unless those are all.
func newsIn(found, before *status.Drift) *status.Drift {
	news := *found
	news.Changes = slices.DeleteFunc(slices.Clone(found.Changes), func(change fields.Change) bool {
		return before != nil && slices.ContainsFunc(before.Changes, func(told fields.Change) bool { return told.User == change.User && told.String() == change.String() })
	})
	if len(news.Changes) == 0 {
		return found
	}
	latest := slices.MaxFunc(news.Changes, func(a, b fields.Change) int { return a.Time.Compare(b.Time) })
	news.User, news.Manager = latest.User, latest.Manager
	return &news
}

func summarise(found *status.Drift) string {
	text := shorten(describe(found.Changes))
	if found.Deleted {
		text = "the object was deleted"
	}
	if found.Cause == status.Lost {
		text = found.Message
	}
	if actor := fields.Actor(found.User, found.Manager); actor != "" {
		text += ", by " + actor
	}
	return text
}

func describe(changes []fields.Change) string {
	lines := make([]string, len(changes))
	for i, change := range changes {
		lines[i] = change.String()
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func shorten(text string) string {
	const limit = 600
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " ..."
}

func short(revision string) string { return revision[:min(len(revision), 7)] }
