package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// watchState follows the instance's own ConfigMaps and its key, for requests and for damage.
func (e *Engine) watchState() {
	watch := func(kind schema.GroupKind, name string) *kube.Watch {
		served := kube.Kind{GroupVersionKind: kind.WithVersion("v1"), Resource: name, Namespaced: true}
		return e.watches.Acquire(cmp.Or(e.Home, e.Client), kube.Scope{Kind: served, Namespace: e.instance.Namespace, Selector: e.Store.Selector()})
	}
	e.stateWatch, e.keyWatch = watch(resource.ConfigMap, "configmaps"), watch(resource.Secret, "secrets")
}

func (e *Engine) followState() {
	for {
		name, stopped := e.notices.Get()
		if stopped {
			return
		}
		if name == e.Store.KeyName() {
			e.finishNotice(name, e.repairSecret(name, func(live *corev1.Secret) (bool, error) { return e.Store.RepairKey(e.ctx, live) }))
			continue
		}
		if strings.HasSuffix(name, "-generated") {
			e.finishNotice(name, e.repairSecret(name, func(live *corev1.Secret) (bool, error) { return e.Store.RepairGenerated(e.ctx, name, live) }))
			continue
		}
		configMap := configMapOf(e.stateWatch.Get(resource.ID{Kind: resource.ConfigMap.Kind, Namespace: e.instance.Namespace, Name: name}))
		if configMap != nil && state.IsRequest(configMap) {
			// A request may wait for a long sync.
			e.running.Go(func() { e.finishNotice(name, e.answer(e.ctx, configMap)) })
		} else {
			e.finishNotice(name, e.repair(e.ctx, name, configMap))
		}
	}
}

func (e *Engine) finishNotice(name string, err error) {
	if err != nil && e.ctx.Err() == nil {
		e.Logger.Warn("cannot deal with a change to the state; trying again", zap.String("name", name), zap.Error(err))
		e.notices.AddAfter(name, lastRetry/6)
	}
	e.notices.Done(name)
	e.update(func() {})
}

func configMapOf(item *kube.Item) *corev1.ConfigMap {
	configMap := &corev1.ConfigMap{}
	if item == nil || json.Unmarshal(item.JSON, configMap) != nil {
		return nil
	}
	return configMap
}

// isPendingRequest is true for a request that an engine which runs once still has to answer.
func isPendingRequest(item *kube.Item) bool {
	configMap := configMapOf(item)
	if configMap == nil || !state.IsRequest(configMap) {
		return false
	}
	request, err := state.RequestIn(configMap)
	return err == nil && (request.Action == state.Approve || request.Action == state.Revert || request.IsOverride() && request.Answer == nil)
}

func (e *Engine) repair(ctx context.Context, name string, live *corev1.ConfigMap) error {
	damaged, err := e.Store.Repair(ctx, name, live)
	if !damaged || err != nil {
		return err
	}
	cause := fmt.Sprintf("ConfigMap %s was deleted or changed", name)
	e.update(func() {
		for _, p := range e.paths {
			if e.instance.InventoryID(p.name) == name {
				p.damage = ""
				p.noteDamage(cause)
				return
			}
		}
		e.noteRestored(name, cause)
	})
	return nil
}

func (e *Engine) repairSecret(name string, repair func(live *corev1.Secret) (damaged bool, err error)) error {
	live := &corev1.Secret{}
	if item := e.keyWatch.Get(resource.ID{Kind: resource.Secret.Kind, Namespace: e.instance.Namespace, Name: name}); item != nil {
		_ = json.Unmarshal(item.JSON, live) // What cannot be read is damaged.
	}
	damaged, err := repair(live)
	if damaged && err == nil {
		e.noteRestored(e.instance.Name("status"), "Secret "+name+" was deleted or changed")
	}
	return err
}

func (e *Engine) noteRestored(configMap, cause string) {
	e.Record(audit.Entry{Type: audit.Repair, Message: cause + ", and has been restored"})
	e.events.Record(e.configMapReference(configMap), corev1.EventTypeWarning, "StateLost", cause+", and has been restored")
}

