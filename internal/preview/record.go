package preview

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/compare"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

const (
	// leaseTime is how long a scan tries to become the writer, to store its result.
	leaseTime = 5 * time.Second
	// handoverTime is how long it waits for the writer to show its plans.
	handoverTime = 10 * time.Second
)

// record hands the result to the writer, or is the writer for a moment where there is none.
func record(ctx context.Context, cluster *installation.Cluster, paths []*scanned) error {
	store, planned := cluster.Store, plannedAmong(cluster, paths)
	request := state.Request{Action: state.Scanned, User: store.User(ctx), Plans: map[string]terraform.Scanned{}}
	for _, path := range paths {
		entry := journal.ScanEntry(path.Target, "scan", path.result)
		entry.Time, entry.Cluster, entry.User = time.Now().UTC().Truncate(time.Millisecond), store.Instance.Cluster, request.User
		request.Entries = append(request.Entries, entry)
	}
	for _, path := range planned {
		request.Plans[path.Name] = terraform.Scanned{Report: path.comparer.Planned(), Known: cluster.View().Terraform[path.Name].Version}
	}
	if err := store.EnsureNamespace(ctx); err != nil {
		return err
	}
	holder, err := store.Holder(ctx)
	if err != nil {
		return err
	} else if holder == "" {
		campaign, cancel := context.WithTimeout(ctx, leaseTime)
		defer cancel()
		err := store.Lead(campaign, func(held context.Context) error {
			return errors.Join(storeEntries(held, store, request.Entries), storePlans(held, cluster, planned))
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	name, err := store.File(ctx, request)
	if err == nil && len(planned) > 0 {
		waiting, cancel := context.WithTimeout(ctx, handoverTime)
		defer cancel()
		_, _ = store.Await(waiting, name) // The request stays for a writer that is busy.
	}
	return err
}

// plannedAmong returns the paths with a Terraform plan that the status should show. One of another branch says nothing of the daemon's.
func plannedAmong(cluster *installation.Cluster, paths []*scanned) []*scanned {
	if stored := cluster.View().Cluster.Source; stored.Repo != "" && !cluster.Follows(stored) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path *scanned) bool {
		return path.Target.Settings.Type != config.TypeTerraform || path.found.Blind
	})
}

func storeEntries(ctx context.Context, store *state.Store, entries []audit.Entry) error {
	history, err := store.History(ctx, state.Retention{})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		history.Add(entry)
	}
	return history.Flush(ctx)
}

// storePlans puts what they found into the status, and leaves the rest of it as the last writer did.
func storePlans(ctx context.Context, cluster *installation.Cluster, planned []*scanned) error {
	if len(planned) == 0 {
		return nil
	}
	store, write := cluster.Store, cluster.Store.WriteStatus
	stored, err := store.ReadStatus(ctx)
	if err == nil && stored.Cluster == "" {
		stored, err = store.ReadScanned(ctx)
		stored.Cluster, write = store.Instance.Cluster, store.WriteScanned
		stored.Paths = slices.DeleteFunc(stored.Paths, func(earlier status.Path) bool {
			p := cluster.View().Path(earlier.Path)
			return p == nil || p.Target == nil || p.Target.Settings.Type != config.TypeTerraform
		})
	}
	if err != nil {
		return err
	}
	for _, path := range planned {
		if err = cmp.Or(err, path.comparer.StoreTerraform(ctx, path.Pass.Pass)); path.Target.Settings.Drift == config.DriftOff {
			continue
		}
		stored.Paths = slices.DeleteFunc(stored.Paths, func(other status.Path) bool { return other.Path == path.Name })
		stored.Paths = append(stored.Paths, path.status())
	}
	slices.SortFunc(stored.Paths, func(a, b status.Path) int { return strings.Compare(a.Path, b.Path) })
	return cmp.Or(err, write(ctx, stored))
}

// status is what a daemon would store after the same plan.
func (s *scanned) status() status.Path {
	compare.Show(s.Pass.Pass, s.found)
	outcome := pathplan.Attempt{View: s.View(), Path: s.Path(), Target: s.Target}.Observed()
	s.EditPath(s.Name, func(p *managed.Path) { p.Outcome, p.Concluded = outcome, s.Target })
	return s.View().StatusOf(s.Path())
}
