package preview

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prune"
	"github.com/holdfast-gitops/holdfast/internal/scaffold"
	"github.com/holdfast-gitops/holdfast/source"
)

// checkLocally fails a write that the server could not judge, if its fault shows without one.
func (ps *pass) checkLocally(step plan.Step) plan.Step {
	m := ps.Path().Declaration.Find(step.ID)
	if m == nil || step.Action != plan.Create && step.Action != plan.Update {
		return step
	}
	var err error
	standIns := len(m.Hidden) > 0 || ps.Target.Settings.Found().StandIns
	if crd := apply.ComingCRD(ps.View(), m.Declared); crd != nil {
		err = desired.CheckAgainst(crd.Declared, m.Declared, standIns)
	} else if step.IsUnchecked() {
		err = desired.CheckAlone(m.Declared, standIns)
	}
	if err != nil {
		step.Changes, step.Overwrites = nil, nil
	}
	return ps.complete(step, step.ID, err)
}

// addCaveats says what of whole paths was not checked, and on which paths the result rests.
func (c *proposal) addCaveats(preview *plan.Preview, passes []*pass) {
	note := func(format string, args ...any) {
		preview.Caveats = append(preview.Caveats, fmt.Sprintf(format, args...))
	}
	for _, ps := range passes {
		settings, before := ps.Target.Settings, c.before.Path(ps.Name)
		preview.RestsOn = append(append(preview.RestsOn, ps.Name), settings.DependsOn...)
		if limit, isLimited := c.limits[ps.Name]; !isLimited && before != nil && before.Settings.User() != settings.User() {
			note("whether %s has the rights for the objects of %s that do not change", nameOf(settings.ServiceAccount), ps.Name)
		} else if isLimited && limit.kind != withheld {
			note("what %s may do; %s was planned as %s", nameOf(limit.asked), ps.Name, nameOf(settings.ServiceAccount))
		}
		if c.reconfigured[ps.Name] && ps.View().PinOf(ps.Name) != "" {
			note("what the new settings of %s do at once to the commit that it is pinned at", ps.Name)
		}
		deletes := slices.ContainsFunc(preview.Steps, func(step plan.Step) bool {
			return step.Path == ps.Name && step.Action == plan.Delete
		})
		if deletes && isFailing(before) && !before.Outcome.Healthy {
			note("when the deletions of %s go ahead; they wait until it is healthy, which it is not now", ps.Name)
		}
		for _, name := range settings.DependsOn {
			if slices.Contains(preview.Affected, ps.Name) && !slices.Contains(preview.Affected, name) && isFailing(c.before.Path(name)) {
				note("when %s gets the change; it waits for %s, which is not ready", ps.Name, name)
			}
		}
	}
	// Such a path has no pass if the change leaves all but its account alone.
	for _, name := range slices.Sorted(maps.Keys(c.limits)) {
		if limit := c.limits[name]; limit.kind == kept && !slices.ContainsFunc(passes, func(ps *pass) bool { return ps.Name == name }) {
			note("what %s may do with the objects of %s", nameOf(limit.asked), name)
		}
	}
	for _, step := range preview.Steps {
		if owner := c.before.Object(step.ID).Path; owner != "" {
			preview.RestsOn = append(preview.RestsOn, owner)
		}
	}
	preview.RestsOn = slices.Compact(slices.Sorted(slices.Values(preview.RestsOn)))
}

func nameOf(account config.ServiceAccount) string {
	if account.Name == "" {
		return "the daemon's own account"
	}
	return account.Namespace + "/" + account.Name
}

func isFailing(p *managed.Path) bool {
	return p != nil && p.Outcome.Ready.Status == metav1.ConditionFalse && p.Outcome.Ready.IsFinal()
}

// addTrailers calls out the paths in which a commit message of the change lifts the guards on deletions.
func (pl *planner) addTrailers(ctx context.Context, preview *plan.Preview, head string) error {
	if preview.Count(plan.Delete) == 0 {
		return nil
	}
	trailers, err := pl.cluster.Remote.Trailers(ctx, prune.Trailer, preview.Base, head)
	var paths []string
	for _, trailer := range trailers {
		name := config.CleanPath(trailer.Value)
		if slices.ContainsFunc(preview.Steps, func(step plan.Step) bool { return step.Action == plan.Delete && step.Path == name }) {
			paths = append(paths, name)
		}
	}
	if slices.Sort(paths); len(paths) > 0 {
		text := prune.Trailer + " in a commit message (it approves deletions)"
		preview.Lifted = append(preview.Lifted, config.Change{Text: text, Paths: slices.Compact(paths)})
	}
	return err
}

// addUncovered lists the manifests that the change adds or edits, and that no path deploys.
func (pl *planner) addUncovered(ctx context.Context, preview *plan.Preview, merged *source.Snapshot, proposed *config.Config) error {
	base, err := pl.cluster.Remote.At(ctx, preview.Base)
	if err != nil {
		return err
	}
	coverage, unread := scaffold.Coverage{Config: proposed, Read: map[string]bool{}}, map[string]bool{}
	for p := range pl.cluster.View().Paths() {
		coverage.Note(p.Inputs)
	}
	err = fs.WalkDir(merged, ".", func(name string, entry fs.DirEntry, err error) error {
		switch hash := merged.Hash(name); {
		case err != nil:
			return fs.SkipDir // It is a submodule.
		case hash != "" && hash == base.Hash(name) && entry.IsDir():
			return fs.SkipDir
		case hash != base.Hash(name) && !coverage.Read[name] && name != config.FileName(pl.cluster.ConfigFile) &&
			build.Matters(path.Base(name)):
			unread[name] = true
		}
		return ctx.Err()
	})
	if len(unread) > 0 {
		preview.Uncovered = coverage.Uncovered(ctx, merged, func(file string) bool { return unread[file] })
	}
	return cmp.Or(err, ctx.Err())
}
