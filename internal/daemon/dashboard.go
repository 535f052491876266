package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/dashboard"
	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// DashboardOptions says where the dashboard is served.
type DashboardOptions struct {
	// Listen is "off" or empty for nowhere.
	Listen string
	// Hosts are the names that it answers to, besides those of loopback.
	Hosts []string
}

// IsOff reports whether it is served nowhere. A variable cannot say so by being empty, since that counts as unset.
func (o DashboardOptions) IsOff() bool { return o.Listen == "" || o.Listen == "off" }

// DefaultDashboard is the address that Listen has unless the operator names one.
const DefaultDashboard = "127.0.0.1:8081"

// serveDashboard starts it, and returns what stops it. A second daemon on one machine must not fail for the default address.
func (d *daemon) serveDashboard() (stop func(), err error) {
	if d.Dashboard.IsOff() {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", d.Dashboard.Listen)
	if err != nil && d.Dashboard.Listen == DefaultDashboard {
		d.log.Warn("going on without the dashboard; choose another address with --ui-listen", zap.Error(err))
		return func() {}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --ui-listen", err)
	}
	host, port, _ := net.SplitHostPort(listener.Addr().String()) // That of a TCP listener has both.
	ip := net.ParseIP(host)
	if ip.IsUnspecified() {
		host = "localhost"
	}
	served, end := context.WithCancel(context.Background())
	d.formers.keepFor(served)
	stored := &storedFleet{daemon: d}
	pages := dashboard.New(dashboard.Options{
		Clusters: func() []dashboard.Cluster { return d.shownClusters(stored) },
		Hosts:    append(slices.Clone(d.Dashboard.Hosts), host),
	})
	server := &http.Server{
		Handler: pages, MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.log.Error("the dashboard's server failed", zap.Error(err))
		}
	}()
	d.log.Info("dashboard", zap.String("url", "http://"+net.JoinHostPort(host, port)+"/"))
	if !ip.IsLoopback() {
		d.log.Warn("the dashboard has no login, and --ui-listen opens it to the network")
	}
	return func() {
		_ = server.Close() // It only reads, so no request need finish.
		<-ended
		end()
		pages.Close()
	}, nil
}

func (d *daemon) shownClusters(stored *storedFleet) []dashboard.Cluster {
	stores := d.stores()
	if d.Hub != nil && d.term.Load() == nil {
		stores = stored.stores()
	}
	byName := map[string]dashboard.Cluster{}
	for _, store := range stores {
		byName[store.Instance.Cluster] = d.shownCluster(store, nil, nil)
	}
	for _, f := range d.formers.list() {
		shown := d.shownCluster(f.engine.Store, f.engine, f.reporter)
		shown.LostAt = f.until
		byName[shown.Name] = shown
	}
	for _, c := range d.served() {
		if e := c.engine.Load(); e != nil && !e.Idle {
			byName[e.Store.Instance.Cluster] = d.shownCluster(e.Store, e, c.reporter.Load())
		}
	}
	// The daemon's own cluster comes first.
	isMember := map[bool]int{true: 1}
	own := d.Engine.Store.Instance.Cluster
	return slices.SortedFunc(maps.Values(byName), func(a, b dashboard.Cluster) int {
		return cmp.Or(isMember[a.Name != own]-isMember[b.Name != own], cmp.Compare(a.Name, b.Name))
	})
}

// shownCluster takes nil for the engine and the reporter where there is none.
func (d *daemon) shownCluster(store *state.Store, e *engine.Engine, reporter *report.Reporter) dashboard.Cluster {
	name := store.Instance.Cluster
	shown := dashboard.Cluster{Name: name, Namespace: store.Instance.Namespace, Store: store, LastEntry: d.metrics.lastEntry(name)}
	if e != nil {
		shown.Writer, shown.View, shown.Client, shown.Fetched = e, e.View(), e.Client, store.Pulse().Fetched
	}
	if reporter != nil {
		shown.Forge = reporter.Pages()
	}
	return shown
}

// storedFleetAge is how long a standby's list of members is used, and how long it may take to read.
const storedFleetAge = 10 * time.Second

// storedFleet finds the clusters of a hub that stands by, and so follows no Secrets.
type storedFleet struct {
	*daemon
	listed atomic.Pointer[[]*state.Store]

	mu    sync.Mutex
	asked time.Time
}

// stores waits a second at most for a new list. Without any, the hub's own state shows what is wrong.
func (f *storedFleet) stores() []*state.Store {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.asked) > storedFleetAge {
		f.asked = time.Now()
		done := make(chan struct{})
		go func() {
			defer close(done)
			f.read()
		}()
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
	if listed := f.listed.Load(); listed != nil {
		return *listed
	}
	return []*state.Store{f.Engine.Store}
}

func (f *storedFleet) read() {
	ctx, cancel := context.WithTimeout(context.Background(), storedFleetAge)
	defer cancel()
	clusters, err := f.Engine.Store.ReadFleet(ctx)
	if err != nil {
		f.log.Warn("cannot list the fleet for the dashboard", zap.Error(err))
		return
	}
	var stores []*state.Store
	if !f.Engine.Idle {
		stores = append(stores, f.Engine.Store)
	}
	for _, c := range clusters {
		if c.Member && !c.Left && (config.Cluster{Name: c.Cluster, Labels: c.Labels}).Matches(f.Hub.Selector) {
			stores = append(stores, f.Engine.Store.Of(c.Cluster))
		}
	}
	f.listed.Store(&stores)
}
