package main

import (
	"time"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/table"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

// All output goes through these, which keep escape codes from the terminal.
var stdout, stderr = terminal.Stdout, terminal.Stderr

var tables = table.Printer{Out: stdout}

func printJSON[T any](value T) error { return table.JSON(stdout, value) }

func stepPrinter() plan.Printer {
	return plan.Printer{Out: stdout, Now: time.Now()}
}
