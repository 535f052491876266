package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	pathsAtOnce = 8
	// leaseTime is how long a scan tries to become the writer, to store its result.
	leaseTime = 5 * time.Second
)

func (ps *pass) scan(ctx context.Context) (findings, plan.PathScan) {
	found := ps.newLens(false).inspect(ctx)
	if ps.renderErr != nil && !found.blind {
		// The last commit that rendered was compared, and is not what Git says.
		failed := found
		failed.unknown = append(slices.Clone(found.unknown), blindFor(resource.ID{}, ps.renderErr).unknown...)
		return found, plan.NewPathScan(ps.name, found.objects, failed.steps(ps.name))
	}
	return found, plan.NewPathScan(ps.name, found.objects, found.steps(ps.name))
}

func scanEntry(settings config.Path, revision, what string, scan plan.PathScan) audit.Entry {
	entry := entryFor(audit.Scan, settings, revision, what+": "+scan.Summary())
	entry.Failed = scan.Result == plan.Unchecked
	return entry
}

// scanIfDue runs on the path's own goroutine, so no two scans of it overlap. The
// next is counted from the end of this one, so any number of missed ones make one.
func (ps *pass) scanIfDue(ctx context.Context) {
	if ps.nextScan.IsZero() || ps.e.Once || ps.t.snapshot == nil || ps.t.dropped || ps.client == nil || ps.t.settings.Drift == config.DriftOff {
		return
	}
	if started := time.Now(); !started.Before(ps.nextScan) {
		found, scan := ps.scan(ctx)
		if ctx.Err() != nil {
			return
		}
		if ps.observing {
			ps.show(found)
			ps.wakeUp() // It stores what the scan has learnt.
		}
		ps.e.Record(scanEntry(ps.t.settings, ps.t.applied(), "scheduled scan", scan))
		ps.e.update(func() {
			ps.lastScan, ps.nextScan = started.UTC().Truncate(time.Second), ps.t.settings.NextScan(time.Now())
		})
	}
	ps.runAgainIn(time.Until(ps.nextScan))
}

// ScanOptions says what to scan.
type ScanOptions struct {
	// Folders select the paths that they are or hold. Without any, all are scanned but those with `drift: off`.
	Folders []string
	// Progress hears of each path, one call at a time.
	Progress func(done, total int, path plan.PathScan)
	// Record stores the scan in the history.
	Record bool
	// Lenient allows folders that this cluster has no path in.
	Lenient bool
}

// Scan compares the remote's tip with the cluster. It needs no daemon and no right to write to a workload.
func Scan(ctx context.Context, options Options, what ScanOptions) (plan.Scan, error) {
	e := newEngine(ctx, options)
	defer e.halt()
	e.scanning = true
	snapshot, err := e.fetchAsWriter(ctx)
	if err != nil {
		return plan.Scan{}, err
	}
	passes, err := e.passesFor(ctx, snapshot)
	if err == nil {
		passes, err = what.selectPasses(passes)
	}
	if err != nil {
		return plan.Scan{}, err
	}
	result := plan.Scan{Cluster: e.instance.Cluster, Revision: snapshot.Revision(), Time: time.Now().UTC().Truncate(time.Second), Paths: make([]plan.PathScan, len(passes))}
	var scanning errgroup.Group
	var mu sync.Mutex
	done := 0
	scanning.SetLimit(pathsAtOnce)
	for i, ps := range passes {
		scanning.Go(func() error {
			ps.t = ps.t.pinnedAt(ps.pin())
			if ps.prepare(ctx); ctx.Err() != nil {
				return ctx.Err()
			}
			_, result.Paths[i] = ps.scan(ctx)
			result.Paths[i].Cluster, result.Paths[i].ShowValues = result.Cluster, ps.t.settings.ShowValues
			mu.Lock()
			defer mu.Unlock()
			if done++; ctx.Err() == nil {
				what.Progress(done, len(passes), result.Paths[i])
			}
			return ctx.Err()
		})
	}
	if err := scanning.Wait(); err != nil {
		return result, err
	}
	for _, path := range result.Paths {
		e.maskSteps(path.Steps)
	}
	if !what.Record {
		return result, nil
	}
	if err := e.recordScan(ctx, passes, result); err != nil {
		e.Logger.Warn("the scan is not in the history", zap.Error(err))
	}
	return result, nil
}

func (o ScanOptions) selectPasses(passes []*pass) ([]*pass, error) {
	folders := o.Folders
	passes = slices.DeleteFunc(passes, func(ps *pass) bool { return ps.t.unlisted })
	for _, folder := range folders {
		if !o.Lenient && !slices.ContainsFunc(passes, func(ps *pass) bool { return Contains(CleanPath(folder), ps.name) }) {
			return nil, fmt.Errorf("%s is no path of the configuration and holds none; check its spelling in %s", folder, config.DefaultFile)
		}
	}
	return slices.DeleteFunc(passes, func(ps *pass) bool {
		if len(folders) == 0 {
			return ps.t.settings.Drift == config.DriftOff
		}
		return !slices.ContainsFunc(folders, func(folder string) bool { return Contains(CleanPath(folder), ps.name) })
	}), nil
}

// recordScan hands the entries to the writer, or is the writer for a moment where there is none.
func (e *Engine) recordScan(ctx context.Context, passes []*pass, scan plan.Scan) error {
	request := state.Request{Action: state.Scanned, User: e.Store.User(ctx)}
	for i, ps := range passes {
		entry := scanEntry(ps.t.settings, ps.t.applied(), "scan", scan.Paths[i])
		entry.Time, entry.Cluster, entry.User = time.Now().UTC().Truncate(time.Millisecond), e.instance.Cluster, request.User
		request.Entries = append(request.Entries, entry)
	}
	if err := e.Store.EnsureNamespace(ctx); err != nil {
		return err
	}
	holder, err := e.Store.Holder(ctx)
	if err != nil {
		return err
	}
	if holder == "" {
		campaign, cancel := context.WithTimeout(ctx, leaseTime)
		defer cancel()
		if err := e.Store.Lead(campaign, func(held context.Context) error { return e.storeScan(held, passes, request.Entries) }); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	_, err = e.Store.File(ctx, request)
	return err
}

func (e *Engine) storeScan(ctx context.Context, passes []*pass, entries []audit.Entry) error {
	history, err := e.Store.History(ctx, state.Retention{})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		history.Add(entry)
	}
	err = history.Flush(ctx)
	// The Terraform state of another branch says nothing of the daemon's.
	if before := e.cluster.Source; before.Repo != "" && !sameSource(before, status.Source{Repo: e.Remote.URL(), Ref: e.Remote.Ref()}) {
		return err
	}
	for _, ps := range passes {
		err = cmp.Or(err, ps.storeKnownState(ctx))
	}
	return err
}

// recordScanned takes nothing from a request but scans, under the name of who filed it.
func (e *Engine) recordScanned(request state.Request) {
	for _, entry := range request.Entries {
		e.Record(audit.Entry{Type: audit.Scan, Path: entry.Path, Revision: entry.Revision, User: request.User, Message: shorten(fields.Printable(entry.Message)), Failed: entry.Failed})
	}
}
