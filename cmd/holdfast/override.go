package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// overrideRequest is what the commands share that start or end an override.
type overrideRequest struct {
	pathRequest
	request state.Request
}

func newOverride(action state.Action, command *cobra.Command) (*overrideRequest, *cobra.Command) {
	r := &overrideRequest{request: state.Request{Action: action}}
	return r, r.bind(command, r.send)
}

func (r *overrideRequest) send(ctx context.Context) error { return r.Override(ctx, r.request) }

func newUnlock() *cobra.Command {
	r, command := newOverride(state.Unlock, &cobra.Command{
		Use:   "unlock PATH [KIND/NAME] --reason TEXT",
		Short: "Break the glass: stop blocking, reverting and deploying for a while",
		Long: `Changes made meanwhile are recorded, and get the path's policy when the unlock ends.
To unlock again replaces the time and the reason.`,
		Example: `  holdfast unlock apps/web --for 1h --reason "checkout is down"
  holdfast unlock apps/web Deployment/web --for 15m --reason "needs more replicas"`,
		Args: cobra.RangeArgs(1, 2),
		PreRunE: func(command *cobra.Command, _ []string) error {
			lasts, _ := command.Flags().GetDuration("for")
			reason, _ := command.Flags().GetString("reason")
			if lasts <= 0 || strings.TrimSpace(reason) == "" {
				return usage("an unlock needs a --reason, and a --for above zero")
			}
			return nil
		},
	})
	command.Flags().DurationVar(&r.request.For, "for", time.Hour, "how long it lasts")
	command.Flags().StringVar(&r.request.Reason, "reason", "", "why, for the status and the history (required)")
	return command
}

func newLock() *cobra.Command {
	_, command := newOverride(state.Lock, &cobra.Command{
		Use:     "lock PATH [KIND/NAME]",
		Short:   "End a path's unlocks, or one object's, now",
		Example: "  holdfast lock apps/web",
		Args:    cobra.RangeArgs(1, 2),
	})
	return command
}

func newSuspend() *cobra.Command {
	r, command := newOverride(state.Suspend, &cobra.Command{
		Use:     "suspend PATH",
		Short:   "Stop blocking, reverting and deploying a path until it is resumed",
		Example: `  holdfast suspend apps/web --reason "the database is being moved"`,
	})
	command.Flags().StringVar(&r.request.Reason, "reason", "", "why, for the status and the history")
	return command
}

func newPin() *cobra.Command {
	r, command := newOverride(state.Pin, &cobra.Command{
		Use:   "pin PATH --revision SHA",
		Short: "Hold a path at an earlier commit until it is resumed",
		Long: `The path is deployed as that commit renders it, a chart's version and values included. Its rights
and guards stay those of the newest. The commit must be in the history of the followed ref.`,
		Example: `  holdfast pin apps/web --revision 1a2b3c4 --reason "1.5 leaks memory"`,
		PreRunE: func(command *cobra.Command, _ []string) error {
			if revision, _ := command.Flags().GetString("revision"); revision == "" {
				return usage("name the commit with --revision")
			}
			return nil
		},
	})
	command.Flags().StringVar(&r.request.Revision, "revision", "", "the commit's hash, or its first seven digits or more (required)")
	command.Flags().StringVar(&r.request.Reason, "reason", "", "why, for the status and the history")
	return command
}

func newPause() *cobra.Command {
	r, command := newOverride(state.Pause, &cobra.Command{
		Use:   "pause PATH...|--all --reason TEXT",
		Short: "Keep commits back, while drift is still reverted or blocked",
		Long: `A rollback or a pin still works. With --all, the pause also covers paths that later commits add,
and every cluster of a hub unless --cluster names one. To pause again replaces the time and the reason.`,
		Example: `  holdfast pause apps/web apps/api --reason "the sale" --for 2h
  holdfast pause --all --reason "end of the quarter"`,
		PreRunE: func(command *cobra.Command, _ []string) error {
			lasts, _ := command.Flags().GetDuration("for")
			reason, _ := command.Flags().GetString("reason")
			if command.Flags().Changed("for") && lasts <= 0 || strings.TrimSpace(reason) == "" {
				return usage("a pause needs a --reason, and any --for must be above zero")
			}
			return nil
		},
	})
	command.Flags().DurationVar(&r.request.For, "for", 0, "how long it lasts (default: until it is resumed)")
	command.Flags().StringVar(&r.request.Reason, "reason", "", "why, for the status and the history (required)")
	return r.forSeveral(command, "pause all paths")
}

func newResume() *cobra.Command {
	r, command := newOverride(state.Resume, &cobra.Command{
		Use:     "resume PATH...|--all",
		Short:   "End a path's suspension, pause, and pin or rollback",
		Example: "  holdfast resume apps/web",
	})
	return r.forSeveral(command, "end all pauses, and nothing else")
}

// forSeveral lets the command take several paths, or --all. It changes nothing unless all the paths exist.
func (r *overrideRequest) forSeveral(command *cobra.Command, allHelp string) *cobra.Command {
	all := command.Flags().Bool("all", false, allHelp)
	command.Args = cobra.ArbitraryArgs
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		ctx := command.Context()
		if *all == (len(args) > 0) {
			return usage("name one or more paths, or give --all")
		} else if *all {
			return r.sendToAll(ctx)
		}
		matches, err := r.open(ctx, args)
		for _, r.Match = range matches {
			err = errors.Join(err, r.send(ctx))
		}
		return err
	}
	return command
}

func (r *overrideRequest) sendToAll(ctx context.Context) error {
	clusters, err := r.cluster.fleet(ctx)
	if err != nil {
		return err
	}
	var refused []error
	for _, r.Cluster = range clusters {
		r.Path = status.Path{Path: state.AllPaths}
		if err = r.meet(ctx); err == nil {
			err = r.send(ctx)
		}
		refused = append(refused, err)
	}
	return errors.Join(refused...)
}
