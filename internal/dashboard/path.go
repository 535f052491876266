package dashboard

import (
	"net/http"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// maxListed bounds each list of a path until all is asked for.
const maxListed = 200

type pathPage struct {
	frame
	Cluster, Name string
	// Path is nil if the cluster has none of that name. It may get one, so that is a live page too.
	Path    *status.Path
	States  []State
	Stored  bool
	Objects []objectRow
	// Children are the paths that this one declares.
	Children []cell
	// Hidden counts the list entries that only AllLink shows.
	Hidden  int
	AllLink string
}

type objectRow struct {
	managed.ObjectHealth
	States []State
}

var healthStates = map[health.State]State{
	health.Healthy: synced, health.Progressing: working, health.Suspended: working,
	health.Degraded: failed, health.Missing: failed, health.Unknown: unknown, "": unwatched,
}

// Look is the state whose colour and symbol its health is shown with.
func (o objectRow) Look() State { return healthStates[o.Health] }

func (o objectRow) isCalm() bool {
	return len(o.States) == 0 && (o.Look() == synced || o.Look() == unwatched)
}

func (d *Dashboard) servePath(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	page := pathPage{Cluster: query.Get("cluster"), Name: query.Get("path"), AllLink: linkWith(r, "all", "1")}
	page.Title = page.Name + " on " + page.Cluster
	members := slices.DeleteFunc(d.fleet.members(), func(m member) bool { return m.Name != page.Cluster })
	for _, cluster := range d.fleet.statuses(r.Context(), members) {
		page.noteStatus(cluster)
		if i := slices.IndexFunc(cluster.Paths, func(path status.Path) bool { return path.Path == page.Name }); i >= 0 {
			path := cluster.Paths[i]
			page.Path, page.States, page.Stored = &path, StatesOf(cluster.Cluster, path), cluster.Stored
		}
		for _, child := range cluster.Paths {
			if child.Parent == page.Name {
				page.Children = append(page.Children, cell{Cluster: cluster.Name, States: StatesOf(cluster.Cluster, child), Path: &child})
			}
		}
		slices.SortStableFunc(page.Children, func(a, b cell) int { return b.States[0].urgency() - a.States[0].urgency() })
	}
	if path := page.Path; path != nil {
		if !page.Stored {
			page.Objects = objectRows(*path, members[0].Writer.Objects(page.Name))
		}
		if !query.Has("all") {
			page.Hidden = cut(&page.Objects) + cut(&path.Drifted) + cut(&path.Held) + cut(&path.Pending) + cut(&path.Unknown) +
				cut(&path.Overwritten) + cut(&page.Children)
		}
	}
	render(w, r, "path.html", page)
}

// cut shortens a list, and returns by how much.
func cut[T any](list *[]T) int {
	excess := max(len(*list)-maxListed, 0)
	*list = (*list)[:len(*list)-excess]
	return excess
}

// objectRows puts the objects that need a look first.
func objectRows(path status.Path, objects []managed.ObjectHealth) []objectRow {
	states := map[resource.ID][]State{}
	for _, drift := range path.Drifted {
		states[drift.ID] = append(states[drift.ID], drifted)
	}
	for _, hold := range path.Held {
		states[hold.ID] = append(states[hold.ID], held)
	}
	for _, unread := range path.Unknown {
		states[unread.ID] = append(states[unread.ID], unknown)
	}
	var first, calm []objectRow
	for _, object := range objects {
		if row := (objectRow{object, states[object.ID]}); row.isCalm() {
			calm = append(calm, row)
		} else {
			first = append(first, row)
		}
	}
	return append(first, calm...)
}
