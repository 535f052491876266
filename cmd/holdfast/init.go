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
	"strings"

	gitconfig "github.com/go-git/go-git/v5/config"
	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/scaffold"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
)

type initCommand struct {
	flags    renderFlags
	tree     workTree
	renderer *render.Renderer
}

func newInit() *cobra.Command {
	c := &initCommand{}
	command := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a holdfast.yaml from the folders of a repository",
		Long: `Write a holdfast.yaml at the repository's root, with a path for each kustomization,
chart, Terraform root module and folder of manifests in DIR. Flux Kustomizations
and Argo CD Applications are translated into paths that only compare.

What cannot be carried over is listed, and written as comments, as is a path that
does not render. An existing file is never replaced. No cluster is needed.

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
	if c.renderer, err = c.flags.renderer(); err != nil {
		return err
	}
	defer c.renderer.Close()
	draft, err := scaffold.New(ctx, scaffold.Options{Files: c.tree, Folder: c.tree.folder, Remotes: remotesOf(root), Check: c.check})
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
	stdout.Linef("wrote %s with %s; read it, then run 'holdfast diff' to see what a sync would do", file, written)
	return nil
}

// check does for one path what validate does, with stand-ins for what is encrypted.
func (c *initCommand) check(ctx context.Context, configuration *config.Config, settings config.Path) ([]render.Object, error) {
	if settings.Type == config.TypeTerraform {
		_, _, err := terraform.Collect(c.tree.Snapshot, settings)
		return nil, err
	}
	request := desired.RequestFor(configuration, c.flags.configFile, settings)
	request.Surroundings.NoDecrypt = true
	result, err := c.renderer.Render(ctx, c.tree.Snapshot, request)
	if errors.Is(err, render.ErrEncrypted) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return result.Objects, errors.Join(desired.Validate(ctx, []desired.Rendered{{Settings: settings, Result: result}}, true)...)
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

// remotesOf returns the URLs of a clone's remotes, and none where they cannot be read.
func remotesOf(root string) (urls []string) {
	settings := gitconfig.NewConfig()
	if data, err := os.ReadFile(filepath.Join(root, ".git", "config")); err != nil || settings.Unmarshal(data) != nil {
		return nil
	}
	for _, remote := range settings.Remotes {
		urls = append(urls, remote.URLs...)
	}
	return urls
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
