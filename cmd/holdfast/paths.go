package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/offline"
)

// listedPath is one item in the JSON output of paths.
type listedPath struct {
	Path    string       `json:"path"`
	Parent  string       `json:"parent"`
	Objects int          `json:"objects"`
	Needs   []string     `json:"needs"`
	Helm    *listedChart `json:"helm,omitempty"`
	Error   string       `json:"error,omitempty"`
	Notes   []string     `json:"notes,omitempty"`
}

type listedChart struct {
	Repo        string `json:"repo,omitempty"`
	Chart       string `json:"chart,omitempty"`
	Version     string `json:"version,omitempty"`
	ReleaseName string `json:"releaseName,omitempty"`
}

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
			Paths []listedPath `json:"paths"`
		}
		list.Paths = make([]listedPath, len(paths))
		failing := 0
		for i, path := range paths {
			if list.Paths[i] = listed(path); path.Err != nil {
				failing++
			}
		}
		if printNotes(notes); format.isJSON() {
			err = printJSON(list)
		} else {
			printTree(list.Paths)
		}
		if failing > 0 {
			return errors.Join(err, fmt.Errorf("%s cannot be used", count(failing, "path")))
		}
		return err
	}
	return command
}

func listed(path offline.Path) listedPath {
	settings := path.Settings
	item := listedPath{
		Path: settings.Path, Parent: settings.Parent, Objects: len(path.Objects),
		Needs: append([]string{}, path.Needs...), Notes: path.Notes,
	}
	chart := listedChart{settings.Helm.Repo, settings.Helm.Chart, settings.Helm.Version, settings.Helm.ReleaseName}
	if chart != (listedChart{}) {
		item.Helm = &chart
	}
	if path.Err != nil {
		item.Error = fields.Unquote(path.Err.Error())
	}
	return item
}

// printTree starts from the paths whose parents are not among them.
func printTree(paths []listedPath) {
	below := map[string][]listedPath{}
	for _, path := range paths {
		if !slices.ContainsFunc(paths, func(other listedPath) bool { return other.Path == path.Parent }) {
			path.Parent = ""
		}
		below[path.Parent] = append(below[path.Parent], path)
	}
	var printBelow func(parent, indent string)
	printBelow = func(parent, indent string) {
		children := below[parent]
		delete(below, parent) // The roots of several clusters may have children of one name.
		for _, path := range children {
			if path.Error == "" {
				stdout.Linef("%s%s: %s", indent, path.Path, count(path.Objects, "object"))
			} else {
				stdout.Linef("%s%s: fails", indent, path.Path)
			}
			for line := range strings.Lines(path.Error) {
				stdout.Linef("%s  error: %s", indent, strings.TrimSuffix(line, "\n"))
			}
			for _, need := range path.Needs {
				stdout.Linef("%s  needs: %s", indent, need)
			}
			for _, note := range path.Notes {
				stdout.Linef("%s  note: %s", indent, note)
			}
			printBelow(path.Path, indent+"    ")
		}
	}
	printBelow("", "")
}
