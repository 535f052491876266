package installation

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// renderLifetime spans what all clusters do for one commit.
const renderLifetime = 30 * time.Second

// recentRenders holds sharedRenders by their request.
type recentRenders struct{ byRequest sync.Map }

func (r *recentRenders) of(request render.Request) *sharedRenders {
	if request.Recipe != nil {
		return &sharedRenders{turn: make(chan struct{}, 1)} // A recipe may hold one cluster's Secrets.
	}
	request.Surroundings.Cluster, request.Surroundings.Substitute = nil, nil
	key := fmt.Sprintf("%#v", request)
	known, found := r.byRequest.LoadOrStore(key, &sharedRenders{turn: make(chan struct{}, 1)})
	if !found {
		time.AfterFunc(renderLifetime, func() { r.byRequest.Delete(key) })
	}
	return known.(*sharedRenders)
}

// sharedRenders holds the recent results of one request.
type sharedRenders struct {
	// turn lets one cluster at a time read results, or render what others may use.
	turn    chan struct{}
	results []*sharedRender
}

// sharedRender is good for every cluster that gives the answers that it was made from.
type sharedRender struct {
	render.Result
	err     error
	answers []func(context.Context, build.Surroundings) bool
	// snapshot and ended let a failure without inputs, such as a timeout, stand for those who waited for it.
	snapshot *source.Snapshot
	ended    time.Time
}

func (r *sharedRender) isGoodFor(ctx context.Context, snapshot *source.Snapshot, arrived time.Time, surroundings build.Surroundings) bool {
	for _, isSame := range r.answers {
		if !isSame(ctx, surroundings) {
			return false
		}
	}
	return r.err != nil && r.snapshot == snapshot && arrived.Before(r.ended) || r.Inputs.Unchanged(snapshot)
}

// render runs the renderer once for each distinct input.
func (s *sharedRenders) render(
	ctx context.Context, snapshot *source.Snapshot, request render.Request, run func(render.Request) (render.Result, error),
) (render.Result, error) {
	arrived := time.Now()
	for checked := 0; ; {
		select {
		case s.turn <- struct{}{}:
		case <-ctx.Done():
			return render.Result{}, ctx.Err()
		}
		unchecked := s.results[checked:]
		if checked = len(s.results); len(unchecked) == 0 {
			break
		}
		// To check may take a request, which nobody else must wait for.
		<-s.turn
		for _, result := range unchecked {
			if result.isGoodFor(ctx, snapshot, arrived, request.Surroundings) {
				return result.Result, result.err
			}
		}
	}
	asked := &askedCluster{Surroundings: request.Surroundings, yield: sync.OnceFunc(func() { <-s.turn })}
	defer asked.yield()
	request.Surroundings.Cluster, request.Surroundings.Substitute = asked, asked.substitute
	result, err := run(request)
	if ctx.Err() == nil {
		asked.unlessAlone(func() { s.results = append(s.results, &sharedRender{result, err, asked.answers, snapshot, time.Now()}) })
	}
	return result, err
}

// askedCluster notes what a render learns of its cluster.
type askedCluster struct {
	build.Surroundings
	yield func()

	mu      sync.Mutex
	answers []func(context.Context, build.Surroundings) bool
	// alone says that the result is this cluster's only, and that the turn was given up.
	alone bool
}

// unlessAlone calls share if the render still has the turn.
func (a *askedCluster) unlessAlone(share func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.alone {
		share()
	}
}

func (a *askedCluster) goOnAlone() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.alone = true
	a.yield()
}

func (a *askedCluster) note(isSame func(context.Context, build.Surroundings) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answers = append(a.answers, isSame)
}

// askShared asks the cluster something to which others may well have the same answer.
func askShared[T any](ctx context.Context, a *askedCluster, ask func(build.Cluster, context.Context) (T, error)) (T, error) {
	const patience = 2 * time.Second
	defer time.AfterFunc(patience, a.goOnAlone).Stop()
	given, err := ask(a.Cluster, ctx)
	if err != nil {
		a.goOnAlone()
	}
	a.note(func(ctx context.Context, other build.Surroundings) bool {
		theirs, err := ask(other.Cluster, ctx)
		return err == nil && reflect.DeepEqual(given, theirs)
	})
	return given, err
}

func (a *askedCluster) Capabilities(ctx context.Context) (helm.Capabilities, error) {
	return askShared(ctx, a, build.Cluster.Capabilities)
}

func (a *askedCluster) Revision(ctx context.Context, release build.Release) (helm.Revision, error) {
	return askShared(ctx, a, func(c build.Cluster, ctx context.Context) (helm.Revision, error) {
		return build.RevisionIn(ctx, c, release)
	})
}

func (a *askedCluster) substitute(text string) (string, error) {
	given, err := a.Substitute(text)
	if err != nil {
		a.goOnAlone()
	}
	a.note(func(_ context.Context, other build.Surroundings) bool {
		theirs, err := other.Substitute(text)
		return err == nil && theirs == given
	})
	return given, err
}

func (a *askedCluster) Lookup(ctx context.Context, wanted build.Reference) ([]byte, error) {
	a.goOnAlone()
	return a.Cluster.Lookup(ctx, wanted)
}

func (a *askedCluster) Generated(ctx context.Context) ([]helm.Value, error) {
	a.goOnAlone()
	return a.Cluster.Generated(ctx)
}
