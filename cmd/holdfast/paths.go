package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/offline"
)

func newPaths() *cobra.Command {
	var flags renderFlags
	command := &cobra.Command{
		Use:   "paths [DIR]",
		Short: "Print the tree of paths in a work tree",
		Long: `Print the configured paths, and the children that Flux's and Argo CD's objects
declare. It uses no cluster, network or key, and puts stand-ins for what only
those have. Exits with 1 if a path is wrong or unsupported.

` + workTreeHelp,
		Example: `  holdfast paths
  holdfast paths clusters/prod -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	flags.register(command.Flags())
	flags.registerIdentity(command.Flags())
	format := addOutput(command.Flags(), "text", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		flags.noDecrypt, flags.options.Offline = true, true
		paths, notes, err := flags.readWorkTree(command.Context(), args)
		if err != nil {
			return err
		}
		var list struct {
			Paths []offline.Listed `json:"paths"`
		}
		list.Paths = make([]offline.Listed, len(paths))
		failing := 0
		for i, path := range paths {
			if list.Paths[i] = path.Listed(); path.Err != nil {
				failing++
			}
		}
		if printNotes(notes); format.isJSON() {
			err = printJSON(list)
		} else {
			offline.PrintTree(stdout, list.Paths)
		}
		if failing > 0 {
			return errors.Join(err, fmt.Errorf("%s cannot be used", count(failing, "path")))
		}
		return err
	}
	return command
}
