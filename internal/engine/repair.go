package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// noticeRetry is the pause before a change to the state is looked at again.
const noticeRetry = 10 * time.Second

// followState answers the requests that are filed, and repairs the state where someone has changed it.
func (e *Engine) followState() {
	for {
		name, stopped := e.notices.Get()
		if stopped {
			return
		}
		switch configMap := decoded[corev1.ConfigMap](e.stateWatch.Get(e.stateID(resource.ConfigMap, name))); {
		case name == e.Store.KeyName() || strings.HasSuffix(name, "-generated"):
			e.finishNotice(name, e.repairSecret(name))
		case configMap != nil && state.IsRequest(configMap):
			// A request may wait for a long sync.
			e.running.Go(func() { e.finishNotice(name, e.answer(e.ctx, configMap)) })
		default:
			// The queue hands out a name to one at a time, so no answer to a request of that name is under way.
			e.overrides.outcomes.forget(name)
			e.finishNotice(name, e.repairConfigMap(name, configMap))
		}
	}
}

func (e *Engine) stateID(kind schema.GroupKind, name string) resource.ID {
	return resource.ID{Kind: kind.Kind, Namespace: e.Store.Instance.Namespace, Name: name}
}

// decoded returns nil for an item that is missing or cannot be read.
func decoded[T corev1.ConfigMap | corev1.Secret](item *kube.Item) *T {
	object := new(T)
	if item == nil || json.Unmarshal(item.JSON(), object) != nil {
		return nil
	}
	return object
}

func (e *Engine) finishNotice(name string, err error) {
	if err != nil && e.ctx.Err() == nil {
		e.Logger.Warn("cannot deal with a change to the state; trying again", zap.String("name", name), zap.Error(err))
		e.notices.AddAfter(name, noticeRetry)
	}
	e.notices.Done(name)
	e.Update((*managed.Change).Touch)
}

func (e *Engine) repairConfigMap(name string, live *corev1.ConfigMap) error {
	damaged, err := e.Store.Repair(e.ctx, name, live)
	if !damaged || err != nil {
		return err
	}
	cause := fmt.Sprintf("ConfigMap %s was deleted or changed", name)
	e.Update(func(c *managed.Change) {
		for p := range c.Paths() {
			if c.Instance.InventoryID(p.Name) == name {
				c.Edit(p.Name).Damage = ""
				c.NoteDamage(p.Name, cause)
				e.Journal.Damage(c.Path(p.Name))
				return
			}
		}
		e.noteRestored(name, cause)
	})
	return nil
}

func (e *Engine) repairSecret(name string) (err error) {
	live, damaged := cmp.Or(decoded[corev1.Secret](e.keyWatch.Get(e.stateID(resource.Secret, name))), &corev1.Secret{}), false
	if name == e.Store.KeyName() {
		damaged, err = e.Store.RepairKey(e.ctx, live)
	} else {
		damaged, err = e.Store.RepairGenerated(e.ctx, name, live)
	}
	if damaged && err == nil {
		e.noteRestored(e.Store.Instance.Name("status"), "Secret "+name+" was deleted or changed")
	}
	return err
}

func (e *Engine) noteRestored(configMap, cause string) {
	e.Journal.Record(audit.Entry{Type: audit.Repair, Message: cause + ", and has been restored"})
	e.Journal.StateEvent(configMap, corev1.EventTypeWarning, "StateLost", cause+", and has been restored")
}
