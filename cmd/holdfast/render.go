package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

func newRender() *cobra.Command {
	var flags renderFlags
	command := &cobra.Command{
		Use:   "render [DIR]",
		Short: "Print the objects that a work tree declares",
		Long:  "Print the objects as Git declares them, Secrets included. It needs no cluster.\n\n" + workTreeHelp,
		Example: `  holdfast render
  holdfast render apps/web -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	flags.register(command.Flags())
	flags.registerIdentity(command.Flags())
	format := addOutput(command.Flags(), "yaml", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		rendered, notes, problems := flags.renderWorkTree(command.Context(), args)
		if printNotes(notes); len(problems) > 0 {
			return errors.Join(problems...)
		}
		if format.isJSON() {
			return printList(rendered)
		}
		return printDocuments(rendered)
	}
	return command
}

func printList(rendered []desired.Rendered) error {
	list := struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{"v1", "List", []json.RawMessage{}}
	for _, path := range rendered {
		for _, object := range path.Objects {
			list.Items = append(list.Items, object.JSON)
		}
	}
	return printJSON(list)
}

func printDocuments(rendered []desired.Rendered) error {
	separator := ""
	for _, path := range rendered {
		for _, object := range path.Objects {
			document, err := asYAML(object.JSON)
			if err != nil {
				return fmt.Errorf("%s: %w", object.File, err)
			}
			if _, err := fmt.Fprintf(stdout, "%s# %s\n%s", separator, fields.Printable(object.File), document); err != nil {
				return err
			}
			separator = "---\n"
		}
	}
	return nil
}

// asYAML returns a document that means the same after the terminal's escapes. Those keep their
// meaning only between double quotes, so it falls back on JSON, which is YAML too.
func asYAML(object []byte) (string, error) {
	escaped := terminal.Escape(string(object))
	document, err := yaml.JSONToYAML([]byte(escaped))
	if text := string(document); terminal.Escape(text) == text {
		return text, err
	}
	return escaped + "\n", err
}
