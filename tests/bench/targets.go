package main

import (
	"fmt"
	"strings"
	"time"
)

// sized holds the measurements at one size.
type sized struct {
	workload
	floor, patch, first, firstRequests, commit, commitRequests, memory samples
}

func (z *sized) label(measure string) string {
	return fmt.Sprintf("%s, %d objects", measure, z.objects())
}

// firstSync starts the daemon, and times it until the stored status says that all is done.
func (s *site) firstSync() (d *daemon, took float64) {
	took = timed(func() {
		d = s.start()
		d.awaitHead()
	})
	return d, took
}

// measureSize alternates the floor and Holdfast, each on a new site, so that a slow spell of the machine hits both.
func (b *bench) measureSize(paths int, more func(*sized, *daemon)) *sized {
	z := &sized{workload: workload{"bench", paths}}
	for run := range b.runs {
		b.onSite(z.files(), func(s *site) {
			z.floor = append(z.floor, timed(func() { s.floor(z.workload) }))
			z.patch = append(z.patch, s.barePatches(z.workload)...)
		})
		b.onSite(z.files(), func(s *site) {
			start := time.Now()
			d, took := s.firstSync()
			defer func() { d.stop() }()
			d.awaitQuiet()
			z.first = append(z.first, took)
			z.firstRequests = append(z.firstRequests, float64(len(s.requests(user, start, true)))/float64(z.objects()))
			times, requests := d.oneLineCommits(z.workload, inKustomization)
			z.commit, z.commitRequests = append(z.commit, times...), append(z.commitRequests, requests...)
			z.memory = append(z.memory, float64(d.peak.Load()))
			if run == b.runs-1 {
				b.reportSize(z)
				d = b.measureRestart(z, d)
				more(z, d)
			}
		})
	}
	return z
}

func (b *bench) reportSize(z *sized) {
	b.note(z.label("The floor"), seconds, z.floor)
	b.ratio(z.label("First sync"), seconds, z.first, goals[z.paths].first, "the floor", z.floor)
	b.limit(z.label("Its requests per object"), fraction, z.firstRequests, 1.3)
	b.limit(z.label("Requests for a one-line commit"), plainCount, z.commitRequests, 10)
	b.limit(z.label("Peak memory"), mebibytes, z.memory, goals[z.paths].memory)
}

// measureRestart also measures the idle polls of the new daemon, which it returns.
func (b *bench) measureRestart(z *sized, old *daemon) *daemon {
	old.stop()
	must(old.repo.Commit("Change nothing", nil))
	start := time.Now()
	d := old.start("--poll", "200ms", "--log-level", "debug")
	d.awaitHead()
	b.note(z.label("Restart, until all is checked"), seconds, samples{time.Since(start).Seconds()})
	d.awaitQuiet()
	requests, single := d.requests(user, start, true), 0
	for _, request := range requests {
		if strings.HasPrefix(request.Namespace+request.Name, z.prefix) {
			single++
		}
	}
	b.note(z.label("Its requests"), plainCount, samples{float64(len(requests))})
	b.limit(z.label("Those that read or write a managed object"), plainCount, samples{float64(single)}, 0)
	b.note(z.label("Its peak memory"), mebibytes, samples{float64(d.peak.Load())})

	renders := func() int { return strings.Count(d.log(), `"rendered"`) }
	start, before := time.Now(), renders()
	time.Sleep(5 * time.Second)
	b.limit(z.label("Requests and renders in 25 idle polls"), plainCount,
		samples{float64(len(d.requests(user, start, false)) + renders() - before)}, 0)
	d.stop()
	must(d.repo.Commit("Change nothing", nil))
	d = d.start()
	d.awaitHead()
	return d
}

const (
	smallSize = 20
	largeSize = 200
	hugeSize  = 1000
)

// goals bounds, for each size, the first sync in multiples of the floor, and the peak memory in bytes.
var goals = map[int]struct{ first, memory float64 }{
	smallSize: {1.25, 170 << 20}, largeSize: {1.15, 240 << 20}, hugeSize: {memory: 550 << 20},
}

