package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/remedy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// These bound the lists of a path until all is asked for.
const (
	maxListed        = 200
	firstDeployments = 10
)

type pathPage struct {
	frame
	// cell has no path if the cluster has none of that name. It may get one, so that is a live page too.
	cell
	Name    string
	Stored  bool
	Commits []namedCommit
	Links   []link
	Steps   []remedy.Step
	Objects []objectRow
	// Children are the paths that this one declares.
	Children    []cell
	Deployments []deployment
	Order       order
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

// lookOf is the state whose colour and symbol a health is shown with.
func lookOf(state health.State) State { return healthStates[state] }

func (o objectRow) isCalm() bool {
	return len(o.States) == 0 && (lookOf(o.Health) == synced || lookOf(o.Health) == unwatched)
}

func (d *Dashboard) servePath(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	page := pathPage{cell: cell{Cluster: query.Get("cluster")}, Name: query.Get("path"), AllLink: linkWith(r, "all", "1")}
	page.Title = page.Name + " on " + page.Cluster
	members := d.fleet.named(page.Cluster)
	for _, m := range members {
		d.fleet.refreshHistory(m)
	}
	for _, cluster := range d.fleet.statuses(r.Context(), members) {
		page.noteStatus(cluster)
		if path := cluster.find(page.Name); path != nil {
			page.fill(cluster, *path, page.historyOf(r.Context(), cluster.from))
			if len(path.Waves) > 0 {
				page.Order.Rollouts = rolloutsOf(d.fleet.statuses(r.Context(), d.fleet.members()), path)
			}
		}
	}
	if path := page.Path; path != nil && !query.Has("all") {
		page.Hidden = cut(&page.Objects, maxListed) + cut(&path.Drifted, maxListed) + cut(&path.Held, maxListed) +
			cut(&path.Pending, maxListed) + cut(&path.Unknown, maxListed) + cut(&path.Overwritten, maxListed) +
			cut(&page.Children, maxListed) + cut(&page.Deployments, firstDeployments)
	}
	render(w, r, "path.html", page)
}

func (page *pathPage) fill(cluster clusterStatus, path status.Path, entries []audit.Entry) {
	page.cell, page.Stored = cellOf(cluster, &path), cluster.Stored
	cluster.learnCommits(entries)
	page.Commits, page.Links = commitsOf(cluster, path), linksOf(cluster, path, entries)
	page.Steps, page.Deployments = remedy.For(cluster.from.instance(), path), deploymentsOf(cluster, path.Path, entries)
	for i, child := range cluster.Paths {
		if child.Parent == page.Name {
			page.Children = append(page.Children, cellOf(cluster, &cluster.Paths[i]))
		}
	}
	slices.SortStableFunc(page.Children, func(a, b cell) int { return b.States[0].urgency() - a.States[0].urgency() })
	page.Order = orderOf(cluster, path.Path)
	if !cluster.Stored {
		objects := cluster.from.Writer.Objects(page.Name)
		page.Objects, page.Order.SyncWaves = objectRows(*page.Path, objects), syncWavesOf(cluster.Name, objects)
	}
}

// Verdict says in a sentence what the conditions do. A reason that only repeats the state is left out.
func (page pathPage) Verdict() string {
	switch ready := page.Path.Condition(status.Ready); {
	case ready.Message != "":
		return ready.Message
	case ready.Status != metav1.ConditionTrue:
		return "It is being applied."
	case page.Path.Observed:
		return ""
	case len(page.Path.Drifted) > 0:
		return "The commit is applied, and the cluster has been changed since."
	}
	return "The commit is applied."
}

// Reason is that of the Ready condition, where that is not true.
func (page pathPage) Reason() status.Reason {
	if ready := page.Path.Condition(status.Ready); ready.Status != metav1.ConditionTrue {
		return ready.Reason
	}
	return ""
}

var policies = map[config.Drift]string{
	config.DriftOff: "edits are not looked for", config.DriftNotify: "edits are reported, and left as they are",
	config.DriftRevert: "edits are undone", config.DriftBlock: "edits are denied",
}

// Policy says what happens to an edit. It stands for the Synced condition, which is false for a path that is only meant to report.
func (page pathPage) Policy() string {
	switch enforced := page.Path.Condition(status.Synced); {
	case page.Path.Observed:
		return "compared and never applied"
	case page.Stale, enforced.Reason == status.SyncActive, enforced.Reason == status.NotifyOnly, enforced.Reason == status.DriftOff:
		return policies[page.Path.Drift]
	default:
		return cmp.Or(enforced.Message, string(enforced.Reason), policies[page.Path.Drift])
	}
}

// cut shortens a list, and returns by how much.
func cut[T any](list *[]T, limit int) int {
	excess := max(len(*list)-limit, 0)
	*list = (*list)[:len(*list)-excess]
	return excess
}

func objectStates(path status.Path) map[resource.ID][]State {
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
	for _, change := range path.Pending {
		states[change.ID] = append(states[change.ID], pending)
	}
	return states
}

// objectRows puts the objects that need a look first.
func objectRows(path status.Path, objects []managed.ObjectHealth) []objectRow {
	states := objectStates(path)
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
