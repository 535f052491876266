package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// isPendingRequest is true for a request that an engine which runs once still has to answer.
func isPendingRequest(item *kube.Item) bool {
	configMap := decoded[corev1.ConfigMap](item)
	if configMap == nil || !state.IsRequest(configMap) {
		return false
	}
	request, err := state.RequestIn(configMap)
	return err == nil &&
		(request.Action == state.Approve || request.Action == state.Revert || request.IsOverride() && request.Answer == nil)
}

// answer acts on a request, stores the status that results, and deletes the request or replies to it.
func (e *Engine) answer(ctx context.Context, configMap *corev1.ConfigMap) error {
	request, err := state.RequestIn(configMap)
	if _, newer := errors.AsType[*state.NewerFormatError](err); newer {
		e.Logger.Warn("left a request alone", zap.Error(err))
		return nil
	} else if request.Answer != nil {
		return e.expire(ctx, configMap.Name, request.Answer)
	}
	if request.Delivered {
		e.Store.NoteDelivery(status.Delivery{Time: time.Now().UTC(), Code: http.StatusAccepted, Message: "passed on by a standby"})
	}
	switch request.Action {
	case state.Unlock, state.Lock, state.Suspend, state.Pause, state.Pin, state.Rollback, state.Resume:
		if request.Action == state.Lock || request.Action == state.Resume {
			e.lookForCommits(ctx)
		}
		request.Answer, err = e.overrides.carryOutOnce(ctx, e.overrides.outcomes.of(configMap), request)
	case state.Approve:
		err = e.Approve(ctx, request)
	case state.Revert:
		err = e.Revert(ctx, request)
	case state.Scanned:
		if err = e.showPlans(ctx, request.Plans); err == nil {
			e.recordScanned(request)
		}
	case state.Fetch:
		if e.options.Once {
			return nil
		}
		e.fetchNow(ctx)
	case state.Accept, state.ProposeRollback, state.Deliver, state.Examine:
		if e.options.OnRequest == nil {
			return nil
		} else if request.Answer = e.options.OnRequest(ctx, e, request); request.Answer != nil {
			return cmp.Or(ctx.Err(), e.Store.Reply(ctx, configMap, request))
		}
	default:
		e.Logger.Warn("dropped a request that cannot be read", zap.String("name", configMap.Name), zap.Error(err))
		err = nil
	}
	if err == nil {
		err = e.status.write(ctx)
	}
	if err != nil {
		return err
	} else if request.Answer != nil {
		return e.Store.Reply(ctx, configMap, request)
	}
	return e.Store.Withdraw(ctx, configMap.Name)
}

// expire deletes an answer that nobody has come for.
func (e *Engine) expire(ctx context.Context, name string, answer *state.Answer) error {
	if left := time.Until(answer.Time.Add(time.Minute)); left > 0 {
		e.notices.AddAfter(name, left)
		return nil
	}
	return e.Store.Withdraw(ctx, name)
}

// recordScanned takes nothing from a request but scans, under the name of who filed it.
func (e *Engine) recordScanned(request state.Request) {
	for _, entry := range request.Entries {
		e.Journal.Record(audit.Entry{
			Type: audit.Scan, Path: entry.Path, Revision: entry.Revision, User: request.User,
			Message: status.Truncate(fields.Printable(entry.Message)), Failed: entry.Failed,
		})
	}
}

// awaitFirstPass returns once the path has had one, or there is no such path.
func (e *Engine) awaitFirstPass(ctx context.Context, name string) (exists bool, err error) {
	v, err := e.Await(ctx, func(v *managed.View) bool { return v.Path(name) == nil || v.Path(name).Concluded != nil })
	return err == nil && v.Path(name) != nil, err
}

// Approve releases those of the listed objects that are still held as its author saw them, and no others.
func (e *Engine) Approve(ctx context.Context, request state.Request) error {
	return e.askPath(ctx, request.Path, func(c *managed.Change) { e.approve(c, request) })
}

// askPath makes a change for a path, if there is such a one, and returns when a pass has acted on it.
func (e *Engine) askPath(ctx context.Context, name string, change func(*managed.Change)) error {
	if exists, err := e.awaitFirstPass(ctx, name); !exists {
		return err
	}
	var asked *managed.Path
	e.Update(func(c *managed.Change) {
		if c.Path(name) != nil {
			change(c)
			c.Request(name)
			asked = c.Path(name)
		}
	})
	_, err := e.Await(ctx, func(v *managed.View) bool {
		// A path of the same name may have taken its place.
		p := v.Path(name)
		return asked == nil || p == nil || p.Records != asked.Records || p.Answered >= asked.Requests
	})
	return err
}

func (e *Engine) approve(c *managed.Change, request state.Request) {
	p, listed, approved := c.Edit(request.Path), make(map[resource.ID]bool, len(request.Objects)), 0
	record := func(id resource.ID, reason status.Reason, message string) {
		entry := journal.Entry(audit.Approval, p.Settings, p.Outcome.Attempted, message)
		entry.Object, entry.User, entry.Reason = id, request.User, reason
		e.Journal.Record(entry)
	}
	for _, id := range request.Objects {
		listed[id] = true
	}
	for _, hold := range c.StatusOf(p).Held {
		listed[hold.ID] = listed[hold.ID] && request.Covers.HasHold(hold)
	}
	for _, hold := range p.Outcome.Held {
		if obj := p.Object(hold.ID); obj.Exists() && listed[hold.ID] {
			obj.Approved, approved = true, approved+1
			c.Put(obj)
			record(hold.ID, hold.Reason, "approved the deletion")
		}
	}
	for _, drifted := range p.Observation.Drifted {
		if drifted.Cause == status.Lost && listed[drifted.ID] {
			p.Observation.Accepted = append(slices.Clip(p.Observation.Accepted), drifted.ID)
			record(drifted.ID, drifted.Reason, "accepted the loss of Terraform state")
		}
	}
	if approved > 0 {
		e.Journal.PathEvent(p.Name, corev1.EventTypeNormal, "PruneApproved", fmt.Sprintf("approved %d held deletions", approved))
	}
}

// Revert undoes the drift that the request covers, whatever the policy, and has a hook that failed run again.
func (e *Engine) Revert(ctx context.Context, request state.Request) error {
	if exists, err := e.awaitFirstPass(ctx, request.Path); !exists {
		return err
	}
	e.lookForCommits(ctx)
	var drifted []managed.Object
	e.Update(func(c *managed.Change) {
		p := c.Path(request.Path)
		if p == nil {
			return
		}
		drifted = p.SelectNotable(managed.Object.HasDrift)
		if p.Outcome.Ready.Reason == status.HookFailed && request.Covers.HasFailedHook() {
			c.Edit(p.Name).RetryHooks = true
			c.Wake(p.Name)
		}
	})
	for _, stage := range desired.InStages(drifted, func(obj managed.Object) resource.ID { return obj.ID }) {
		lanes.Each(ctx, e.Lanes, stage, func(_ int, obj managed.Object) {
			// The watch may hold an edit that has not been compared yet.
			e.writer.Check(ctx, obj.ID)
			if now := e.View().Object(obj.ID); now.HasDrift() && request.Covers.HasDrift(*now.Drift) {
				e.writer.Revert(ctx, obj.ID, request.User)
			}
		})
	}
	return ctx.Err()
}