func (b *bench) measureSmall() {
	b.small = b.measureSize(smallSize, func(z *sized, d *daemon) {
		b.ratio(z.label("One-line commit, webhook to live"), milliseconds, z.commit, 0.1, "the floor", z.floor)
		b.note("One bare PATCH", milliseconds, z.patch)
		var reverts, edits, all samples
		for range 31 {
			_, revert := d.revertOne(z.workload)
			reverts = append(reverts, revert)
		}
		b.ratio("An edit, until it is reverted", milliseconds, reverts, 10, "one PATCH", z.patch)
		for range b.runs {
			editing, reverting := d.revertAll(z.workload)
			edits, all = append(edits, editing), append(all, reverting)
			d.awaitHead()
		}
		b.note("To edit 1000 objects", seconds, edits)
		b.ratio("1000 objects edited at once, until all are reverted", seconds, all, 2, "the floor", z.floor)
		b.measureRevertsDuringSync(z, d)
	})
}

// measureRevertsDuringSync edits the first 20 paths while a commit adds 100 more.
func (b *bench) measureRevertsDuringSync(z *sized, d *daemon) {
	grown := workload{z.prefix, z.paths + 100}
	files := grown.files()
	for name := range z.files() {
		delete(files, name)
	}
	head := must(d.repo.Commit("Add many paths", files))
	d.webhook()()
	var edits, reverts samples
	b.until("the large sync", 100*time.Millisecond, func() bool {
		cluster := must(d.store.ReadStatus(d.ctx))
		for _, path := range cluster.Paths {
			if cluster.Revision != head || path.Revision != head {
				edit, revert := d.revertOne(z.workload)
				edits, reverts = append(edits, edit), append(reverts, revert)
				return false
			}
		}
		return true
	})
	b.note("One PATCH, while 5000 objects are created", milliseconds, edits)
	b.ratio("An edit, until it is reverted, while 5000 objects are created", milliseconds, reverts, 10, "one PATCH", z.patch)
}

func (b *bench) measureLarge() {
	b.measureSize(largeSize, func(z *sized, _ *daemon) { b.againstSmall(z, z.commit) })
}

// againstSmall reports the times of one-line commits, which have no target unless the small size was measured.
func (b *bench) againstSmall(z *sized, commits samples) {
	if measure := z.label("One-line commit, webhook to live"); b.small == nil {
		b.note(measure, milliseconds, commits)
	} else {
		b.ratio(measure, milliseconds, commits, 2, "that at 1000", b.small.commit)
	}
}

func (b *bench) measureOtherTools() {
	for _, paths := range []int{smallSize, largeSize} {
		z := &sized{workload: workload{"bench", paths}}
		runs := b.runs
		if paths == largeSize {
			runs = 1
		}
		var kubectl, applier samples
		for range runs {
			b.onSite(z.files(), func(s *site) { kubectl = append(kubectl, timed(func() { s.kubectl(z.workload) })) })
			b.onSite(z.files(), func(s *site) { applier = append(applier, timed(func() { s.applier(z.workload) })) })
		}
		b.note(z.label("kubectl apply --server-side -k"), seconds, kubectl)
		b.note(z.label("cli-utils' Applier"), seconds, applier)
	}
}

// measureUnmanaged compares the daemon's peak, from a start to a checked cluster, before and after others fill the cluster.
func (b *bench) measureUnmanaged() {
	w := workload{"bench", smallSize}
	b.onSite(w.files(), func(s *site) {
		d, _ := s.firstSync()
		d.stop()
		peaks := func() (peaks samples) {
			for range 5 {
				must(s.repo.Commit("Change nothing", nil))
				d, _ := s.firstSync()
				d.awaitQuiet()
				d.stop()
				peaks = append(peaks, float64(d.peak.Load()))
			}
			return peaks
		}
		without := peaks()
		s.addUnmanaged(20000)
		b.ratio("Peak memory beside 20000 unmanaged objects, 1000 objects", mebibytes, peaks(), 1.1, "that without", without)
	})
}
