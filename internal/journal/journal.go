// Package journal tells of what happens in one cluster: the log, the history, Kubernetes Events and listeners.
package journal

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// An entry keeps this many changes, each with values up to this size.
const (
	maxEntryChanges = 30
	maxEntryValue   = 2000
)

const historyEvery = 500 * time.Millisecond

// Outputs are those that only the writer of a cluster's state has. Any may be nil, and none may block.
type Outputs struct {
	History *state.History
	// Events are about the state, and ObjectEvents about the cluster's objects. They differ for a hub's member.
	Events, ObjectEvents *kube.Events
	// OnStep hears of each write, and OnEntry of all that happens.
	OnStep  func(plan.Step)
	OnEntry func(audit.Entry)
}

// Journal masks the values of known Secrets in all that it passes on.
type Journal struct {
	setup      *managed.Setup
	log        *zap.Logger
	out        Outputs
	aggregator audit.Aggregator
}

// New returns a journal, which stores and sends nothing until Run.
func New(setup *managed.Setup, log *zap.Logger, out Outputs) *Journal {
	j := &Journal{setup: setup, log: log, out: out}
	for _, events := range j.recorders() {
		events.Secrets = setup.Secrets
	}
	return j
}

func (j *Journal) recorders() []*kube.Events {
	return slices.DeleteFunc(slices.Compact([]*kube.Events{j.out.Events, j.out.ObjectEvents}),
		func(e *kube.Events) bool { return e == nil })
}

// Record tells of something that happened.
func (j *Journal) Record(entry audit.Entry) {
	entry.Time, entry.Cluster = time.Now().UTC().Truncate(time.Millisecond), j.setup.Instance.Cluster
	entry.Changes = slices.Clone(entry.Changes[:min(len(entry.Changes), maxEntryChanges)])
	entry.Changes, entry.Message = j.setup.Secrets.MaskChanges(entry.Changes), j.setup.Secrets.MaskQuotes(entry.Message)
	for i, change := range entry.Changes {
		entry.Changes[i] = change.Within(maxEntryValue)
	}
	if j.aggregator.Admit(entry) {
		j.emit(entry)
	}
}

func (j *Journal) emit(entry audit.Entry) {
	if entry.Log(j.log); j.out.History != nil {
		j.out.History.Add(entry)
	}
	if j.out.OnEntry != nil {
		j.out.OnEntry(entry)
	}
}

// Step tells of a write.
func (j *Journal) Step(step plan.Step) {
	if j.out.OnStep != nil {
		j.out.OnStep(step)
	}
}

// Run sends the Events, and stores the history twice a second, until ctx ends. It makes no request while nothing happens.
func (j *Journal) Run(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	for _, events := range j.recorders() {
		sending.Go(func() { events.Run(ctx) })
	}
	for failing := false; ctx.Err() == nil; {
		retry.Sleep(ctx, historyEvery)
		err := j.Flush(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			j.log.Warn("cannot store the history; trying again", zap.Error(err))
		}
		if failing = err != nil; failing {
			retry.Sleep(ctx, wait.Jitter(4*historyEvery, 1))
		}
	}
}

// Flush stores the history.
func (j *Journal) Flush(ctx context.Context) error {
	for _, entry := range j.aggregator.Counts(time.Now()) {
		j.emit(entry)
	}
	return j.out.History.Flush(ctx)
}

// Drain sends the Events about the state that are still queued once Run has returned.
func (j *Journal) Drain(ctx context.Context) { j.out.Events.Drain(ctx) }
