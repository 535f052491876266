package desired

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const waveAnnotation = "argocd.argoproj.io/sync-wave"

// Place is where an object stands in the order of applying. Prunes go backwards through it.
type Place struct {
	// first is for a Namespace or CRD, which outlasts its contents whatever their waves.
	first bool
	wave  int
	stage Stage
}

// PlaceOf takes a manifest or a live object, which may be nil.
func PlaceOf(id resource.ID, content fields.Object) Place {
	wave, _ := waveOf(content) // What is no number was refused when it was declared, or is someone's edit.
	return Place{first: plan.IsContainer(id), wave: wave, stage: StageOf(id)}
}

// Compare is negative if p is applied before other.
func (p Place) Compare(other Place) int {
	switch {
	case p.first == other.first:
		return cmp.Or(cmp.Compare(p.wave, other.wave), cmp.Compare(p.stage, other.stage))
	case p.first:
		return -1
	}
	return 1
}

// waveOf reads Argo CD's sync wave.
func waveOf(content fields.Object) (int, error) {
	wave, err := strconv.Atoi(cmp.Or(strings.TrimSpace(resource.Annotation(content, waveAnnotation)), "0"))
	if err != nil {
		return 0, fmt.Errorf(`%s is no whole number; write one in quotes, like "-1" or "5"`, waveAnnotation)
	}
	return wave, nil
}

// arrangeWaves moves what an object needs forward into that object's wave, so that no wave waits for a later one.
func (d *Declaration) arrangeWaves(all []*Manifest) {
	var bringForward func(m *Manifest)
	bringForward = func(m *Manifest) {
		for _, id := range slices.Concat(m.After, m.AfterHealthy) {
			if needed := d.Objects[id]; needed != nil && needed.Wave > m.Wave {
				needed.Wave = m.Wave
				bringForward(needed)
			}
		}
	}
	if slices.ContainsFunc(all, func(m *Manifest) bool { return m.Wave != 0 }) {
		for _, m := range all {
			bringForward(m)
		}
	}
	waves := map[int]bool{}
	for _, m := range all {
		waves[m.Wave] = true
	}
	for _, r := range d.Releases {
		for _, h := range r.HooksFor(argoEvents[DuringApply]) {
			waves[h.Weight] = true
		}
	}
	d.Waves = slices.Sorted(maps.Keys(waves))
}
