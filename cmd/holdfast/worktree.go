package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

const workTreeHelp = `DIR, by default the current folder, is a repository's root or a folder in it. The
root is the nearest folder, from DIR upwards, with a holdfast.yaml or a .git; if
there is none, it is DIR. Uncommitted changes count.`

// workTree is a repository on disk, and the folder of it that a command was given.
type workTree struct {
	*source.Snapshot
	folder string
	// configured says that the root has a configuration file.
	configured bool
}

func (f *renderFlags) openWorkTree(args []string) (workTree, error) {
	given := cmp.Or(append(args, ".")...)
	dir, err := filepath.Abs(given)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return workTree{}, fmt.Errorf("%s is not a folder; name the repository's root or a folder in it", given)
	}
	exists := func(elements ...string) bool { _, err := os.Lstat(filepath.Join(elements...)); return err == nil }
	root, tree := dir, workTree{}
	for at := dir; ; at = filepath.Dir(at) {
		if tree.configured = exists(at, cmp.Or(f.configFile, config.DefaultFile)); tree.configured || exists(at, ".git") {
			root = at
			break
		}
		if at == filepath.Dir(at) {
			break
		}
	}
	folder, err := filepath.Rel(root, dir)
	if err != nil {
		return tree, err
	}
	tree.folder = filepath.ToSlash(folder)
	tree.Snapshot, err = source.WorkTree(root, source.Limits{FileBytes: int64(f.fileSize)})
	return tree, err
}

// registerIdentity is for the commands that need no cluster, and may render for one.
func (f *renderFlags) registerIdentity(flags *pflag.FlagSet) {
	flags.StringVar(&f.clusterName, "cluster", "",
		"render for the cluster of this name (default: every path, with variables left as they are)")
	flags.Var(&f.clusterLabels, "cluster-labels", "that cluster's labels, as env=prod,region=eu")
}

func (f *renderFlags) identity() config.Cluster {
	if f.clusterLabels == nil {
		return config.Cluster{Name: f.clusterName}
	}
	return config.Cluster{Name: cmp.Or(f.clusterName, resource.DefaultCluster), Labels: f.clusterLabels}
}

// renderWorkTree renders the configured paths in the folder or, if there are none, the folder itself.
func (f *renderFlags) renderWorkTree(ctx context.Context, args []string) (rendered []desired.Rendered, notes []string, problems []error) {
	tree, err := f.openWorkTree(args)
	cluster := f.identity()
	configuration := &config.Config{}
	if err == nil && (tree.configured || tree.folder == "." || f.configFile != "") {
		configuration, err = config.LoadFor(tree, f.configFile, cluster)
	}
	if err != nil {
		return nil, nil, []error{err}
	}
	paths := slices.DeleteFunc(slices.Clone(configuration.Paths), func(path config.Path) bool {
		return !config.Contains(tree.folder, path.Path)
	})
	if len(paths) == 0 && tree.folder != "." {
		paths = []config.Path{config.Defaults(tree.folder)}
	}
	renderer, err := f.renderer()
	if err != nil {
		return nil, nil, []error{err}
	}
	defer renderer.Close()
	rendered, problems = make([]desired.Rendered, len(paths)), make([]error, len(paths))
	var rendering sync.WaitGroup
	for i, settings := range paths {
		rendering.Go(func() {
			if rendered[i].Settings = settings; settings.Type == config.TypeTerraform {
				_, _, problems[i] = terraform.Collect(tree.Snapshot, settings)
				return
			}
			request := desired.AmongOthers(desired.RequestFor(configuration, f.configFile, settings), configuration)
			request.Surroundings.NoDecrypt, request.Surroundings.Substitute = f.noDecrypt, cluster.Substitute
			if rendered[i].Result, problems[i] = renderer.Render(ctx, tree.Snapshot, request); errors.Is(problems[i], render.ErrEncrypted) {
				rendered[i].Notes, problems[i] = []string{settings.Path + " is not checked: " + problems[i].Error()}, nil
			} else if problems[i] == nil && settings.Substitute {
				rendered[i].Result, problems[i] = desired.Substitute(rendered[i].Result, cluster)
			}
		})
	}
	rendering.Wait()
	notes = configuration.Notes
	for _, path := range rendered {
		notes = append(notes, path.Notes...)
	}
	return rendered, notes, slices.DeleteFunc(problems, func(err error) bool { return err == nil })
}

func printNotes(notes []string) {
	for _, note := range notes {
		stderr.Linef("note: %s", note)
	}
}
