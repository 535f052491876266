package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

// concurrency is that of the floor, and Holdfast's default.
const concurrency = 16

// must ends the benchmark at the first error. The panic lets deferred clean-ups run.
func must[T any](value T, err error) T {
	check(err)
	return value
}

type abort struct{ error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

// site is a new control plane and Git server, so that no measurement inherits another's objects.
type site struct {
	*bench
	dir     string
	cluster *controlplane.ControlPlane
	git     *gitserver.Server
	repo    *gitserver.Repo
	admin   *kube.Client
	dynamic dynamic.Interface
	// github is nil where the daemon is to report to nobody.
	github *githubserver.Server
}

// onSite runs no controllers: they would compete for the cores, and treat all tools alike.
func (b *bench) onSite(files map[string]string, measure func(*site)) {
	s := &site{bench: b, dir: must(os.MkdirTemp("", "holdfast-bench-"))}
	defer func() { _ = os.RemoveAll(s.dir) }()
	s.cluster = must(controlplane.Start(b.ctx, controlplane.Options{Dir: filepath.Join(s.dir, "cluster")}))
	defer s.cluster.Stop()
	s.git = must(gitserver.Start(filepath.Join(s.dir, "git")))
	defer s.git.Close()
	s.repo = must(s.git.NewRepo("clusters"))
	must(s.repo.Commit("Add the workload", files))
	s.admin = must(kube.New(s.cluster.Config(), zap.NewNop()))
	s.dynamic = must(dynamic.NewForConfig(s.cluster.Config()))
	measure(s)
}

// command times one run of the binary in a folder.
func (b *bench) command(dir string, args ...string) float64 {
	command := exec.CommandContext(b.ctx, b.holdfast, args...)
	command.Dir = dir
	return timed(func() {
		if output, err := command.CombinedOutput(); err != nil {
			check(fmt.Errorf("holdfast %s: %w: %s", args[0], err, output))
		}
	})
}

// inParallel calls work for 0 to count-1.
func inParallel(ctx context.Context, count int, work func(ctx context.Context, i int) error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i := range count {
		group.Go(func() error { return work(ctx, i) })
	}
	check(group.Wait())
}

func timed(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// until polls often, so that it adds little to what it times.
func (b *bench) until(what string, every time.Duration, done func() bool) {
	for deadline := time.Now().Add(15 * time.Minute); !done(); time.Sleep(every) {
		if check(b.ctx.Err()); time.Now().After(deadline) {
			check(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

var (
	configMaps  = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	secrets     = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	services    = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	accounts    = schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}
	namespaces  = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
)

func (s *site) patch(ctx context.Context, resource schema.GroupVersionResource, namespace, name, patch string) error {
	_, err := s.dynamic.Resource(resource).Namespace(namespace).Patch(ctx, name, types.MergePatchType,
		[]byte(patch), metav1.PatchOptions{FieldManager: "kubectl-patch"})
	return err
}

// requests leaves out the lease, and the renewals of watches if asked to.
func (s *site) requests(user string, since time.Time, withWatches bool) []controlplane.Request {
	var requests []controlplane.Request
	for _, request := range must(s.cluster.Requests(user, since)) {
		if request.Resource != "leases" && (withWatches || request.Verb != "watch") {
			requests = append(requests, request)
		}
	}
	return requests
}
