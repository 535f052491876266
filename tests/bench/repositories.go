package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os/exec"
)

func (b *bench) measureSharedBase() {
	w := workload{"bench", largeSize}
	b.onSite(w.sharedBaseFiles(), func(s *site) {
		d, _ := s.firstSync()
		defer d.stop()
		var times samples
		for range b.runs {
			must(d.repo.Commit("Update the base", map[string]string{
				"base/" + setName(0) + ".yaml": firstSet(fmt.Sprint("base", len(times))),
			}))
			deliver := d.webhook()
			times = append(times, timed(func() { deliver(); d.awaitHead() }))
		}
		b.note("One line in a base of all 200 paths, until all are done", seconds, times)
	})
}

// addHistory gives the repository 10,000 commits and 200 MiB of files that do not compress.
func (s *site) addHistory() {
	var stream bytes.Buffer
	for i := range 10000 {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Benchmark <benchmark@example.com> %d +0000\ndata 0\n", 1700000000+i)
		if i == 0 {
			stream.WriteString("from refs/heads/main^0\n")
		}
		content, name := []byte(fmt.Sprint(i)), "unrelated/counter"
		if i%50 == 0 {
			content, name = make([]byte, 1<<20), fmt.Sprint("unrelated/blob-", i)
			must(rand.Read(content))
		}
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	importer := exec.CommandContext(s.ctx, "git", "-C", s.repo.Dir(), "fast-import", "--quiet")
	importer.Stdin = &stream
	check(importer.Run())
	must(s.repo.Git("reset", "--hard"))
	must(s.repo.Commit("End the history", nil))
}

func (b *bench) measureLargeRepository() {
	w := workload{"bench", smallSize}
	b.onSite(w.files(), func(s *site) {
		s.addHistory()
		d, took := s.firstSync()
		defer d.stop()
		const prefix = "10000 commits and 200 MiB of other files: "
		b.note(prefix+"first sync, 1000 objects", seconds, samples{took})
		times, _ := d.oneLineCommits(w, inKustomization)
		b.note(prefix+"one-line commit", milliseconds, times)
		b.note(prefix+"peak memory", mebibytes, samples{float64(d.peak.Load())})
	})
}

func (b *bench) measureHuge() {
	z := &sized{workload: workload{"bench", hugeSize}}
	b.onSite(z.files(), func(s *site) {
		d, took := s.firstSync()
		defer d.stop()
		b.note(z.label("First sync"), seconds, samples{took})
		d.awaitQuiet()
		times, requests := d.oneLineCommits(z.workload, inKustomization)
		b.againstSmall(z, times)
		b.note(z.label("Requests for a one-line commit"), plainCount, requests)
		b.limit(z.label("Peak memory"), mebibytes, samples{float64(d.peak.Load())}, goals[z.paths].memory)
	})
}
