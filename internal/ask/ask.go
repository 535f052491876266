// Package ask has the daemon act on a path for the command line, and tells what came of it.
package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

// Asker files requests about one path.
type Asker struct {
	// Match has the path's status from before the request.
	lookup.Match
	// Only is the KIND/NAME that the request is narrowed to, for those that take one.
	Only    string
	Timeout time.Duration
	Out     *terminal.Writer

	// running says that a daemon can answer. User is who asks, and answer what the daemon said.
	running bool
	user    string
	answer  *state.Answer
}

var errNoDaemon = errors.New("no daemon is running; start one with `holdfast run`")

// Meet finds out who asks, and whether a daemon can answer. It comes first.
func (a *Asker) Meet(ctx context.Context) error {
	holder, err := a.Cluster.Store.Holder(ctx)
	a.running, a.user = holder != "", a.Cluster.Store.User(ctx)
	return err
}

// ask returns the path's status after the daemon has acted. It is empty if the path is gone.
func (a *Asker) ask(ctx context.Context, request state.Request) (status.Path, error) {
	waiting, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	var err error
	request.User, request.Path = a.user, a.Path.Path
	if a.answer, err = a.Cluster.Store.Ask(waiting, request); errors.Is(err, context.DeadlineExceeded) {
		return status.Path{}, fmt.Errorf("the daemon has not answered within %s; see `holdfast status` and its log", a.Timeout)
	} else if err != nil {
		return status.Path{}, err
	}
	return a.current(ctx)
}

// file leaves a request for the next daemon.
func (a *Asker) file(ctx context.Context, request state.Request) error {
	request.User, request.Path = a.user, a.Path.Path
	_, err := a.Cluster.Store.File(ctx, request)
	return err
}

func (a *Asker) current(ctx context.Context) (status.Path, error) {
	cluster, err := a.Cluster.Store.ReadStatus(ctx)
	path, _ := lookup.PathNamed(cluster, a.Path.Path)
	return path, err
}

// refusals returns what the daemon's answer says it did not do.
func (a *Asker) refusals() error {
	switch {
	case a.answer == nil:
		return errors.New("the daemon does not know this request; upgrade it")
	case len(a.answer.Refusals) > 0:
		return errors.New("refused:\n  " + strings.Join(a.answer.Refusals, "\n  "))
	}
	return nil
}

// subject is the object that named the path, or else the path.
func (a *Asker) subject() string {
	if a.IsObject() {
		return a.Object.String()
	}
	return a.Path.Path
}

func (a *Asker) print(steps []plan.Step) { plan.Printer{Out: a.Out, Now: time.Now()}.Steps(steps...) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Accept asks for a pull request with the drift, and prints its URL.
func (a *Asker) Accept(ctx context.Context, allClusters bool) error {
	if !a.running {
		return errNoDaemon
	}
	request := state.Request{Action: state.Accept, Covers: state.CoverageOf(a.Narrow(a.Path)), Only: a.Only, AllClusters: allClusters}
	if _, err := a.ask(ctx, request); err != nil {
		return err
	}
	if a.answer != nil && a.answer.URL != "" {
		a.Out.Linef("%s", a.answer.URL)
	}
	return a.refusals()
}

func (a *Asker) hasUnlock(is func(resource.ID) bool) bool {
	return slices.ContainsFunc(a.Path.Overrides, func(o status.Override) bool { return o.Kind == status.Unlocked && is(o.Object) })
}

// isUnlockedByPath reports whether to lock the object that was named is to lock its path.
func (a *Asker) isUnlockedByPath() bool {
	return a.IsObject() && a.hasUnlock(func(id resource.ID) bool { return id == resource.ID{} }) &&
		!a.hasUnlock(func(id resource.ID) bool { return id == a.Object })
}

// unlockCoversOthers reports whether that may undo an edit of another object, or end its unlock.
func (a *Asker) unlockCoversOthers() bool {
	return a.Path.Omitted > 0 || len(a.Narrow(a.Path).Drifted) < len(a.Path.Drifted) ||
		a.hasUnlock(func(id resource.ID) bool { return id != resource.ID{} })
}

// Override starts or ends one, for the path or for state.AllPaths.
func (a *Asker) Override(ctx context.Context, request state.Request) error {
	if request.Only = a.Only; request.Action == state.Lock && a.isUnlockedByPath() {
		if a.unlockCoversOthers() {
			return fmt.Errorf("%s is unlocked with its whole path, where other objects have edits or unlocks too; "+
				"to end all that, run `%s`",
				a.Object, shell.Holdfast(a.Cluster.Store.Instance, "lock", a.Path.Path))
		}
		request.Only = ""
	}
	// A cluster that cannot be reached finds a request for all paths when it can.
	if !a.running || a.Path.Path == state.AllPaths && a.Cluster.IsAway(ctx) {
		err := a.file(ctx, request)
		if err == nil {
			a.Out.Linef("stored; no daemon is running, and the next one acts on it before anything else")
		}
		return err
	}
	after, err := a.ask(ctx, request)
	if err == nil {
		err = a.refusals()
	}
	switch {
	case err != nil:
		return err
	case a.Path.Path == state.AllPaths && request.Action == state.Pause:
		a.Out.Linef("all paths are paused")
	case a.Path.Path == state.AllPaths:
		a.Out.Linef("no path is paused")
	case len(after.Overrides) == 0:
		a.Out.Linef("%s follows Git again, with `drift: %s`", a.Path.Path, a.Path.Drift)
	}
	for _, override := range after.Overrides {
		a.Out.Linef("%s is %s", a.Path.Path, fields.Printable(override.String()))
	}
	return nil
}
