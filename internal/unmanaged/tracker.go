package unmanaged

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	// pause lets a burst of events make one round.
	pause = 100 * time.Millisecond
	// discoveryLag is how long the server may take to list a kind whose CRD it has accepted.
	discoveryLag = 2 * time.Second
)

var definitions = kube.Scope{
	Kind: kube.Kind{GroupVersionKind: resource.CRD.WithVersion("v1"), Resource: "customresourcedefinitions"}, MetadataOnly: true,
}

type source struct {
	account *kube.Client
	scope   kube.Scope
}

// tracker keeps the view's unmanaged objects current, from watches of metadata.
type tracker struct {
	cluster *installation.Cluster
	watches *kube.Watches
	wake    chan struct{}
	// held are the watches of the last round, and used those of this one.
	held, used map[source]*kube.Watch
	// origins saves decoding an item in each round.
	origins, lastOrigins map[*kube.Item]Origin

	catalogue catalogue
	// outdated says that a CRD has changed, and rediscover is when to ask for the kinds again, if at all.
	outdated   atomic.Bool
	rediscover <-chan time.Time
	// narrow says that the daemon may not watch all namespaces at once.
	narrow bool
}

// Track follows the paths that report unmanaged objects, until ctx ends. Without such a path it makes no request.
func Track(ctx context.Context, cluster *installation.Cluster) {
	t := &tracker{cluster: cluster, wake: make(chan struct{}, 1)}
	t.watches = kube.NewWatches(ctx, kube.Observer{Changed: t.onChange, Interrupted: func(*kube.Watch) { t.signal() }})
	defer t.watches.Wait()
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { cluster.Follow(ctx, func(*managed.View) { t.signal() }) })
	for ; ; retry.Sleep(ctx, pause) {
		select {
		case <-t.wake:
		case <-t.rediscover:
			t.discover(ctx)
		case <-ctx.Done():
			return
		}
		t.round(ctx)
	}
}

func (t *tracker) signal() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (t *tracker) onChange(w *kube.Watch, _ *kube.Item, _ kube.Change) {
	if w.Scope == definitions {
		t.outdated.Store(true)
	}
	t.signal()
}

// discover keeps the kinds of a group that does not answer, so that what was known of them stays.
func (t *tracker) discover(ctx context.Context) {
	before := t.catalogue.kinds
	if t.catalogue, t.rediscover = discover(ctx, t.cluster.Client), nil; t.catalogue.err == nil {
		return
	}
	t.rediscover = time.After(retry.Default.Last / 2)
	for _, kind := range before {
		if !slices.ContainsFunc(t.catalogue.kinds, func(other kube.Kind) bool { return other.GroupKind() == kind.GroupKind() }) {
			t.catalogue.kinds = append(t.catalogue.kinds, kind)
		}
	}
}

func (t *tracker) watch(account *kube.Client, scope kube.Scope) *kube.Watch {
	key := source{account, scope}
	if t.used[key] = cmp.Or(t.used[key], t.held[key]); t.used[key] == nil {
		t.used[key] = t.watches.Acquire(account, scope)
	}
	return t.used[key]
}

func (t *tracker) round(ctx context.Context) {
	v := t.cluster.View()
	if !v.KnowsAllPaths() {
		return
	}
	t.used, t.origins, t.lastOrigins = map[source]*kube.Watch{}, map[*kube.Item]Origin{}, t.origins
	for p := range v.Paths() {
		account, err := t.cluster.Client.As(p.Settings.User())
		if p.Settings.ReportsUnmanaged() && err == nil {
			if found := t.look(ctx, newSearch(v, p.Name, p.Settings, account)); ctx.Err() == nil {
				t.show(p, found)
			}
		} else if last, looked := v.Unmanaged[p.Name]; looked && (!last.Blind || len(last.Drifted) > 0) {
			t.cluster.Update(func(c *managed.Change) { c.SetUnmanaged(p.Name, managed.Findings{Blind: true}) })
		}
	}
	for key, w := range t.held {
		if t.used[key] == nil {
			t.watches.Release(w)
		}
	}
	t.held = t.used
}

