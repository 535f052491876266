package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/scaffold"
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
Exits with 1 if anything is wrong. Manifests that no path covers get a note.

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
		if len(problems) == 0 {
			notes = append(notes, flags.uncovered(command.Context(), args, rendered)...)
		}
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

// uncovered returns a note for each folder or file of manifests that no path deploys.
func (f *renderFlags) uncovered(ctx context.Context, args []string, rendered []desired.Rendered) (notes []string) {
	tree, err := f.openWorkTree(args)
	if err != nil || !tree.configured && f.configFile == "" {
		return nil
	}
	configuration, err := config.LoadFor(tree, f.configFile, f.identity())
	if err != nil {
		return nil
	}
	coverage := scaffold.Coverage{Config: configuration, Read: map[string]bool{}}
	for _, path := range rendered {
		if path.Settings.IsChild() {
			configuration.Paths = append(configuration.Paths, path.Settings)
		} else if _, isListed := configuration.Find(path.Settings.Path); !isListed {
			continue
		}
		coverage.Note(path.Inputs)
	}
	for _, name := range coverage.Uncovered(ctx, tree, func(file string) bool { return config.Contains(tree.folder, file) }) {
		notes = append(notes, fmt.Sprintf("no path covers %s, so it is not deployed; add a path to %s, or list it in a kustomization",
			name, config.FileName(f.configFile)))
	}
	return notes
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
