package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/state"
)

// version is set by the linker.
var version string

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

func newVersion() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  holdfast version\n  holdfast version -o json",
		Args:    cobra.NoArgs,
	}
	format := addOutput(command.Flags(), "text", "json")
	command.RunE = func(*cobra.Command, []string) error {
		if format.isJSON() {
			return printJSON(struct {
				Version     string `json:"version"`
				Go          string `json:"go"`
				StateFormat int    `json:"stateFormat"`
			}{buildVersion(), runtime.Version(), state.Format})
		}
		_, err := fmt.Fprintf(stdout, "holdfast %s (%s, state format %d)\n", buildVersion(), runtime.Version(), state.Format)
		return err
	}
	return command
}
