package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/desired"
)

// validity is the JSON output of validate.
type validity struct {
	Valid   bool     `json:"valid"`
	Paths   int      `json:"paths"`
	Objects int      `json:"objects"`
	Errors  []string `json:"errors"`
	Notes   []string `json:"notes"`
}

func newValidate() *cobra.Command {
	var flags renderFlags
	command := &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Check a work tree without a cluster",
		Long: `Check the configuration, render every path, and look for unknown fields in
Kubernetes' own kinds, objects declared twice and broken depends-on annotations.
Exits with 1 if anything is wrong.

` + workTreeHelp,
		Example: `  holdfast validate
  holdfast validate apps/web -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	flags.register(command.Flags())
	flags.registerIdentity(command.Flags())
	command.Flags().BoolVar(&flags.noDecrypt, "no-decrypt", false,
		"check SOPS files with stand-ins for their values, where there is no key")
	format := addOutput(command.Flags(), "text", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		rendered, notes, problems := flags.renderWorkTree(command.Context(), args)
		failure := errors.Join(append(problems, desired.Validate(command.Context(), rendered, flags.identity().Name == "")...)...)
		result := validity{Valid: failure == nil, Paths: len(rendered), Errors: []string{}, Notes: append([]string{}, notes...)}
		for _, path := range rendered {
			result.Objects += len(path.Objects)
		}
		if failure != nil {
			result.Errors = strings.Split(failure.Error(), "\n")
		}
		if format.isJSON() {
			return errors.Join(failure, printJSON(result))
		}
		if printNotes(notes); failure == nil {
			stdout.Linef("valid: %s in %s", count(result.Objects, "object"), count(result.Paths, "path"))
		}
		return failure
	}
	return command
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
