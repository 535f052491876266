package render

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

// The parent sends a job. The worker sends questions, each of which gets a
// build.Answer, and then an outcome. All travel as gob, on the worker's file
// descriptors 3 and 4, where nothing that kustomize prints can get between them.
type (
	job struct {
		Build       build.Job
		MemoryBytes int64
		Foreseen    []foreseen
		// Templates, unless nil, takes the place of Build. Its result goes to executed.
		Templates *gotemplate.Job
		executed  *gotemplate.Result
	}
	message struct {
		Question *build.Question
		Outcome  *build.Output
		Uses     []use
		Executed gotemplate.Result
	}
)

var errGarbled = errors.New("the render worker's message makes no sense")

// worker is the parent's handle on one process.
type worker struct {
	process *exec.Cmd
	encoder *gob.Encoder
	decoder *gob.Decoder
	exited  chan struct{}
	// stop kills the process and waits for it.
	stop func()
}

func startWorker() (w *worker, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("starting a render worker: %w", err)
		}
	}()
	program, err := executable()
	if err != nil {
		return nil, err
	}
	workerReads, parentWrites, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeFiles(workerReads)
	parentReads, workerWrites, err := os.Pipe()
	if err != nil {
		closeFiles(parentWrites)
		return nil, err
	}
	defer closeFiles(workerWrites)

	// Standard output and error are discarded, since a panic prints values.
	process := &exec.Cmd{
		Path:       program,
		Args:       []string{os.Args[0], workerArgument},
		Env:        []string{},
		Dir:        "/",
		ExtraFiles: []*os.File{workerReads, workerWrites},
		// A group of its own keeps the terminal's Ctrl-C from the worker.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	// Standard input stays open and silent for as long as this process lives.
	if _, err = process.StdinPipe(); err == nil {
		err = process.Start()
	}
	if err != nil {
		closeFiles(parentReads, parentWrites)
		return nil, err
	}

	exited := make(chan struct{})
	go func() {
		_ = process.Wait() // ProcessState holds the result
		close(exited)
	}()
	return &worker{
		process: process,
		encoder: gob.NewEncoder(parentWrites),
		decoder: gob.NewDecoder(parentReads),
		exited:  exited,
		stop: sync.OnceFunc(func() {
			_ = process.Process.Kill() // fails only if it has exited
			<-exited
			closeFiles(parentReads, parentWrites)
		}),
	}, nil
}

// executable prefers the name that still means this program after an upgrade has replaced its file.
func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (w *worker) alive() bool {
	select {
	case <-w.exited:
		return false
	default:
		return true
	}
}

// run carries out one job. After an error, the worker has been stopped.
func (w *worker) run(ctx context.Context, job job, host *host) (*build.Output, error) {
	keep := context.AfterFunc(ctx, w.stop)
	result, err := w.converse(ctx, job, host)
	if keep() && err == nil {
		return result, nil
	}
	w.stop()
	switch state := w.process.ProcessState; {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case state.ExitCode() == exitOverMemory:
		return nil, fmt.Errorf("rendering needs more than %d MiB of memory; split the path, or raise --render-memory", job.MemoryBytes>>20)
	default:
		return nil, fmt.Errorf("the render worker crashed (%s); "+
			"run holdfast render or kubectl kustomize on the folder, and check the memory that the process may use", state)
	}
}

func (w *worker) converse(ctx context.Context, job job, host *host) (*build.Output, error) {
	var next any = job
	for {
		if err := w.encoder.Encode(next); err != nil {
			return nil, err
		}
		var received message
		switch err := w.decoder.Decode(&received); {
		case err != nil:
			return nil, err
		case job.Templates != nil:
			*job.executed = received.Executed
			return nil, nil
		case received.Outcome != nil:
			return received.Outcome, host.recordUses(job.Foreseen, received.Uses)
		case received.Question == nil:
			return nil, errGarbled
		}
		next = host.answer(ctx, *received.Question)
	}
}
