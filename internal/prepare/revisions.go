package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// A release's revision goes up when a commit changes its chart, its values or what they give. Only a render tells
// all of that, so a chart is first told what its source suggests, and is rendered again where that was wrong.

// counting says how a render relates to the revision that is deployed.
type counting int

const (
	// asDeployed tells a chart that revision, whatever has changed.
	asDeployed counting = iota
	// recalled tells it the one that it had when it was deployed.
	recalled
	// foreseen tells it the one that it would get, and renews no value.
	foreseen
	// onwards and backwards are for a render that is to be deployed: by a commit or a pin, and by a rollback.
	onwards
	backwards
	asInstall
)

func (ps pass) counting() counting {
	if ps.renderer.access.RollsBack || ps.Target.Pin != "" && ps.View().RollbackOf(ps.Name) != nil {
		return backwards
	}
	return onwards
}

var _ build.Counter = (*answering)(nil)

// Revision answers from the release's source alone.
func (c chartCluster) Revision(ctx context.Context, release build.Release) (helm.Revision, error) {
	if told, known := c.told[release.Name]; known || c.counting == asInstall {
		return told, nil
	}
	v := c.cluster.View()
	standing, noted := c.noted(release.Name)
	if p := v.Path(c.settings.Path); c.foreign || !noted && (p == nil || p.Count(managed.Object.IsApplied) == 0) {
		deployed, err := c.deployedByHelm(ctx, release.Name)
		if err != nil {
			return helm.Revision{}, err
		} else if deployed > 0 {
			standing = helm.Deployed(deployed)
		}
	}
	origin := helm.Origin{Source: v.Sealer.Digest([]byte(release.Source))}
	earlier, remembered := standing.Recall(origin)
	_, next := standing.Next(origin, c.counting == backwards)
	switch {
	case c.foreign:
		return helm.Revision{Number: standing.Revision, Upgrade: standing.Upgrade, Foreign: true}, nil
	case c.counting == recalled && remembered && origin.Source != standing.Source:
		return earlier.Told(), nil
	case c.counting == asDeployed || c.counting == recalled:
		return standing.Told(), nil
	}
	next.New = next.New && c.counting != foreseen
	return next, nil
}

// noted returns the stored standing of a release, which may be with the path that it is moving from.
func (c chartCluster) noted(name string) (_ helm.Standing, found bool) {
	v := c.cluster.View()
	if p := v.Path(c.settings.Path); p != nil {
		if standing, found := p.Notes.Releases[name]; found {
			return standing, true
		} else if answers := c.cluster.Store.Answers(p.Name); p.Notes.Releases == nil && p.ObjectCount() > 0 && answers != nil {
			// Unless the inventory was lost, an install that it does not note has never begun.
			if standing, found = answers.Releases[name]; found && (standing.Installed || p.Damage != "") {
				standing.Installed = true
				return standing, true
			}
		}
	}
	for p := range v.Paths() {
		if standing, found := p.Notes.Releases[name]; found && p.IsUnlisted() && p.Settings.User() == c.settings.User() {
			return standing, true
		}
	}
	return helm.Standing{}, false
}

// deployedByHelm returns the last revision that the helm command has stored, or 0 if the path can see none.
func (c chartCluster) deployedByHelm(ctx context.Context, release string) (last int, _ error) {
	namespace, name, _ := strings.Cut(release, "/")
	client, err := c.cluster.Client.As(c.settings.User())
	if err != nil || !c.access.Secrets {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, chartPatience)
	defer cancel()
	selector := helm.Expected{Name: name}.Selector()
	items, err := client.ListMetadata(ctx, kube.Scope{Kind: kube.Secrets, Namespace: namespace, Selector: selector})
	if err != nil && !kube.IsTransient(err) && ctx.Err() == nil {
		return 0, nil // Few confined paths may list Secrets, and the render itself refuses a name that is no label.
	}
	installed := false
	for _, item := range items {
		if number, _ := strconv.Atoi(resource.Text(item.Object(), "metadata", "labels", "version")); number > last {
			last, installed = number, resource.Text(item.Object(), "metadata", "labels", "status") != "uninstalled"
		}
	}
	if !installed {
		return 0, err
	}
	return last, nil
}

// atRightRevisions renders, and does so again if the result shows that a chart was told the wrong revision.
func (ps pass) atRightRevisions(ctx context.Context, render func() (rendered, error)) (rendered, error) {
	r, err := render()
	if err != nil || r.foreign || len(r.Details.Charts) == 0 {
		return r, err
	}
	standings, told := map[string]helm.Standing{}, map[string]helm.Revision{}
	for name, origin := range ps.originsOf(r) {
		before, noted := r.noted(name)
		if !noted {
			if before, err = ps.findStanding(ctx, r, name, origin); err != nil {
				return rendered{}, err
			}
		}
		if !r.access.Secrets && r.Details.Private {
			origin.Output = "" // Stand-ins would make it differ.
		}
		standings[name], told[name] = before.Next(origin, r.counting == backwards)
	}
	ps.last.standings, ps.last.told = standings, told
	if slices.ContainsFunc(r.Details.Charts, func(c build.Release) bool { return c.Told != told[c.Name] }) {
		return render()
	}
	return r, nil
}

