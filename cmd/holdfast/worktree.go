package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/offline"
	"github.com/holdfast-gitops/holdfast/internal/resource"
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
	paths, notes, err := f.readWorkTree(ctx, args)
	if err != nil {
		return nil, nil, []error{err}
	}
	for _, path := range paths {
		if notes = append(notes, path.Notes...); path.Err != nil {
			problems = append(problems, path.Err)
		}
		if !path.Elsewhere {
			rendered = append(rendered, path.Rendered)
		}
	}
	return rendered, notes, problems
}

// readWorkTree returns those paths one by one, children included, and the notes on the configuration.
func (f *renderFlags) readWorkTree(ctx context.Context, args []string) (paths []offline.Path, notes []string, err error) {
	tree, err := f.openWorkTree(args)
	if err != nil {
		return nil, nil, err
	}
	repository := offline.Repository{
		Snapshot: tree.Snapshot, Config: &config.Config{}, File: f.configFile, Cluster: f.identity(), NoDecrypt: f.noDecrypt,
	}
	if tree.configured || tree.folder == "." || f.configFile != "" {
		if repository.Config, err = config.LoadFor(tree, f.configFile, repository.Cluster); err != nil {
			return nil, nil, err
		}
	}
	if repository.Renderer, err = f.renderer(); err != nil {
		return nil, nil, err
	}
	defer repository.Renderer.Close()
	return repository.Render(ctx, tree.folder)
}

func printNotes(notes []string) {
	for _, note := range notes {
		stderr.Linef("note: %s", note)
	}
}
