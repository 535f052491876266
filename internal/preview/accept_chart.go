package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/accept"
	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/source"
)

// maxGuesses bounds the renders for one object of a chart.
const maxGuesses = 12

// isChart is true for a path whose objects only its values can change. A kustomization with a chart takes patches.
func isChart(p *managed.Path) bool {
	folders := p.Target.Settings.Folders()
	return p.Declaration.Charted && (len(folders) != 1 || !accept.IsKustomization(p.Target.Snapshot, folders[0]))
}

// acceptValue looks for one value that accounts for all of the object's drift.
func (a *acceptance) acceptValue(ctx context.Context, subject accept.Subject, in plan.Input) (accept.Files, error) {
	if a.now != a.path.Target.Snapshot && equalsLive(a.declared.Find(subject.ID), in) == nil {
		return nil, nil // The value of an earlier object accounts for it too.
	}
	guesses, err := a.guesses(ctx, subject)
	if err != nil {
		return nil, err
	}
	settings := a.path.Target.Settings
	var parentFiles []string
	if parent := a.cluster.View().Path(settings.Parent); parent != nil {
		parentFiles = parent.Inputs.Names()
	}
	places := accept.Places(a.now, settings, config.FileName(a.cluster.ConfigFile), parentFiles)
	var obstacle error
	for _, guess := range guesses[:min(len(guesses), maxGuesses)] {
		files, err := a.trySetting(ctx, guess, places, in)
		if err == nil || ctx.Err() != nil {
			return files, ctx.Err()
		} else if !errors.As(err, new(differsError)) {
			obstacle = cmp.Or(obstacle, fmt.Errorf("%s may account for it, but %w", fields.Keys(guess.Keys...), err))
		}
	}
	held := "it"
	if left, _ := remaining(in); len(left) > 0 {
		held = fields.NoValues.Change(left[0]).Path
	}
	return nil, fmt.Errorf("%w; the template %s holds %s, so change that or the values yourself",
		cmp.Or(obstacle, errors.New("no single value of the chart accounts for its drift")), subject.File, held)
}

func (a *acceptance) guesses(ctx context.Context, subject accept.Subject) (guesses []accept.Setting, _ error) {
	t, err := a.targetAt(ctx, a.now)
	if err != nil {
		return nil, err
	}
	t.Request.Surroundings = build.Surroundings{NoDecrypt: true, ListValues: true}
	// The values are known before the templates run, which may fail without a cluster.
	result, err := a.worker.Render(ctx, a.now, t.Request)
	if err != nil && len(result.Details.Values) == 0 {
		return nil, errors.New("the chart's values cannot be read: " + fields.Quote(err.Error()))
	}
	for _, encoded := range result.Details.Values {
		values, _ := resource.Decode(encoded) // The worker encoded it.
		guesses = append(guesses, accept.Guesses(values, subject)...)
	}
	return guesses, nil
}

// trySetting goes on to the next place only where one cannot be edited, or other paths use it.
func (a *acceptance) trySetting(ctx context.Context, s accept.Setting, places []accept.Place, in plan.Input) (accept.Files, error) {
	var first error
	for _, place := range accept.Rank(a.now, places, s) {
		ways, err := place.Edits(a.now, s)
		for _, files := range ways {
			if err = a.try(ctx, files, in); err == nil {
				return files, nil
			}
		}
		if first = cmp.Or(first, err); len(ways) > 0 && !errors.As(err, new(sharedError)) {
			break
		}
	}
	return nil, cmp.Or(first, errors.New("the repository has no place for the chart's values"))
}

// targetAt returns the path's target with other files. A chart's values may lie in the configuration, or in the object that declares it.
func (a *acceptance) targetAt(ctx context.Context, snapshot *source.Snapshot) (*desired.Target, error) {
	t := *a.path.Target
	if t.Snapshot = snapshot; !isChart(a.path) {
		return &t, nil
	}
	configuration, err := a.renderer.Load(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	if a.configuration == nil {
		a.configuration = configuration
	}
	for _, other := range configuration.Paths {
		before, _ := a.configuration.Find(other.Path)
		if other.Path == a.path.Name {
			t.Settings, t.Request = other, desired.RequestFor(configuration, a.cluster.ConfigFile, other)
		} else if !slices.Contains(t.Settings.Ancestors, other.Path) &&
			(!reflect.DeepEqual(before.Helm, other.Helm) || !before.Expansion.RendersLike(other.Expansion)) {
			return nil, sharedError{other.Path}
		}
	}
	return &t, nil
}
