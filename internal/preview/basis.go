package preview

import (
	"encoding/json"
	"fmt"
	"hash/crc64"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Basis sums up what the daemon knows, with no request, of all that a preview follows from. While the sum stays, so does the result.
type Basis struct {
	view  *managed.View
	paths map[string]string
}

// BasisOf does no work yet.
func BasisOf(v *managed.View) *Basis { return &Basis{view: v, paths: map[string]string{}} }

// Sum is for a preview that rests on the paths. Steady is false while one of them is at work, so that the sum is about to change.
func (b *Basis) Sum(paths []string) (sum string, steady bool) {
	v := b.view
	text := fmt.Sprintln(v.Cluster.Revision, v.Head.Revision(), v.Labels(), v.Progress, v.APIChanges)
	steady = true
	for _, name := range paths {
		if p := v.Path(name); p != nil {
			if b.paths[name] == "" {
				b.paths[name] = sumOf(v, p)
			}
			text, steady = text+b.paths[name], steady && !p.Busy && !p.Due
		}
	}
	return digest.Of(text), steady
}

func sumOf(v *managed.View, p *managed.Path) string {
	failed := slices.SortedFunc(maps.Keys(p.Outcome.Failures), resource.Compare)
	text := fmt.Sprintln(p.Name, p.Frozen, p.Freeze, p.RenderErr == nil, isFailing(p), failed, v.Overrides[p.Name])
	for _, hold := range p.Outcome.Held {
		text += fmt.Sprintln(hold.ID, hold.Reason)
	}
	var objects uint64
	table := crc64.MakeTable(crc64.ECMA)
	for obj := range p.Objects() {
		facts := fmt.Appendln(nil, obj.ID, obj.Leaving, obj.Approved, obj.Unknown == "", obj.LeftBy)
		if obj.IsApplied() {
			facts = append(facts, obj.Record.Digest...)
		}
		if obj.HasDrift() {
			changes, _ := json.Marshal(obj.Drift.Changes) // Its values came from JSON.
			facts = fmt.Append(append(facts, changes...), obj.Drift.Deleted)
		}
		objects += crc64.Checksum(facts, table)
	}
	return digest.Of(fmt.Sprint(text, objects))
}
