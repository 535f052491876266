package main

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/preview"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Of so many rounds, the last span is compared with the second, by when the caches have filled.
const rounds, span = 2000, 250

// flat reports a figure that has one sample for each round, and is not to grow.
func (b *bench) flat(what string, u unit, each samples) {
	early := each[span : 2*span]
	b.note(fmt.Sprintf("%s %d to %d", what, span+1, 2*span), u, early)
	b.ratio(fmt.Sprintf("%s %d to %d", what, rounds-span+1, rounds), u, each[rounds-span:], 1.1, "the earlier", early)
}

// measureManyRounds makes a commit, a hand edit and an unlock in each round. The last path has only the unlocks.
func (b *bench) measureManyRounds() {
	w := workload{"bench", smallSize}
	b.onSite(w.files(), func(s *site) {
		d, _ := s.firstSync()
		defer d.stop()
		var memory, disk samples
		for i, others := 0, w.paths-1; i < rounds; i++ {
			d.commitTag(w, i%others, w.setFile(i%others, 0), firstSet)
			// The edits are spread over many objects, or they would be a fight.
			kind := []schema.GroupVersionResource{deployments, services, accounts, configMaps}[i/others%4]
			d.awaitRevertOfLabel(kind, w.namespace(i%others), setName(i/others/4%setsPerPath))
			unlock := state.Request{Action: state.Unlock, Path: w.folder(others), For: time.Hour, Reason: fmt.Sprint("round ", i)}
			if i%20 > 0 {
				must(d.store.File(d.ctx, unlock))
			} else {
				must(d.store.Ask(d.ctx, unlock))
				must(d.store.Ask(d.ctx, state.Request{Action: state.Lock, Path: unlock.Path}))
			}
			memory, disk = append(memory, float64(d.memory())), append(disk, d.cacheBytes())
		}
		b.flat("A commit, a revert and an unlock in each round: memory in rounds", mebibytes, memory)
		b.flat("The cache on disk in rounds", kibibytes, disk)
	})
}

func (d *daemon) awaitRevertOfLabel(kind schema.GroupVersionResource, namespace, name string) {
	await := d.watchFor(kind, namespace, name)
	check(d.patch(d.ctx, kind, namespace, name, `{"metadata":{"labels":{"app":"edited"}}}`))
	await(func(object *unstructured.Unstructured) bool { return object.GetLabels()["app"] == name })
}

// measureManyPreviews runs the engine in this process, since a daemon keeps to GitHub's 500 writes an hour.
func (b *bench) measureManyPreviews() {
	w := workload{"bench", smallSize}
	b.onSite(w.files(), func(s *site) {
		instance := resource.Instance{Namespace: resource.DefaultNamespace, Cluster: resource.DefaultCluster}
		d, _ := s.firstSync()
		d.stop()
		options := must(installation.Connect(s.cluster.Config(), instance, zap.NewNop()))
		options.Remote, options.Renderer = must(source.Open(source.Options{URL: s.repo.URL()})), render.New(render.Options{})
		proposals := must(source.Open(source.Options{URL: s.repo.URL()}))
		defer func() { _, _ = options.Remote.Close(), proposals.Close() }()
		defer options.Renderer.Close()
		e := must(engine.Start(s.ctx, engine.Options{Options: options}))
		defer func() { check(e.Stop(s.ctx)) }()
		check(e.SyncTip(s.ctx))
		must(s.repo.Git("checkout", "-q", "-b", "proposal"))
		var heap samples
		for i := range rounds {
			if i%w.paths == 0 {
				must(s.repo.Git("reset", "-q", "--hard", "main"))
			}
			head := must(s.repo.Commit("Update an image", map[string]string{w.setFile(i/w.paths%w.paths, 0): firstSet(fmt.Sprint("p", i))}))
			if result := must(preview.Merge(s.ctx, e.Cluster, proposals, options.Renderer, head)); result.Count(plan.Update) != 1 {
				check(fmt.Errorf("preview %d is not one update: %s", i, result.Summary(false)))
			}
			if i%10 == 0 {
				runtime.GC()
			}
			heap = append(heap, liveHeap())
		}
		b.flat("The live heap in previews", mebibytes, heap)
	})
}

// liveHeap is what the last collection left.
func liveHeap() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}
