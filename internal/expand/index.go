package expand

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// declared is an object with where it comes from.
type declared struct {
	unit.Object
	from *outcome
	// user is the account of the declaring path, or "".
	user string
}

// index holds what the paths of one round declare. It never changes.
type index struct {
	// byID has all declarations of an object, the first of which counts.
	byID          map[resource.ID][]declared
	byKind        map[schema.GroupKind][]resource.ID
	clusterScoped map[schema.GroupKind]bool
	outcomes      map[string][2]*outcome
	// isRead says of each path whether what it declares is known.
	isRead map[string]bool
}

func newIndex(nodes []*node) *index {
	x := &index{
		byID: map[resource.ID][]declared{}, byKind: map[schema.GroupKind][]resource.ID{},
		clusterScoped: map[schema.GroupKind]bool{}, outcomes: map[string][2]*outcome{}, isRead: map[string]bool{},
	}
	for _, n := range nodes {
		outcomes := [2]*outcome{n.declared, n.bare}
		for i, o := range outcomes {
			if o == nil || len(o.objects)+len(o.clusterScoped) == 0 {
				outcomes[i] = nil
				continue
			}
			maps.Copy(x.clusterScoped, o.clusterScoped)
			for _, object := range o.objects {
				id := idOf(object)
				if x.byID[id] = append(x.byID[id], declared{object, o, n.Settings.User()}); len(x.byID[id]) == 1 {
					x.byKind[id.GroupKind()] = append(x.byKind[id.GroupKind()], id)
				}
			}
		}
		x.outcomes[n.Settings.Path], x.isRead[n.Settings.Path] = outcomes, n.declared != nil
	}
	for _, ids := range x.byKind {
		slices.SortFunc(ids, resource.Compare)
	}
	return x
}

// differences names the paths that declare something else than before.
func (x *index) differences(before *index) (names []string) {
	for _, of := range []*index{x, before} {
		for name := range of.outcomes {
			if x.outcomes[name] != before.outcomes[name] || x.isRead[name] != before.isRead[name] {
				names = append(names, name)
			}
		}
	}
	return names
}
