package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/sync"
)

type diffCommand struct {
	cluster clusterFlags
	sync    syncFlags
	log     logFlags
	output  *output
}

func newDiff() *cobra.Command {
	c := &diffCommand{}
	command := &cobra.Command{
		Use:   "diff [DIR]",
		Short: "Show what syncing a work tree would do to a cluster",
		Long: `Show the plan, checked by dry runs, and the drift. It changes nothing.
Exits with 0 for no difference, 1 for differences and 2 for an error.

` + workTreeHelp + `
Outside a work tree, it takes the newest commit of --repo, or of the repository that the cluster
follows.
` + objectHelp,
		Example: `  holdfast diff
  holdfast diff apps/web --context prod -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.complete,
		RunE:              func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) },
	}
	flags := command.Flags()
	c.cluster.register(flags)
	c.cluster.registerLabels(flags)
	c.sync.register(flags)
	_ = flags.MarkHidden("change-source") // A diff takes nothing over.
	c.log.register(flags, "warn", "text")
	c.output = addOutput(flags, "text", "json")
	return command
}

func (c *diffCommand) run(ctx context.Context, args []string) error {
	if err := c.cluster.checkNames(ctx); err != nil {
		return err
	}
	tree, release, err := c.open(ctx, args)
	if err != nil {
		return err
	}
	defer release()
	c.cluster.assumeOwn(ctx)
	options, err := syncOptions(&c.cluster, &c.sync.renderFlags, &c.log)
	if err != nil {
		return err
	}
	defer options.Renderer.Close()
	result, err := sync.Diff(ctx, options, tree.Snapshot, tree.folder)
	if err == nil {
		err = printPlan(result, c.output, false)
	}
	switch failed := result.Count(plan.Fail); {
	case err != nil:
		return err
	case failed > 0:
		return fmt.Errorf("%s would fail", count(failed, "step"))
	case result.Count(plan.Unknown) > 0:
		return fmt.Errorf("%s cannot be compared", count(result.Count(plan.Unknown), "object"))
	case len(result.Steps) > 0:
		return errDifferences
	}
	return nil
}

// complete leaves folders to the shell, unless what was typed fits a path or an object.
func (c *diffCommand) complete(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	offers, _ := c.cluster.completeTargets(command, args, typed)
	return offers, cobra.ShellCompDirectiveDefault
}

// open returns the files to compare: those of the work tree where there is one, and else those of the newest commit.
func (c *diffCommand) open(ctx context.Context, args []string) (tree workTree, release func(), err error) {
	release = func() {}
	isLocal := !c.cluster.flags.Changed("repo")
	tree, notHere := c.sync.openWorkTree(args)
	if isLocal && notHere == nil && (len(args) > 0 || tree.configured) {
		return tree, release, nil
	}
	paths, err := c.cluster.pathsOf(ctx, args)
	if err != nil || len(paths) > 1 {
		return tree, release, cmp.Or(err, fmt.Errorf("%s is in several paths; add --cluster", strings.Join(args, "")))
	}
	folder := cmp.Or(append(paths, ".")...)
	if isLocal {
		stored, _ := c.cluster.follower(ctx) // Without one, there is only the folder.
		if stored == nil || notHere != nil && !stored.HasPathIn(folder) {
			return tree, release, notHere
		}
		if tree, err = c.sync.openWorkTree(nil); err != nil || tree.configured || stored.MayFollow(tree) {
			if len(args) > 0 {
				tree.folder = folder
			}
			return tree, release, err
		}
	}
	remote, err := c.sync.openStored(ctx, &c.cluster)
	if err != nil {
		return tree, release, err
	}
	if tree.Snapshot, err = remote.Fetch(ctx); err != nil {
		return tree, release, errors.Join(err, remote.Close())
	}
	tree.folder = folder
	return tree, func() { _ = remote.Close() }, nil
}
