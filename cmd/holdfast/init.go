package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/scaffold"
	"github.com/holdfast-gitops/holdfast/internal/shell"
)

type initCommand struct {
	flags renderFlags
	tree  workTree
}

func newInit() *cobra.Command {
	c := &initCommand{}
	command := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a holdfast.yaml from the folders of a repository",
		Long: `Write a holdfast.yaml at the repository's root, with a path for each kustomization,
chart, Terraform root module and folder of manifests in DIR. A repository of Flux or
Argo CD gets a path with expand that only compares, and the list for --allow-remote.

A path that does not render is listed, and written as a comment. An existing file
is never replaced. No cluster is needed.

` + workTreeHelp,
		Example: `  holdfast init
  holdfast init clusters/prod --config holdfast-prod.yaml
  holdfast init --allow-remote https://charts.example.com`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) },
	}
	c.flags.register(command.Flags())
	return command
}

func (c *initCommand) run(ctx context.Context, args []string) (err error) {
	name := cmp.Or(c.flags.configFile, config.DefaultFile)
	if !filepath.IsLocal(name) {
		return usage("--config %q is not in the repository; write it from the repository's root", name)
	}
	if c.tree, err = c.flags.openWorkTree(args); err != nil {
		return err
	}
	root, err := rootOf(cmp.Or(append(args, ".")...), c.tree.folder)
	if err != nil {
		return err
	}
	file := filepath.Join(root, name)
	if c.tree.configured {
		return existsAlready(file)
	}
	r := scaffold.Renderers{Snapshot: c.tree.Snapshot, File: c.flags.configFile}
	if r.Online, err = c.flags.renderer(); err != nil {
		return err
	}
	defer r.Online.Close()
	c.flags.options.Offline = true
	if r.Offline, err = c.flags.rendererWith(nil); err != nil {
		return err
	}
	defer r.Offline.Close()
	draft, err := scaffold.New(ctx, scaffold.Options{
		Files: c.tree, Folder: c.tree.folder, File: config.CleanPath(name), Expand: r.Expand, Check: r.Check,
	})
	if err != nil {
		return err
	}
	if _, err := io.WriteString(stdout, draft.Summary()); err != nil {
		return err
	}
	active := len(draft.Active())
	if searched := filepath.Join(root, c.tree.folder); len(draft.Entries) == 0 {
		return fmt.Errorf("%s has no manifest, kustomization, chart or Terraform module, so nothing was written; "+
			"name the folder that has them", searched)
	} else if active == 0 {
		return fmt.Errorf("every path in %s is left out, so nothing was written; mend what is listed above, and run this again", searched)
	}
	text, err := draft.File()
	if err != nil {
		return err
	}
	if err := createFile(file, text); err != nil {
		return err
	}
	written := count(active, "path")
	if leftOut := len(draft.Entries) - active; leftOut > 0 {
		written += fmt.Sprintf(", and %d more as comments", leftOut)
	}
	stdout.Linef("")
	if len(draft.Needs) > 0 {
		stdout.Linef("The paths fetch from other sources. Read this list, and give it to the daemon and to commands that render:")
		stdout.Linef("")
		stdout.Linef("  %s", shell.Join("--allow-remote", strings.Join(draft.Needs, ",")))
		stdout.Linef("")
	}
	next := "'holdfast diff' to see what a sync would do"
	if slices.ContainsFunc(draft.Active(), func(e *scaffold.Entry) bool { return e.Expand }) {
		next = "'holdfast paths' to see the children"
	}
	stdout.Linef("wrote %s with %s; read it, then run %s", file, written, next)
	return nil
}

// rootOf returns the repository's root, given a folder on disk and its name from that root.
func rootOf(dir, folder string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if folder != "." {
		dir = filepath.Join(dir, strings.Repeat("../", strings.Count(folder, "/")+1))
	}
	return dir, err
}

func existsAlready(file string) error {
	return fmt.Errorf("%s exists, and is left as it is; move it away, or name another file with --config", file)
}

// createFile never replaces a file, and leaves no part of one behind.
func createFile(name string, content []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return existsAlready(name)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
