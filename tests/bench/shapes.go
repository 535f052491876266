package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// shape is one way to lay out the same objects.
type shape struct {
	name  string
	files map[string]string
	// manifests gives the first set of a folder, with an image tag.
	manifests func(path int, tag string) string
	// mostFirst and mostCommit are multiples of the figures for paths, or zero where there is no target.
	mostFirst, mostCommit float64

	first, commit, memory, validate, firstPreview, preview samples
}

// measureShapes takes the shapes in turn in each run, so that a slow spell of the machine hits all.
func (b *bench) measureShapes() {
	w := workload{"bench", largeSize}
	plain := func(path int, tag string) string { return w.inNamespace(path, firstSet(tag)) }
	shapes := []*shape{
		{name: "200 paths", files: w.files(), manifests: inKustomization},
		{name: "One root", files: w.rootFiles(""), manifests: inKustomization, mostFirst: 1.3, mostCommit: 3},
		{name: "A busy root", files: w.rootFiles(busyKeys), manifests: inKustomization, mostFirst: 1.5, mostCommit: 5},
		{name: "One plain folder", files: w.plainFiles(), manifests: plain, mostCommit: 2},
	}
	for run := range b.runs {
		for _, z := range shapes {
			b.onSite(z.files, func(s *site) { s.measureShape(w, z, run == 0) })
		}
	}
	paths := shapes[0]
	for _, z := range shapes {
		b.against(z.name+": first sync", seconds, z.first, z.mostFirst, "200 paths", paths.first)
		b.against(z.name+": one-line commit", milliseconds, z.commit, z.mostCommit, "200 paths", paths.commit)
		b.note(z.name+": peak memory", mebibytes, z.memory)
		b.against(z.name+": validate", seconds, z.validate, z.mostFirst, "200 paths", paths.validate)
		b.note(z.name+": first preview", milliseconds, z.firstPreview)
		b.against(z.name+": later previews", milliseconds, z.preview, z.mostCommit, "200 paths", paths.preview)
	}
}

func (s *site) measureShape(w workload, z *shape, withChecks bool) {
	d, took := s.firstSync()
	defer func() { d.stop() }()
	d.awaitQuiet()
	commits, _ := d.oneLineCommits(w, z.manifests)
	z.first, z.commit, z.memory = append(z.first, took), append(z.commit, commits...), append(z.memory, float64(d.peak.Load()))
	if withChecks {
		// A daemon that had reported those commits would have used up its writes, and the previews would wait for more.
		d.stop()
		defer s.addGitHub()()
		must(s.repo.Commit("Change nothing", nil))
		d, _ = s.firstSync()
		d.awaitQuiet()
		previews := d.oneLinePreviews(w, z.manifests)
		z.firstPreview, z.preview = previews[:1], previews[1:]
		z.validate = samples{s.command(s.repo.Dir(), "validate")}
	}
}

// measureFlat takes off the time of a render of one set, which is that of starting the processes.
func (b *bench) measureFlat() {
	render := func(objects int, less float64) (times samples) {
		dir := must(os.MkdirTemp("", "holdfast-bench-"))
		defer func() { _ = os.RemoveAll(dir) }()
		check(os.Mkdir(filepath.Join(dir, "apps"), 0o700))
		for name, content := range flatFiles(objects) {
			check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		for range b.runs {
			times = append(times, b.command(dir, "render", "-o", "json")-less)
		}
		return times
	}
	start := render(4, 0).median()
	few := render(300, start)
	b.note("One flat kustomization: the render of 300 resources", seconds, few)
	b.ratio("One flat kustomization: the render of 3000 resources", seconds, render(3000, start), 15, "that of 300", few)
}

func (b *bench) measureExpansion() {
	w := workload{"bench", 500}
	b.onSite(w.fluxFiles(), func(s *site) {
		d, took := s.firstSync()
		defer d.stop()
		prefix := fmt.Sprintf("%d Flux children, %d objects: ", w.paths, w.objects())
		b.note(prefix+"first sync", seconds, samples{took})
		d.awaitQuiet()
		times, _ := d.oneLineCommits(w, inKustomization)
		b.note(prefix+"one-line commit", milliseconds, times)
		b.note(prefix+"peak memory", mebibytes, samples{float64(d.peak.Load())})
	})
}

// measureSecondEdit counts the daemon's CPU time from an edit of every key until it has stored the drift and come to rest.
func (b *bench) measureSecondEdit() {
	const keys, edited = 1500, 5
	data := func(value string) string {
		pairs := make([]string, keys)
		for i := range pairs {
			pairs[i] = fmt.Sprintf(`"key-%d":%q`, i, value)
		}
		return `"data":{` + strings.Join(pairs, ",") + "}"
	}
	files := map[string]string{"holdfast.yaml": "version: 1\npaths:\n  - {path: 'apps/*', drift: notify, wait: false}\n"}
	for i := range edited {
		files["apps/"+setName(i)+"/wide.json"] = fmt.Sprintf(
			`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"namespace":"default"},%s}`, setName(i), data("git"))
	}
	b.onSite(files, func(s *site) {
		d, _ := s.firstSync()
		defer d.stop()
		d.awaitQuiet()
		edit := func(name, value string) float64 {
			before := d.cpu()
			d.untilStatusChanges(func() { check(s.patch(s.ctx, configMaps, "default", name, "{"+data(value)+"}")) })
			d.awaitQuiet()
			return d.cpu() - before
		}
		var first, second samples
		for i := range edited {
			first, second = append(first, edit(setName(i), "first")), append(second, edit(setName(i), "second"))
		}
		b.note("A hand edit to all 1500 keys of a ConfigMap: CPU", milliseconds, first)
		b.ratio("A second one: CPU", milliseconds, second, 2, "the first", first)
	})
}