// answer acts on a request, stores the status that results, and deletes the request.
func (e *Engine) answer(ctx context.Context, configMap *corev1.ConfigMap) error {
	request, err := state.RequestIn(configMap)
	if _, newer := errors.AsType[*state.NewerFormatError](err); newer {
		e.Logger.Warn("left a request alone", zap.Error(err))
		return nil
	}
	if request.Answer != nil {
		return e.expire(ctx, configMap.Name, request.Answer)
	}
	switch request.Action {
	case state.Unlock, state.Lock, state.Suspend, state.Pin, state.Resume:
		return e.answerOverride(ctx, configMap, request)
	case state.Approve:
		err = e.Approve(ctx, request)
	case state.Revert:
		err = e.Revert(ctx, request)
	case state.Scanned:
		e.recordScanned(request)
	case state.Fetch:
		if e.Once {
			return nil
		}
		if e.OnFetch != nil {
			e.OnFetch()
		}
		_ = e.SyncTip(ctx) // The status tells of a failure.
	case state.Accept, state.Deliver:
		if e.OnRequest == nil {
			return nil
		}
		if request.Answer = e.OnRequest(ctx, e, request); request.Answer != nil {
			return cmp.Or(ctx.Err(), e.Store.Reply(ctx, configMap, request))
		}
	default:
		e.Logger.Warn("dropped a request that cannot be read", zap.String("name", configMap.Name), zap.Error(err))
		err = nil
	}
	if err == nil {
		err = e.flushStatus(ctx)
	}
	if err != nil {
		return err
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

// Approve releases those of the listed objects that are still held as its author saw them, and no others.
func (e *Engine) Approve(ctx context.Context, request state.Request) error {
	p, err := e.awaitPath(ctx, request.Path)
	if p == nil {
		return err
	}
	listed := make(map[resource.ID]bool, len(request.Objects))
	for _, id := range request.Objects {
		listed[id] = true
	}
	var asked, approved int
	e.update(func() {
		for _, hold := range p.status().Held {
			listed[hold.ID] = listed[hold.ID] && request.Covers.HasHold(hold)
		}
		for _, hold := range p.outcome.held {
			if obj := p.objects[hold.ID]; obj != nil && listed[hold.ID] {
				obj.approved = true
				approved++
				entry := entryFor(audit.Approval, p.settings, p.outcome.attempted, "approved the deletion")
				entry.Object, entry.User, entry.Reason = hold.ID, request.User, hold.Reason
				e.Record(entry)
			}
		}
		for _, drifted := range p.observation.drifted {
			if drifted.Cause == status.Lost && listed[drifted.ID] {
				p.observation.accepted = append(p.observation.accepted, drifted.ID)
				entry := entryFor(audit.Approval, p.settings, p.outcome.attempted, "accepted the loss of Terraform state")
				entry.Object, entry.User, entry.Reason = drifted.ID, request.User, drifted.Reason
				e.Record(entry)
			}
		}
		p.requests++
		asked = p.requests
		p.wakeUp()
	})
	if approved > 0 {
		p.event(corev1.EventTypeNormal, "PruneApproved", fmt.Sprintf("approved %d held deletions", approved))
	}
	return e.await(ctx, func() bool { return p.answered >= asked || e.paths[p.name] != p })
}

// awaitPath returns the path once it has had a first pass, or nil if there is no such path.
func (e *Engine) awaitPath(ctx context.Context, name string) (p *path, err error) {
	err = e.await(ctx, func() bool {
		p = e.paths[name]
		return p == nil || p.concluded != nil
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Revert undoes the drift that the request covers, whatever the policy, and has a hook that failed run again.
func (e *Engine) Revert(ctx context.Context, request state.Request) error {
	p, err := e.awaitPath(ctx, request.Path)
	if p == nil {
		return err
	}
	e.lookForCommits(ctx)
	stages := map[stage][]resource.ID{}
	e.mu.Lock()
	if p.outcome.ready.Reason == status.HookFailed && request.Covers.HasFailedHook() {
		p.retryHooks = true
		p.wakeUp()
	}
	for id, obj := range p.objects {
		if obj.drift != nil {
			stages[stageOf(id)] = append(stages[stageOf(id)], id)
		}
	}
	e.mu.Unlock()
	for s := containers; s <= interceptors; s++ {
		forEach(ctx, e.writes, stages[s], func(_ int, id resource.ID) {
			// The watch may hold an edit that has not been compared yet.
			if e.check(ctx, id, nil); e.coversDrift(request, id) {
				e.check(ctx, id, &request)
			}
		})
	}
	return ctx.Err()
}

func (e *Engine) coversDrift(request state.Request, id resource.ID) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	obj := e.objects[id]
	return obj != nil && obj.drift != nil && request.Covers.HasDrift(*obj.drift)
}