func (t *tracker) look(ctx context.Context, s search) (found managed.Findings) {
	if len(s.namespaces) == 0 {
		return found
	}
	if len(t.held)+len(t.used) == 0 {
		t.discover(ctx)
	}
	if t.watch(t.cluster.Client, definitions); t.outdated.Swap(false) {
		t.rediscover = time.After(discoveryLag)
	}
	wide := len(s.namespaces) > manyNamespaces && !s.account.Impersonates() && !t.narrow
	var watches []*kube.Watch
	for _, scope := range s.scopes(t.catalogue.kinds, wide) {
		watches = append(watches, t.watch(s.account, scope))
	}
	problem, down := t.catalogue.err, map[schema.GroupKind]bool{}
	for _, w := range watches {
		if err := w.Wait(ctx); wide && apierrors.IsForbidden(err) {
			t.narrow = true
			return t.look(ctx, s)
		} else if err != nil && !s.excuses(err) {
			problem, down[w.Scope.Kind.GroupKind()] = cmp.Or(problem, err), true
		}
	}
	found.Drifted, found.Unknown = t.sift(s, watches), blindSpot(problem)
	// What cannot be checked keeps the drift that was known.
	for _, known := range t.cluster.View().Unmanaged[s.path].Drifted {
		if (down[known.GroupKind()] || len(watches) == 0) && slices.Contains(s.namespaces, known.Namespace) {
			found.Drifted = append(found.Drifted, known)
		}
	}
	slices.SortStableFunc(found.Drifted, func(a, b status.Drift) int { return resource.Compare(a.ID, b.ID) })
	found.Drifted = slices.CompactFunc(found.Drifted, func(a, b status.Drift) bool { return a.ID == b.ID })
	return found
}

func (t *tracker) sift(s search, watches []*kube.Watch) (drifted []status.Drift) {
	users := usersOf(t.cluster.View().Unmanaged[s.path])
	for _, w := range watches {
		// The view is taken after the items, so that it knows of each that Holdfast wrote or admission let through.
		items, v := w.Items(), t.cluster.View()
		for _, item := range items {
			id := item.ID(w.Scope.Kind)
			if _, covered := slices.BinarySearch(s.namespaces, id.Namespace); !covered || v.Object(id).IsApplied() {
				continue
			}
			origin, known := t.lastOrigins[item]
			if !known {
				origin = OriginOf(id, item.Object())
			}
			t.origins[item] = origin
			user := cmp.Or(v.Admission.CreatorOf(origin.UID), users[sighting{id, origin.Created.Unix()}])
			if origin.Counts(id, user, s.rules()) && !v.Knows(s.path, id) {
				drifted = append(drifted, origin.Drift(v, s.path, id, user))
			}
		}
	}
	return drifted
}

// show puts the findings into the view, and tells of what is news.
func (t *tracker) show(p *managed.Path, found managed.Findings) {
	last, looked := t.cluster.View().Unmanaged[p.Name]
	if looked && reflect.DeepEqual(last, found) {
		return
	}
	t.cluster.Update(func(c *managed.Change) { c.SetUnmanaged(p.Name, found) })
	before, now, log := usersOf(last), usersOf(found), t.cluster.Journal
	for _, drifted := range last.Drifted {
		if _, stays := now[sighting{drifted.ID, drifted.Time.Unix()}]; !stays {
			log.Record(journal.ResolvedEntry(p.Settings, p.Outcome.Revision, drifted.ID))
		}
	}
	for _, drifted := range found.Drifted {
		if _, told := before[sighting{drifted.ID, drifted.Time.Unix()}]; !told {
			log.Record(journal.DriftEntry(audit.Drift, p.Settings, p.Outcome.Revision, "unmanaged", &drifted))
			log.PathEvent(p.Name, corev1.EventTypeWarning, "DriftDetected", drifted.String()+": "+drifted.Summary())
		}
	}
}
