package render

import (
	"encoding/gob"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"

	artifacts "github.com/holdfast-gitops/holdfast/internal/artifact"
	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

const (
	// workerArgument looks like a flag, so that a program which does not call
	// ServeIfWorker refuses it rather than start workers of its own.
	workerArgument = "--holdfast-render-worker"
	exitOverMemory = 75
	maxStackBytes  = 64 << 20
	memoryInterval = 10 * time.Millisecond
)

// ServeIfWorker must be the first call in main, and in TestMain, of a program
// that renders. If this process was started as a worker, it serves its parent
// and exits. Otherwise it returns at once.
func ServeIfWorker() {
	if len(os.Args) != 2 || os.Args[1] != workerArgument {
		return
	}
	go func() {
		// Standard input ends when the parent does, however it dies.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	debug.SetMaxStack(maxStackBytes)
	// With no rules, this denies all files and TCP. It is a second fence, which
	// not every kernel offers: the build itself only ever asks the parent.
	_ = landlock.V6.BestEffort().Restrict()

	parent := parent{gob.NewDecoder(os.NewFile(3, "from parent")), gob.NewEncoder(os.NewFile(4, "to parent"))}
	build.Confine()
	for {
		var next job
		parent.receive(&next)
		parent.send(serve(next, parent.ask))
	}
}

func serve(job job, ask build.Host) message {
	defer capMemory(job.MemoryBytes)()
	if job.Templates != nil {
		return message{Executed: gotemplate.Run(*job.Templates)}
	}
	foresight := newForesight(job.Foreseen, ask)
	outcome := build.Run(job.Build, artifacts.Host(foresight.ask))
	return message{Outcome: abridge(&outcome), Uses: foresight.uses}
}

// parent is the worker's end of the pipes. A worker without them has no purpose, and exits.
type parent struct {
	decoder *gob.Decoder
	encoder *gob.Encoder
}

func (p parent) send(m message) {
	if p.encoder.Encode(m) != nil {
		os.Exit(1)
	}
}

func (p parent) receive(into any) {
	if p.decoder.Decode(into) != nil {
		os.Exit(1)
	}
}

func (p parent) ask(question build.Question) (answer build.Answer) {
	p.send(message{Question: &question})
	p.receive(&answer)
	return answer
}

// capMemory ends the process if it outgrows limit before stop is called. An
// address-space limit would not do: Go reserves far more than it uses.
func capMemory(limit int64) (stop func()) {
	debug.SetMemoryLimit(limit / 4 * 3) // collect garbage before it counts
	done := make(chan struct{})
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		ticker := time.NewTicker(memoryInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			metrics.Read(samples)
			if samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(limit) {
				os.Exit(exitOverMemory)
			}
		}
	}()
	return func() { close(done) }
}
