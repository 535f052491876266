package apply

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// note records what a job found and did, in the status, the log and Events.
func (j *job) note(result converged) {
	now, secrets := time.Now(), j.View().Secrets
	standing, fighting := j.noteFight(result, now)
	if j.settings.Drift != config.DriftOff {
		j.noteAllowed(result)
	}
	j.LearnLive(j.settings.Path, j.id, result.live)
	if result.Reverted = result.Reverted.Masked(secrets); result.Reverted != nil && !fighting {
		j.record(audit.Revert, strings.TrimSuffix("reverted for "+j.askedBy, " for "), result.Reverted)
		j.event(result.live, corev1.EventTypeNormal, "DriftReverted", "reverted: "+result.Reverted.Summary())
	}
	if result.Overwritten != nil {
		j.noteOverwritten(result.Overwritten, result.live)
	}
	j.Update(func(c *managed.Change) {
		noteObstacles(c, c.Object(j.id), result)
		if result.Reverted != nil {
			j.noteReverted(c, result, fighting)
		}
		owner, obj := c.Find(j.id)
		if obj.IsApplied() && !maps.Equal(obj.Record.Authors, result.Authors) {
			obj.Record = new(*obj.Record)
			obj.Record.Authors = result.Authors
			c.Put(obj)
			c.Wake(obj.Path) // The path stores them.
		}
		if !owner.Watches(obj) {
			return
		}
		// That watch is kept for as long as the object's verdict depends on it.
		if j.askedAutoscalers && result.Reverted == nil && j.id.Namespace != "" && c.Admission.Autoscalers == nil {
			obj.Autoscalers = c.WatchAutoscalers(obj, j.Client)
		} else {
			obj.Autoscalers = nil
		}
		if obj.HasDrift() && standing == nil && result.Reverted == nil && result.Overwritten == nil {
			j.Journal.Record(journal.ResolvedEntry(j.settings, j.revision, j.id))
		}
		if j.setDrift(c, obj, result.live, standing); obj.Watch == nil && j.unserved == nil {
			c.Watch(j.id, j.account, j.kind)
		}
	})
}

// noteFight returns the drift to show, which for as long as a fight lasts is the one that started it.
func (j *job) noteFight(result converged, now time.Time) (standing *status.Drift, fighting bool) {
	fight, standing, recheck := &j.memory.Fight, result.Standing, result.recheck
	if result.Reverted != nil && j.reverts != atOnce {
		fight.Reverted(now, result.Reverted)
	}
	if standing == nil || standing.Reason != status.RevertFailed {
		j.memory.Retry = managed.Retry{}
	}
	if standing == nil || standing.Reason != status.Fight {
		recheck = cmp.Or(fight.Calm(now), recheck)
	}
	if recheck > 0 {
		j.CheckAfter(j.id, recheck)
	}
	if fight.Report() != nil && j.settings.Drift.Reverts() {
		standing = fight.Report()
	}
	return standing, fight.Report() != nil
}

// noteObstacles keeps what a check has found to stand in the way of writes, and tells the path of news.
func noteObstacles(c *managed.Change, obj managed.Object, result converged) {
	atRisk := ""
	// Under notify, a revert that was asked for stays held for as long as its drift stands.
	if obj.HeldRevert != "" || result.Standing != nil && result.Standing.Reason == status.DeletesData {
		atRisk = result.AtRisk
	}
	if atRisk != obj.HeldRevert {
		obj.HeldRevert, obj.Approved = atRisk, false
		c.Wake(obj.Path)
	}
	if result.LeftBy != obj.LeftBy {
		obj.LeftBy = result.LeftBy
		c.Wake(obj.Path)
		c.Check(obj.ID) // Its revert may have waited for the mark to go.
	}
	c.Put(obj)
}

func (j *job) noteReverted(c *managed.Change, result converged, fighting bool) {
	reverted, obj := result.Reverted, c.Object(j.id)
	if !fighting {
		c.Edit(obj.Path).LastRevert = reverted.Dated(time.Now())
	}
	if j.rights.use(j.rightFor(reverted)) {
		for p := range c.Paths() {
			c.CheckWhere(p, func(other managed.Object) bool {
				isAlike := other.ID.GroupKind() == j.id.GroupKind() && other.ID.Namespace == j.id.Namespace
				return isAlike && other.HasDrift() && other.Drift.Reason == status.Forbidden
			})
		}
	}
	if reverted.Deleted {
		obj.ForgetDeletion()
		c.Put(obj)
	}
	if obj.Record != j.input.Record {
		c.Wake(obj.Path) // The path stores the new baseline.
	}
	// Where managedFields was wiped, only this write has made it show who owns the rest.
	if reverted.Manager == "" || result.Write != nil && result.Write.ManagedFields != nil {
		c.Check(j.id)
	}
	if desired.EnablesOthers(j.id) {
		c.MadeProgress(obj.Path)
	}
}

