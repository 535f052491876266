package dashboard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	// patience is how long a page waits for a cluster, and readTimeout how long the read goes on for the next page.
	patience    = time.Second
	readTimeout = 20 * time.Second
	// keepFor is how long reads are kept after the last request.
	keepFor = time.Minute
	// storeDelay is how long the writer may take to store an entry.
	storeDelay = 2 * time.Second
	// standbyHistoryAge is how old a history may be whose changes this process does not hear of.
	standbyHistoryAge = 10 * time.Second
	// keptEntries is shared evenly between the clusters, and historyReads bounds how many whole histories are in memory.
	keptEntries  = 50000
	historyReads = 8
)

// Cluster is where to learn about one cluster.
type Cluster struct {
	Name  string
	Store Store
	// Writer is nil while this process is not the cluster's writer.
	Writer Writer
	// LastEntry is when the writer last added to the history.
	LastEntry time.Time
}

// Store reads what is stored, with a request for each call.
type Store interface {
	ReadStatus(context.Context) (status.Cluster, error)
	ReadHistory(context.Context) (entries []audit.Entry, damage []error, err error)
}

// Writer answers from memory.
type Writer interface {
	Status() status.Cluster
	Objects(path string) []managed.ObjectHealth
}

// fleet reads the clusters for the pages.
type fleet struct {
	list    func() []Cluster
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	turns   chan struct{}

	mu     sync.Mutex
	caches map[string]*caches
	forget *time.Timer
}

type caches struct {
	status  cached[status.Cluster]
	history cached[storedHistory]
}

// storedHistory is the newest entries of a cluster, oldest first. Cut says that it has more.
type storedHistory struct {
	entries []audit.Entry
	cut     bool
	damage  error
}

// member is a cluster during one request.
type member struct {
	Cluster
	cache *caches
	// keep is its share of keptEntries.
	keep int
}

func newFleet(list func() []Cluster) *fleet {
	f := &fleet{list: list, turns: make(chan struct{}, historyReads)}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f
}

func (f *fleet) close() {
	f.cancel()
	f.running.Wait()
}

// members lists the clusters, and drops what was read of those that have left.
func (f *fleet) members() (members []member) {
	clusters, kept := f.list(), map[string]*caches{}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, cluster := range clusters {
		if kept[cluster.Name] = f.caches[cluster.Name]; kept[cluster.Name] == nil {
			kept[cluster.Name] = &caches{}
		}
		members = append(members, member{cluster, kept[cluster.Name], keptEntries / len(clusters)})
	}
	if f.caches = kept; f.forget != nil {
		f.forget.Stop()
	}
	f.forget = time.AfterFunc(keepFor, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.caches = nil
	})
	return members
}

// clusterStatus is a cluster's status under the name that the fleet has for it.
type clusterStatus struct {
	status.Cluster
	Name string
	// Stored says that it is not from the writer's memory, and Unread that it has not arrived yet.
	Stored, Unread bool
}

func (f *fleet) statuses(ctx context.Context, members []member) []clusterStatus {
	for _, m := range members {
		if m.Writer == nil {
			m.cache.status.refresh(&f.running, time.Now(), func() (status.Cluster, error) {
				ctx, cancel := context.WithTimeout(f.ctx, readTimeout)
				defer cancel()
				return m.Store.ReadStatus(ctx)
			})
		}
	}
	statuses := make([]clusterStatus, len(members))
	for i, m := range members {
		if m.Writer != nil {
			statuses[i] = clusterStatus{Cluster: m.Writer.Status(), Name: m.Name}
			continue
		}
		stored, err := m.cache.status.get(ctx, patience)
		unread := errors.Is(err, errNotRead)
		if err != nil && !unread {
			stored.Unreachable = err.Error()
		}
		statuses[i] = clusterStatus{Cluster: stored, Name: m.Name, Stored: true, Unread: unread}
	}
	return statuses
}

// refreshHistory reads it again only if it may have changed.
func (f *fleet) refreshHistory(m member) {
	outdated := time.Now().Add(-standbyHistoryAge)
	if m.Writer != nil {
		outdated = slices.MaxFunc([]time.Time{time.Now().Add(-longestPause), m.LastEntry.Add(storeDelay)}, time.Time.Compare)
	}
	m.cache.history.refresh(&f.running, outdated, func() (storedHistory, error) {
		f.turns <- struct{}{}
		defer func() { <-f.turns }()
		ctx, cancel := context.WithTimeout(f.ctx, readTimeout)
		defer cancel()
		entries, damage, err := m.Store.ReadHistory(ctx)
		first := max(len(entries)-m.keep, 0)
		return storedHistory{entries: slices.Clone(entries[first:]), cut: first > 0, damage: errors.Join(damage...)}, err
	})
}
