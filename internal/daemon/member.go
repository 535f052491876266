package daemon

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/admission"
	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/fleet"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/retry"
)

// probeEvery is how often a member is asked whether it is there.
const probeEvery = 10 * time.Second

// member is the serving of one version of a cluster's Secret.
type member struct {
	fleet.Member
	*cluster
	since time.Time
	stop  context.CancelFunc
	ended chan struct{}
}

// run holds the member's lease, and serves it whenever it can, until ctx ends.
func (m *member) run(ctx context.Context, problem error) {
	for ctx.Err() == nil {
		err := m.options.Store.Lead(ctx, func(held context.Context) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(held, cancel)()
			for failures := 1; ctx.Err() == nil; failures++ {
				unreachable := problem
				if unreachable == nil {
					unreachable = fleet.Probe(ctx, m.options.Client)
				}
				var refused error
				if unreachable == nil {
					if refused = m.serve(ctx, held, m.watch); kube.IsTransient(refused) {
						unreachable, refused = refused, nil
					}
				}
				if ctx.Err() == nil {
					m.storeProblem(ctx, unreachable, refused)
					retry.Sleep(ctx, retry.Backoff{First: time.Second, Last: probeEvery}.After(failures))
				}
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			m.options.Logger.Warn("stopped writing, and will start again", zap.Error(err))
			retry.Sleep(ctx, wait.Jitter(time.Second, 1))
		}
	}
}

// storeProblem is for a cluster without an engine, whose status is otherwise left as it was.
func (m *member) storeProblem(ctx context.Context, unreachable, refused error) {
	store := m.options.Store
	stored, err := store.ReadStatus(ctx)
	next := stored
	next.Cluster, next.Labels, next.Member, next.Left = m.Name, m.Labels, true, false
	next.Unreachable, next.Refused = textOf(unreachable), textOf(refused)
	if err == nil && !stored.Member && stored.Cluster != "" {
		err = errors.New("the state of that name is not a member's")
	} else if err == nil && !reflect.DeepEqual(stored, next) {
		m.options.Logger.Warn("cannot serve a cluster; trying again", zap.Error(cmp.Or(unreachable, refused)))
		err = store.WriteStatus(ctx, next)
	}
	if err != nil && ctx.Err() == nil {
		m.options.Logger.Warn("cannot store that a cluster is not served", zap.Error(errors.Join(unreachable, refused, err)))
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// watch catches up on commands, keeps the member's policy current, and keeps the engine told of whether its cluster answers.
func (m *member) watch(ctx context.Context, e *engine.Engine, helpers *sync.WaitGroup) {
	if reviewer := m.reviewer.Load(); reviewer != nil {
		for _, event := range m.hub.commands.list() {
			reviewer.Deliver(event)
		}
	}
	helpers.Go(func() { admission.Enforce(ctx, e.Cluster) })
	helpers.Go(func() {
		for ctx.Err() == nil {
			retry.Sleep(ctx, wait.Jitter(probeEvery/2, 1))
			if err := fleet.Probe(ctx, e.Client); ctx.Err() == nil {
				e.SetUnreachable(textOf(err))
			}
		}
	})
}
