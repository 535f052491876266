package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/admission"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/fleet"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// HubOptions makes a daemon serve the clusters that have a Secret in its namespace.
type HubOptions struct {
	// Config reaches the hub's own cluster.
	Config *rest.Config
	// Own is that cluster as paths select it, whichever hub serves it.
	Own config.Cluster
	// Selector picks this hub's part of the fleet. Empty is for all.
	Selector string
}

// hub starts and stops the members of one term.
type hub struct {
	*term
	shared   *installation.Shared
	roster   *fleet.Roster
	commands recentCommands

	mu sync.Mutex
	// running is nil until the Secrets have been read.
	running map[string]*member
	// retiring holds the names that retire is at work on.
	retiring sync.Map
}

func newHub(t *term) *hub {
	h := &hub{term: t, shared: &installation.Shared{}}
	h.roster = fleet.NewRoster(resource.Instance{Namespace: t.Engine.Store.Instance.Namespace, Cluster: t.Hub.Own.Name}, t.Hub.Own)
	h.shared.Peers = h.roster.Peers
	return h
}

func (h *hub) clusters() (clusters []*cluster) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(h.running)) {
		clusters = append(clusters, h.running[name].cluster)
	}
	return clusters
}

// engines fails while a member is about to be served, so that no check passes without it.
func (h *hub) engines() (map[string]*engine.Engine, error) {
	stored := h.stored()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running == nil {
		return nil, errors.New("the hub has not yet read its clusters")
	}
	engines := map[string]*engine.Engine{}
	for name, m := range h.running {
		engines[name] = m.engine.Load()
		if engines[name] == nil && stored[name].Unreachable == "" && (stored[name].Refused != "" || time.Since(m.since) < takeoverTime) {
			return nil, fmt.Errorf("cluster %s is not served yet", name)
		}
	}
	return engines, nil
}

func (h *hub) stored() map[string]status.Cluster {
	stored := map[string]status.Cluster{}
	for _, peer := range h.roster.Peers() {
		peer.Status.Cluster = peer.Name // It may have none yet.
		stored[peer.Name] = peer.Status
	}
	return stored
}

// run serves the fleet until ctx ends. Own is the engine of the hub's own cluster.
func (h *hub) run(ctx context.Context, own *engine.Engine) {
	var working sync.WaitGroup
	defer working.Wait()
	var summary *report.Fleet
	if github := h.own.reporter.Load(); github != nil {
		summary = report.NewFleet(github, own.Store.Instance.Cluster)
		working.Go(func() { summary.Run(ctx) })
	}
	h.roster.Run(ctx, own.Client, h.log, func(members []fleet.Member) {
		h.admit(ctx, slices.DeleteFunc(members, func(m fleet.Member) bool { return !m.Matches(h.Hub.Selector) }), &working)
		for _, name := range h.roster.Departed() {
			if _, begun := h.retiring.LoadOrStore(name, true); !begun {
				working.Go(func() { h.retire(ctx, name) })
			}
		}
		for _, c := range h.served() {
			if e := c.engine.Load(); e != nil {
				e.PeersChanged()
			}
		}
		if summary != nil {
			summary.Update(own.Status().Revision, h.statuses())
		}
	})
}

// statuses takes the stored one for a cluster that has no engine.
func (h *hub) statuses() (statuses []status.Cluster) {
	stored := h.stored()
	for _, c := range h.served() {
		if e := c.engine.Load(); e == nil {
			statuses = append(statuses, stored[c.options.Store.Instance.Cluster])
		} else if !e.Idle {
			statuses = append(statuses, e.Status())
		}
	}
	return statuses
}

// admit brings what runs in line with the Secrets. A cluster that leaves keeps its objects and its state.
func (h *hub) admit(ctx context.Context, members []fleet.Member, working *sync.WaitGroup) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.running
	h.running = make(map[string]*member, len(members))
	for _, m := range members {
		earlier := before[m.Name]
		if delete(before, m.Name); earlier != nil && earlier.Equal(m) {
			h.running[m.Name] = earlier
			continue
		}
		options, problem := m.Connect(h.own.options.Options, h.Hub.Config)
		if options.Store == nil {
			h.log.Error("cannot serve a cluster", zap.String("member", m.Name), zap.Error(problem))
			continue
		}
		serving, stop := context.WithCancel(ctx)
		next := &member{
			Member: m, cluster: h.newCluster(engine.Options{Options: options, History: h.Engine.History}),
			since: time.Now(), stop: stop, ended: make(chan struct{}),
		}
		h.running[m.Name] = next
		working.Go(func() {
			defer close(next.ended)
			if earlier != nil {
				earlier.stop()
				<-earlier.ended
			}
			next.run(serving, problem)
		})
	}
	for name, left := range before {
		h.log.Info("a cluster has left this hub; its objects and its state stay", zap.String("member", name))
		if left.stop(); slices.Contains(h.roster.Departed(), name) && left.options.Client != nil {
			working.Go(func() { h.unblock(ctx, left) })
		}
	}
}

// unblock is the last use of the credentials of a cluster that no hub serves any more, where nothing could be unlocked.
func (h *hub) unblock(ctx context.Context, m *member) {
	<-m.ended
	if err := admission.RemovePolicy(ctx, m.options.Client, m.options.Store.Instance); err != nil {
		h.log.Warn("cannot remove the ValidatingAdmissionPolicy of a cluster that has left; delete it there",
			zap.String("member", m.Name), zap.Error(err))
	}
}

// retire stores that a cluster has left, so that readers can tell it from one whose hub is down.
func (h *hub) retire(ctx context.Context, name string) {
	defer h.retiring.Delete(name)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	store, err := state.NewStore(h.Hub.Config, resource.Instance{Namespace: h.Engine.Store.Instance.Namespace, Cluster: name})
	if err == nil {
		err = store.Lead(ctx, func(held context.Context) error {
			stored, err := store.ReadStatus(held)
			if stored.Left = true; err != nil || !slices.Contains(h.roster.Departed(), name) {
				return err
			}
			return store.WriteStatus(held, stored)
		})
	}
	if err != nil && ctx.Err() == nil {
		h.log.Warn("cannot store that a cluster has left", zap.String("member", name), zap.Error(err))
	}
}
