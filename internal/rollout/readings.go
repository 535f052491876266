package rollout

import (
	"context"
	"maps"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/diagnose"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// reading is the last that is known of one object's health.
type reading struct {
	health.Verdict
	at time.Time
	// unhealthySince is zero while it is healthy.
	unhealthySince time.Time
	// patience is how long its operator gets to speak of our write before the object counts as healthy, or zero.
	patience time.Duration
	cause    cause
	// retried is when a Deployment that had missed its deadline was given a new spec.
	retried time.Time
}

// cause is what an object's pods and Events said.
type cause struct {
	text string
	// at is when they were read, version the object's at that time, and isFinal says that the wait for it was over.
	at      time.Time
	version string
	isFinal bool
}

// How long an operator gets for the first status of a new object, and to answer any other write.
const firstStatusPatience, answerPatience = 5 * time.Second, time.Second

// deadlinePatience is how long a missed deadline may be that of the spec before. A Deployment's controller reports the new generation at
// once, and withdraws the failure only when it sees progress.
const deadlinePatience = 10 * time.Second

// noteWritten takes the reading from the answer to a write. A custom resource that looks healthy by then has not been seen by its operator.
func (ps *pass) noteWritten(m *desired.Manifest, result apply.Result) {
	before := ps.health.readings[m.ID]
	r := reading{Verdict: *result.Health, at: time.Now(), retried: before.retried}
	if m.ID.GroupKind() == resource.Deployment && result.Action == plan.Update && before.HasFailed() && !r.HasFailed() {
		r.retried = r.at
	}
	obj := ps.Path().Object(m.ID)
	isNew := result.Action == plan.Create || result.Action == plan.Recreate
	switch {
	case !r.IsHealthy():
		r.unhealthySince, r.Version = r.at, ""
	case !obj.IsApplied() || !health.IsCustom(obj.GVK()) || !isNew && (r.Silent || result.Action != plan.Update):
	case r.Silent && ps.Account.HasStatus(obj.GVK()):
		r.patience = firstStatusPatience
	default:
		r.patience = answerPatience
	}
	ps.health.readings[m.ID] = r
	if m.ID.GroupKind() == resource.Job {
		ps.Update(func(c *managed.Change) { c.NoteJob(m.ID, r.HasFailed()) })
	}
}

// pause is the time between two looks at the server. It grows with the wait.
func (h *healthTracker) pause() time.Duration {
	return min(max(time.Since(h.since)/4, 250*time.Millisecond), 30*time.Second)
}

// takeReadings reads from the watches. Without one it may ask the server, and only about objects that are not yet known to be healthy.
func (ps *pass) takeReadings(ctx context.Context, ids []resource.ID, mayAsk bool) {
	p, pause := ps.Path(), ps.health.pause()
	var toRead []managed.Object
	for _, id := range ids {
		obj, known := p.Object(id), ps.health.readings[id]
		watch := ps.healthWatch(ctx, p, obj)
		if !obj.Exists() && p.Declares(id) {
			obj = ps.View().Object(id) // It is shared, and the other path's watch would not wake this one.
		}
		var item *kube.Item
		if watch != nil && (watch.IsCurrent() || !mayAsk) {
			item = watch.Get(id)
		}
		switch {
		case !obj.Exists() || item != nil && item.ResourceVersion == known.Version:
		case item != nil:
			ps.noteReading(ctx, id, item.Object(), nil)
		case obj.DeletedUnfinished || slices.Contains(ps.Path().Notes.FailedJobs, id):
			ps.noteReading(ctx, id, nil, nil)
		case mayAsk && (!known.IsHealthy() || known.patience > 0):
			if ps.RunAgainIn(pause); time.Since(known.at) >= pause/2 {
				toRead = append(toRead, obj)
			}
		case !mayAsk && watch != nil && watch.IsCurrent():
			delete(ps.health.readings, id) // It is gone, which is drift or a Job that is done.
		}
	}
	live, errs := make([]fields.Object, len(toRead)), make([]error, len(toRead))
	lanes.Each(ctx, ps.Lanes, toRead, func(i int, obj managed.Object) { _, live[i], errs[i] = ps.ReadOwned(ctx, obj) })
	for i, obj := range toRead {
		ps.noteReading(ctx, obj.ID, live[i], errs[i])
	}
}

// healthWatch returns the watch that shows the object, or nil. A path with `drift: off` has watches only for this.
func (ps *pass) healthWatch(ctx context.Context, p *managed.Path, obj managed.Object) (watch *kube.Watch) {
	if p.Settings.Drift != config.DriftOff || !p.FollowsHealth(obj) || obj.Watch != nil && obj.Watch.Client() == ps.Account {
		return obj.Watch
	}
	if kind, err := ps.Account.Resolve(ctx, obj.GVK()); err == nil {
		ps.Update(func(c *managed.Change) { watch = c.Watch(obj.ID, ps.Account, kind) })
	}
	return watch
}

// noteReading takes a nil object for one that is gone.
func (ps *pass) noteReading(ctx context.Context, id resource.ID, live fields.Object, err error) {
	r := ps.health.readings[id]
	switch r.at = time.Now(); {
	case err != nil:
		r.Verdict = health.Verdict{State: health.Unknown, Message: fields.MaskText(err.Error())}
	case live == nil:
		r.Verdict = verdictOfGone(ps.Path(), id, r)
	default:
		before := r.Verdict
		if r.Verdict = health.RulesOf(ps.Target.Settings).ForPath(live); !r.Silent && r.Version != before.Version {
			r.patience = 0
		}
		// An operator that first speaks after its time was up shows that the rollout is not over.
		if before.Silent && !r.IsHealthy() && time.Since(ps.health.since) < ps.Target.Settings.Timeout {
			ps.health.settling = true
		}
		if r.State == health.Progressing && id.GroupKind() == resource.PersistentVolumeClaim {
			r.Verdict = ps.judgePendingClaim(ctx, live, r.Verdict)
		} else if id.GroupKind() == resource.Job {
			ps.Update(func(c *managed.Change) { c.NoteJob(id, r.HasFailed()) })
		}
	}
	if r.IsHealthy() {
		r.unhealthySince, r.cause = time.Time{}, cause{}
	} else if r.unhealthySince.IsZero() {
		r.unhealthySince = r.at
	}
	ps.health.readings[id] = r
}

// verdictOfGone keeps a deletion from ending the wait for an object, since it is about to be put back or to count as missing.
func verdictOfGone(p *managed.Path, id resource.ID, last reading) health.Verdict {
	switch obj := p.Object(id); {
	case slices.Contains(p.Notes.FailedJobs, id) && last.HasFailed():
		return last.Verdict
	case slices.Contains(p.Notes.FailedJobs, id):
		return health.Verdict{State: health.Degraded, Message: "it has since been deleted"}
	case obj.DeletedUnfinished, id.GroupKind() != resource.Job && p.Watches(obj) && !last.unhealthySince.IsZero():
		return health.Verdict{State: health.Progressing, Message: "it was deleted before it was healthy"}
	}
	return health.Verdict{State: health.Healthy}
}

// judgePendingClaim calls one healthy that gets its volume only when a pod needs it, while none does.
func (ps *pass) judgePendingClaim(ctx context.Context, claim fields.Object, v health.Verdict) health.Verdict {
	name := resource.Text(claim, "spec", "storageClassName")
	if name == "" || resource.Text(claim, "spec", "volumeName") != "" || resource.IsTerminating(claim) ||
		resource.Text(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node") != "" {
		return v
	} else if !ps.health.bindsLate[name] {
		_, class, _ := ps.Client.Find(ctx, "storage.k8s.io/v1", resource.ID{Group: "storage.k8s.io", Kind: "StorageClass", Name: name})
		if class == nil {
			v.Version = "" // Another path may bring the class, so the next pass judges the claim again.
		}
		ps.health.bindsLate[name] = resource.Text(class, "volumeBindingMode") == string(storagev1.VolumeBindingWaitForFirstConsumer)
	}
	if ps.health.bindsLate[name] {
		v.State = health.Healthy
	}
	return v
}

// explainAfter spares a quick rollout the reading of its pods.
const explainAfter = 2 * time.Second

// explained adds the causes to the few objects that a condition shows.
// Once the wait is over, pods are read again only if the object changes.
func (ps *pass) explained(ctx context.Context, unhealthy health.Unhealthy, isOver bool) health.Unhealthy {
	explained, pause := maps.Clone(unhealthy), max(ps.health.pause(), explainAfter)
	for _, id := range unhealthy.Shown() {
		r, verdict := ps.health.readings[id], unhealthy[id]
		if verdict.State == health.Missing || r.IsHealthy() {
			continue
		}
		isDue := !r.cause.isFinal || r.cause.version != r.Version && time.Since(r.cause.at) >= pause
		if !isOver {
			isDue = time.Since(ps.health.since) >= explainAfter && time.Since(r.cause.at) >= pause
		}
		if isDue {
			r.cause = cause{at: time.Now(), version: r.Version, isFinal: isOver}
			if _, live, _ := ps.ReadOwned(ctx, ps.Path().Object(id)); live != nil {
				r.cause.text = diagnose.Explain(ctx, ps.Account, live)
			}
			ps.health.readings[id] = r
		}
		if !isOver || r.cause.version != r.Version {
			ps.RunAgainIn(pause)
		}
		if r.cause.text != "" {
			verdict.Message += "; " + r.cause.text
			explained[id] = verdict
		}
	}
	return explained
}