// findStanding is for a release of which none is stored. Its objects tell whether it exists.
func (ps pass) findStanding(ctx context.Context, r rendered, name string, origin helm.Origin) (helm.Standing, error) {
	declared, err := ps.Declarer(ps.Name).Declare(ctx, ps.Target.Settings, r.Result)
	if declared == nil {
		return helm.Standing{}, err
	} else if declared.Charts[name] == nil {
		return helm.Standing{}, nil
	}
	p, release := ps.Path(), declared.Charts[name]
	if p.Notes.Releases == nil && (p.Notes.Hooks[name] != nil || p.Count(managed.Object.IsApplied) > 0) {
		// A version that counted no revisions has deployed the path, and told every chart of a first install.
		standing, stored := helm.Deployed(1), ps.Store.Answers(ps.Name)
		progress := p.Notes.Hooks[name]
		standing.Installed = progress == nil || !progress.Install || progress.Complete
		if ps.isApplied() || stored != nil && stored.Releases == nil && stored.Inputs == origin.Inputs ||
			stored == nil && p.Declaration == nil && len(ps.differFromApplied(ctx, r)) == 0 {
			standing.Origin = origin
			return standing, nil
		} else if progress != nil {
			return standing, nil
		}
	}
	revision, err := r.deployedByHelm(ctx, name)
	if err != nil {
		return helm.Standing{}, err
	}
	exists, err := ps.exists(ctx, release, revision > 0)
	if !exists {
		return helm.Standing{}, err
	}
	return helm.Deployed(max(revision, 1)), nil
}

// exists reports whether any of the release's objects does. What an uninstall leaves behind counts only if helm has the release.
func (ps pass) exists(ctx context.Context, release *desired.Release, inHelm bool) (bool, error) {
	objects := slices.DeleteFunc(slices.Clone(release.Objects), func(m *desired.Manifest) bool {
		return plan.IsContainer(m.ID) || m.UnknownKind != nil
	})
	// What it only shares with another path was there before it.
	if own := slices.DeleteFunc(slices.Clone(objects), func(m *desired.Manifest) bool { return ps.isShared(release, m) }); len(own) > 0 {
		objects = own
	}
	known := slices.ContainsFunc(objects, func(m *desired.Manifest) bool { return ps.Path().Object(m.ID).IsApplied() })
	if known || !ps.renderer.access.Secrets || len(objects) == 0 {
		return known || inHelm, nil
	}
	found, errs := make([]bool, len(objects)), make([]error, len(objects))
	lanes.Each(ctx, ps.Lanes, objects, func(i int, m *desired.Manifest) {
		_, live, err := ps.Account.Find(ctx, m.APIVersion, m.ID)
		found[i] = live != nil && (inHelm || resource.KeptBy(live) == "" || ps.Store.Instance.PathOf(m.ID, live) != "")
		// Without hooks, a missing right is better told by the object's own write.
		matters := kube.IsTransient(err) || len(release.Hooks) > 0 && ps.renderer.access.Applies
		if err != nil && matters && !errors.Is(err, kube.ErrUnknownKind) {
			errs[i] = fmt.Errorf("%s: see whether the release is installed: %w", m.ID, fields.MaskError(err))
		}
	})
	return slices.Contains(found, true), cmp.Or(cmp.Or(errs...), ctx.Err())
}

// isShared reports whether another path, which is not the one that the release moves from, has the object just as it is declared.
func (ps pass) isShared(release *desired.Release, m *desired.Manifest) bool {
	owner, obj := ps.View().Find(m.ID)
	if owner == nil || owner.Name == ps.Name || owner.IsUnlisted() || !obj.IsApplied() || obj.Leaving {
		return false
	}
	_, moves := owner.Notes.Releases[release.Name]
	return !moves && obj.Record.Digest == m.Digest
}

// originsOf returns that of each of the render's releases. Values may be secret, so the digests are keyed.
func (ps pass) originsOf(r rendered) map[string]helm.Origin {
	sources, outputs := map[string][]byte{}, map[string][]string{}
	for _, release := range r.Details.Charts {
		sources[release.Name] = append(sources[release.Name], release.Source...)
	}
	for i, name := range r.Details.Releases {
		outputs[name] = append(outputs[name], digest.Of(r.Objects[i].JSON))
	}
	origins, seal := map[string]helm.Origin{}, ps.View().Sealer.Digest
	for name, source := range sources {
		slices.Sort(outputs[name])
		origins[name] = helm.Origin{Inputs: r.given.Inputs, Source: seal(source), Output: seal([]byte(strings.Join(outputs[name], " ")))}
	}
	return origins
}

// standingsOf completes the standings with what the last render gave.
func (ps pass) standingsOf(r rendered) map[string]helm.Standing {
	if ps.last.standings == nil {
		return nil
	}
	standings, origins := maps.Clone(ps.last.standings), ps.originsOf(r)
	for name, standing := range standings {
		standing.Origin = origins[name]
		standings[name] = standing
	}
	return standings
}
