package plan

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Preview is what merging a change would do.
type Preview struct {
	Plan
	// Base is the commit that the change was merged into.
	Base string
	// Affected lists the paths whose files change.
	Affected []string
	// RestsOn lists the paths whose live state the result follows from.
	RestsOn []string
	// Policy lists what changes in the configuration, and Lifted what widens rights or lifts a guard.
	Policy, Lifted []config.Change
	// Caveats say what was not checked, beyond single objects.
	Caveats []string
	// Uncovered lists the change's folders and files of manifests that no path deploys.
	Uncovered []string
	// Conflicts lists the files that the base changed in the same place.
	Conflicts []string
	// InGit holds each updated object's changes from the base, which tell nothing of the cluster.
	InGit map[resource.ID][]fields.Change
	// ShowValues is the setting that holds for each object.
	ShowValues map[resource.ID]config.ShowValues
	// MayPass says that a render failed for a reason outside the repository.
	MayPass bool
	// Parts, for a fleet, holds a preview for each group of clusters. Plan is then all of them together.
	Parts []Part
	// Unreached lists the clusters that are in no part.
	Unreached []string
}

// Part is what a change does to each of some clusters.
type Part struct {
	Clusters []string
	Preview
}

// AddCluster puts one cluster's preview into that of a fleet, with those that it is the same for.
func (p *Preview) AddCluster(name string, own Preview) {
	p.Base, p.MayPass, p.Conflicts = cmp.Or(p.Base, own.Base), p.MayPass || own.MayPass, own.Conflicts
	p.Policy, p.Lifted, p.Caveats = union(p.Policy, own.Policy), union(p.Lifted, own.Lifted), union(p.Caveats, own.Caveats)
	p.Affected, p.RestsOn = append(p.Affected, own.Affected...), union(p.RestsOn, own.RestsOn)
	if p.Parts == nil {
		p.Uncovered = slices.Clone(own.Uncovered)
	}
	p.Uncovered = slices.DeleteFunc(p.Uncovered, func(name string) bool { return !slices.Contains(own.Uncovered, name) })
	for _, step := range own.Steps {
		if step.Action == Fail {
			step.Reason += " (cluster " + name + ")"
		}
		p.Add(step)
	}
	for i, part := range p.Parts {
		if reflect.DeepEqual(part.Steps, own.Steps) && reflect.DeepEqual(part.InGit, own.InGit) &&
			maps.Equal(part.ShowValues, own.ShowValues) {
			p.Parts[i].Clusters = append(part.Clusters, name)
			return
		}
	}
	p.Parts = append(p.Parts, Part{[]string{name}, own})
}

func union[T any](all, more []T) []T {
	for _, item := range more {
		if !slices.ContainsFunc(all, func(other T) bool { return reflect.DeepEqual(item, other) }) {
			all = append(all, item)
		}
	}
	return all
}

// The reasons of steps that the server has not accepted, and that are no failure, start with these.
const (
	NotCheckable = "not checkable yet"
	NotChecked   = "not checked by the server"
)

// IsUnchecked is true for such a step.
func (s Step) IsUnchecked() bool {
	return strings.HasPrefix(s.Reason, NotCheckable) || strings.HasPrefix(s.Reason, NotChecked)
}

// Unchecked counts such steps.
func (p Preview) Unchecked() (count int) {
	for _, step := range p.Steps {
		if step.IsUnchecked() {
			count++
		}
	}
	return count
}

// StepsFor returns what of the steps may go to the repository. Where no live value may, the changes run from the base's manifest.
func (p Preview) StepsFor(private bool) []Step {
	if p.Parts != nil {
		return p.stepsOfParts(private)
	}
	steps := make([]Step, len(p.Steps))
	for i, step := range p.Steps {
		x, inGit := p.ShowValues[step.ID].Exposure(private), p.InGit[step.ID]
		if steps[i] = step.Exposed(x); x == fields.NoValues {
			steps[i].Changes = inGit
			continue
		}
		byPath := make(map[string][]fields.Change, len(inGit))
		for _, change := range inGit {
			byPath[change.Path] = append(byPath[change.Path], change)
		}
		for j, change := range step.Changes {
			if slices.ContainsFunc(byPath[change.Path], func(other fields.Change) bool {
				return bytes.Equal(other.Old, change.Old) && bytes.Equal(other.New, change.New)
			}) {
				steps[i].Changes[j] = change
			}
		}
	}
	return steps
}

// stepsOfParts has each step's path say which clusters it is for.
func (p Preview) stepsOfParts(private bool) (steps []Step) {
	for _, part := range p.Parts {
		clusters := strings.Join(part.Clusters, ", ")
		for _, step := range part.StepsFor(private) {
			if step.Path += " on " + clusters; step.Action == Fail {
				step.Reason = "on " + clusters + ": " + step.Reason
			}
			steps = append(steps, step)
		}
	}
	return steps
}

// ChangesBetween lists, masked, how one declaration of an object differs from another.
func ChangesBetween(before, after *Declared, sealer fields.Sealer) (changes []fields.Change) {
	sealer = sealer.For(after.ID.Key()).Hiding(before.Hidden, after.Hidden)
	sealed := func(declared *Declared) fields.Object {
		content, _ := resource.Decode(declared.JSON) // Declare encoded it.
		return sealer.Seal(drift.Content(content), fields.LongText)
	}
	from, to := sealed(before), sealed(after)
	inGit := after.inGit(to)
	// With both sides sealed, equal digests are all that is asked.
	for _, difference := range (fields.Differ{Sealer: sealer}).Diff(from, to) {
		if !drift.IsOwnMark(difference.Path) {
			changes = append(changes, inGit.Show(difference, from, to))
		}
	}
	return changes
}
