package expand

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

const (
	// keptFor is the number of expansions that a render outlives its last use by, and keptPerPath bounds those of one path.
	keptFor, keptPerPath = 16, 6
)

// retries paces the renders that fail for a reason outside the repository.
var retries = retry.Backoff{First: 2 * time.Second, Last: 5 * time.Minute}

// order is all that a render depends on, but for files.
type order struct {
	request render.Request
	// namespace goes to objects without one. Whole says that all objects are kept.
	namespace, labels string
	substitute, whole bool
}

func (o order) equal(other order) bool { return reflect.DeepEqual(o, other) }

// kept is a render with what tells whether it still holds.
type kept struct {
	order
	*outcome
	inputs render.Inputs
	// revision is the commit that a transient failure was met at, and failures counts those in a row.
	revision string
	failures int
	due      time.Time
	used     int
}

func (k *kept) holdsFor(snapshot *source.Snapshot, retry bool) bool {
	switch {
	case !k.due.IsZero() && !time.Now().Before(k.due):
		return false
	case k.transient:
		return !retry && k.revision == snapshot.Revision()
	}
	return k.inputs.Unchanged(snapshot)
}

// renders holds the recent ones of each path, the newest first.
type renders struct {
	mu         sync.Mutex
	byPath     map[string][]*kept
	expansions int
	// running has a channel for each path that is being rendered, which closes at the end.
	running map[string]chan struct{}
}

// matching returns those of an order.
func (r *renders) matching(o order) (found []*kept) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, k := range r.byPath[o.request.Path] {
		if k.equal(o) {
			found = append(found, k)
		}
	}
	return found
}

// find returns a render that holds for the snapshot, or nil.
func (r *renders) find(o order, snapshot *source.Snapshot, retry bool) *kept {
	for _, k := range r.matching(o) {
		if k.holdsFor(snapshot, retry) {
			r.put(k, false)
			return k
		}
	}
	return nil
}

// put makes a render the newest of its path. A new one replaces the failures and the outdated polls of its order.
func (r *renders) put(k *kept, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if k.used = r.expansions; r.byPath == nil {
		r.byPath = map[string][]*kept{}
	}
	others := slices.DeleteFunc(r.byPath[k.request.Path], func(other *kept) bool {
		return other == k || isNew && (other.transient || !other.due.IsZero() && other.due.Before(time.Now())) && other.equal(k.order)
	})
	r.byPath[k.request.Path] = slices.Concat([]*kept{k}, others[:min(len(others), keptPerPath-1)])
}

// take gives the caller the turn to render a path. If another has that, it returns a channel to wait for instead.
func (r *renders) take(name string) (release func(), busy <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if done, taken := r.running[name]; taken {
		return nil, done
	} else if r.running == nil {
		r.running = map[string]chan struct{}{}
	}
	done := make(chan struct{})
	r.running[name] = done
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.running, name)
		close(done)
	}, nil
}

// age ends an expansion.
func (r *renders) age() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expansions++
	for name, all := range r.byPath {
		if r.byPath[name] = slices.DeleteFunc(all, func(k *kept) bool { return r.expansions-k.used > keptFor }); len(r.byPath[name]) == 0 {
			delete(r.byPath, name)
		}
	}
}

// job is one render that an expansion needs.
type job struct {
	order
	target *desired.Target
	// optional says that the tree can be told without it.
	optional bool
	// result is nil until it is done, and stays so if the expansion did not wait.
	result *kept
	ended  bool
}

// carryOut sets the job's result. One that is optional goes on in the background once impatience has come.
func (x *expansion) carryOut(j *job, impatience <-chan struct{}) {
	cache := &x.expander.renders
	if j.ended = true; !j.optional {
		impatience = nil
	}
	for x.ctx.Err() == nil {
		if j.result = cache.find(j.order, x.in.Snapshot, x.in.Retry); j.result != nil {
			return
		}
		release, busy := cache.take(j.request.Path)
		if busy != nil && impatience != nil {
			return
		} else if busy != nil {
			select {
			case <-busy:
			case <-x.ctx.Done():
			}
			continue
		}
		done := make(chan *kept, 1)
		go func() {
			k := x.render(j)
			release()
			done <- k
		}()
		select {
		case j.result = <-done:
		case <-impatience:
		}
		return
	}
}

func (x *expansion) render(j *job) *kept {
	cache, snapshot := &x.expander.renders, x.in.Snapshot
	result, err := x.in.Render(x.ctx, j.target)
	k := &kept{order: j.order, inputs: result.Inputs, revision: snapshot.Revision(), due: result.Inputs.Due()}
	if k.outcome = newOutcome(j.target, result, x.in.Decrypts && !j.request.Surroundings.NoDecrypt); err != nil {
		// A chart may fail for want of what its dependencies bring to the cluster.
		k.err, k.transient = err, result.Details.Charted && x.in.Client != nil || !result.Inputs.Unchanged(snapshot)
	}
	if k.transient {
		if before := cache.matching(j.order); len(before) > 0 {
			k.failures = before[0].failures
		}
		k.failures++
		k.due = time.Now().Add(retries.After(k.failures))
	}
	if x.ctx.Err() == nil {
		cache.put(k, true)
	}
	return k
}

// templates holds the results of recent jobs, by their digest.
type templates struct {
	once    sync.Once
	results *lru.Cache
}

func (t *templates) cache() *lru.Cache {
	const size = 512
	t.once.Do(func() { t.results = lru.New(size) })
	return t.results
}
