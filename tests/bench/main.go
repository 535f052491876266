// Bench measures the built binary on a real control plane, beside three
// baselines, and prints the table of docs/performance.md. It needs Linux, whose
// /proc gives the memory. `make bench` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/holdfast-gitops/holdfast/render"
)

type bench struct {
	table
	ctx      context.Context
	holdfast string
	// variables are the daemon's environment.
	variables []string
	runs      int
	// small is what the large size is compared with.
	small *sized
	// serial makes each edit and image tag a new one.
	serial int
}

type part struct {
	name    string
	measure func(*bench)
}

var parts = []part{
	{"small", (*bench).measureSmall}, {"large", (*bench).measureLarge}, {"unmanaged", (*bench).measureUnmanaged},
	{"admission", (*bench).measureAdmission}, {"tools", (*bench).measureOtherTools}, {"base", (*bench).measureSharedBase},
	{"shapes", (*bench).measureShapes}, {"flat", (*bench).measureFlat}, {"expand", (*bench).measureExpansion},
	{"edits", (*bench).measureSecondEdit}, {"history", (*bench).measureLargeRepository},
	{"commits", (*bench).measureManyRounds}, {"previews", (*bench).measureManyPreviews},
	{"huge", (*bench).measureHuge}, {"hub", (*bench).measureHub},
}

func main() {
	render.ServeIfWorker()
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	b := &bench{}
	holdfast := flag.String("holdfast", "bin/holdfast", "the binary to measure")
	only := flag.String("only", strings.Join(names, ","), "the parts to run")
	flag.IntVar(&b.runs, "runs", 3, "how often the long measurements are repeated")
	flag.Func("env", "a NAME=VALUE for the daemon", func(variable string) error { b.variables = append(b.variables, variable); return nil })
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b.ctx = ctx
	err := b.run(*holdfast, strings.Split(*only, ","), names)
	stop()
	if b.print(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(holdfast string, chosen, names []string) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abort:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	unknown := slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) })
	if runtime.GOOS != "linux" || b.runs < 1 || unknown {
		return fmt.Errorf("it needs Linux, at least one run, and parts among %s", strings.Join(names, ","))
	}
	b.holdfast = must(filepath.Abs(holdfast))
	for _, p := range parts {
		if slices.Contains(chosen, p.name) {
			fmt.Fprintf(os.Stderr, "%s, on %d cores\n", p.name, runtime.NumCPU())
			p.measure(b)
		}
	}
	return nil
}