func (j *job) noteOverwritten(edits *status.Drift, live fields.Object) {
	edits = edits.Masked(j.View().Secrets)
	j.record(audit.Overwrite, "a commit overwrote a hand edit", edits)
	j.event(live, corev1.EventTypeWarning, "DriftOverwritten", "commit "+status.Abbreviate(j.revision)+" overwrote: "+edits.Summary())
	j.EditPath(j.settings.Path, func(p *managed.Path) { p.Overwritten = append(slices.Clip(p.Overwritten), *edits.Dated(time.Now())) })
}

// NoteOverwritten tells, once, of the hand edits that end with an object which leaves the path.
func (ps *Pass) NoteOverwritten(edits *status.Drift, live fields.Object) {
	p := ps.Path()
	obj := p.Object(edits.ID)
	if obj.IsApplied() && !slices.ContainsFunc(p.Overwritten, func(told status.Drift) bool { return told.ID == edits.ID }) {
		j := ps.writer.newJob(obj, p.Settings, ps.Account, obj.AsApplied())
		j.revision = ps.Target.Applied()
		ps.LearnLive(ps.Name, obj.ID, live)
		j.noteOverwritten(edits, live)
	}
}

// setDrift ends the check of a watched object, and tells of drift that is news. Found may be nil.
func (j *job) setDrift(c *managed.Change, obj managed.Object, live fields.Object, found *status.Drift) {
	before, now := obj.Drift, time.Now()
	obj.Checked, obj.Unknown = true, ""
	if found = found.Masked(c.Secrets); found == nil {
		obj.Drift = nil
		c.Put(obj)
		return
	} else if before == nil {
		obj.DriftSince, obj.DriftPoll = now, c.Polls
	}
	sameEdit := found.IsSameEdit(before)
	told := sameEdit && before.Reason == found.Reason && before.Message == found.Message
	// A stored status does not say which values may leave the cluster.
	if !told || !slices.EqualFunc(before.Changes, found.Changes, fields.SameExposure) {
		if obj.Drift = found.Dated(now); sameEdit {
			obj.Drift.Time = before.Time
		}
	}
	if c.Put(obj); told {
		return
	}
	reason, message := "DriftDetected", found.Summary()
	if found.Reason != "" && found.Reason != status.GracePeriod {
		reason, message = string(found.Reason), found.Message+": "+message
	} else if found.Reason == "" && found.Message != "" {
		message = found.Message + ": " + message
	}
	if found.Reason == status.Fight {
		j.record(audit.Fight, "fight", found)
	} else {
		j.record(audit.Drift, "drift", found.NewSince(before))
	}
	j.event(live, corev1.EventTypeWarning, reason, message)
}

// noteAllowed records a rollout restart, or a person's scaling of an autoscaled object, once.
func (j *job) noteAllowed(result converged) {
	const message = "not drift, and left as it is"
	summary := status.Describe(result.Allowed)
	// What is found at the start was recorded, if at all, by whoever ran then.
	if told := j.memory.Allowed; told != nil && summary != *told && summary != "" {
		entry, last := journal.Entry(audit.Edit, j.settings, j.revision, message), result.Allowed[len(result.Allowed)-1]
		entry.Object, entry.Changes, entry.User, entry.Manager = j.id, result.Allowed, last.User, last.Manager
		j.Journal.Record(entry)
		j.event(result.live, corev1.EventTypeNormal, "EditAllowed", message+": "+summary)
	}
	j.memory.Allowed = &summary
}

func (j *job) noteFailedRevert(result converged, cause error) {
	found, pause := *result.Reverted, rightRetry
	if what := kube.MissingRight(cause); what != "" {
		found.Reason, found.Message = status.Forbidden, j.rights.lose(j.rightFor(&found), what)
	} else {
		j.memory.Retry = j.memory.Retry.Failed(j.View().Progress)
		found.Reason, found.Message, pause = status.RevertFailed, cause.Error(), time.Until(j.memory.Retry.At)
	}
	j.Update(func(c *managed.Change) {
		if owner, obj := c.Find(j.id); owner.Watches(obj) {
			j.setDrift(c, obj, result.live, &found)
		}
	})
	j.CheckAfter(j.id, pause)
}

// noteUnknown keeps the drift that was known: what cannot be checked is never clean.
func (j *job) noteUnknown(cause error) {
	j.Update(func(c *managed.Change) {
		if owner, obj := c.Find(j.id); owner.Watches(obj) {
			obj.Checked, obj.Unknown = true, fields.MaskText(cause.Error())
			c.Put(obj)
		}
	})
	j.memory.Retry = j.memory.Retry.Failed(j.View().Progress)
	if _, isWatch := errors.AsType[watchError](cause); !isWatch {
		j.CheckAfter(j.id, time.Until(j.memory.Retry.At))
	}
}

func (j *job) record(kind audit.Type, what string, found *status.Drift) {
	j.Journal.Record(journal.DriftEntry(kind, j.settings, j.revision, what, found))
}

func (j *job) event(live fields.Object, eventType, reason, message string) {
	j.Journal.ObjectEvent(j.settings.Path, j.input.Declared, live, eventType, reason, message)
}
