package dashboard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/resource"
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
	Name string
	// Namespace is Holdfast's, which the commands on the pages name.
	Namespace string
	Store     Store
	// Writer is nil unless this process is the cluster's writer, or was until it lost the lease and nobody has taken over.
	Writer Writer
	// LostAt is zero unless the writer has stopped. It is when that last reached the cluster.
	LostAt time.Time
	// View and Client are the writer's, and nil without one.
	View   *managed.View
	Client *kube.Client
	// LastEntry is when the writer last added to the history, and Fetched when it last read Git.
	LastEntry, Fetched time.Time
	Forge              report.Pages
}

func (c Cluster) isWriting() bool { return c.Writer != nil && c.LostAt.IsZero() }

func (c Cluster) instance() resource.Instance {
	return resource.Instance{Namespace: c.Namespace, Cluster: c.Name}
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
	index   managed.Index

	mu          sync.Mutex
	inspections map[resource.ID]*inspections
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

// named returns the cluster of that name, if there is one.
func (f *fleet) named(name string) []member {
	return slices.DeleteFunc(f.members(), func(m member) bool { return m.Name != name })
}

// refreshHistory reads it again only if it may have changed.
func (f *fleet) refreshHistory(m member) {
	outdated := time.Now().Add(-standbyHistoryAge)
	if m.isWriting() {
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
