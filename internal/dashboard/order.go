package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// maxInStage bounds what is listed of one wave. What is not done comes first.
const maxInStage = 12

// order is what goes before what, and what is waiting because of that.
type order struct {
	Graph graph
	// Waits are the paths that wait for another path.
	Waits []cell
	// Rollouts are the waves of clusters that paths go through, and SyncWaves those of one path's objects.
	Rollouts  []rollout
	SyncWaves []stage
}

type rollout struct {
	Name   string
	Stages []stage
}

// stage is one wave. Waits says that it stands still for one before it.
type stage struct {
	Name, Why string
	Items     []stageItem
	More      int
	Waits     bool
}

type stageItem struct {
	Name, Link, Why string
	Look            State
}

type orderPage struct {
	frame
	order
	Clusters []string
	Cluster  string
}

func (d *Dashboard) serveOrder(w http.ResponseWriter, r *http.Request) {
	page := orderPage{frame: frame{Title: "Order", Section: "order"}, Cluster: r.URL.Query().Get("cluster")}
	clusters := d.fleet.statuses(r.Context(), d.fleet.members())
	for _, cluster := range clusters {
		page.noteStatus(cluster)
		page.Clusters, page.Cluster = append(page.Clusters, cluster.Name), cmp.Or(page.Cluster, cluster.Name)
		if cluster.Name == page.Cluster {
			page.order = orderOf(cluster, "")
		}
	}
	page.Rollouts = rolloutsOf(clusters, nil)
	render(w, r, "order.html", page)
}

// orderOf draws the dependencies of a cluster's paths. Given a path, it keeps to those before and after that one.
func orderOf(cluster clusterStatus, focus string) (o order) {
	before, after := map[string][]string{}, map[string][]string{}
	paths := map[string]*status.Path{}
	for i, path := range cluster.Paths {
		paths[path.Path] = &cluster.Paths[i]
	}
	for _, path := range cluster.Paths {
		for _, name := range path.DependsOn {
			if paths[name] != nil {
				before[path.Path], after[name] = append(before[path.Path], name), append(after[name], path.Path)
			}
		}
	}
	related := reachable(focus, before)
	maps.Copy(related, reachable(focus, after))
	var nodes []*node
	var edges []edge
	for i, path := range cluster.Paths {
		if len(before[path.Path])+len(after[path.Path]) == 0 || focus != "" && !related[path.Path] {
			continue
		}
		n := &node{cell: cellOf(cluster, &cluster.Paths[i]), Name: path.Path, IsFocus: path.Path == focus}
		for _, name := range before[path.Path] {
			waits := waitsFor(path, *paths[name])
			if n.Waits = n.Waits || waits; focus == "" || related[name] {
				edges = append(edges, edge{From: name, To: path.Path, Waits: waits})
			}
		}
		if nodes = append(nodes, n); n.Waits {
			o.Waits = append(o.Waits, n.cell)
		}
	}
	o.Graph = layOut(nodes, edges)
	return o
}

func reachable(start string, next map[string][]string) map[string]bool {
	seen := map[string]bool{}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, next[queue[0]]...)
		}
	}
	return seen
}

// waitsFor reports whether the dependency is among what keeps the path from the commit. The condition names only the first of those.
func waitsFor(path, dependency status.Path) bool {
	ready := path.Condition(status.Ready)
	if ready.Status == metav1.ConditionTrue {
		return false
	}
	names := strings.Contains(ready.Message, "it waits for "+dependency.Path+" to ") ||
		strings.Contains(ready.Message, "it depends on "+dependency.Path+", ")
	return names || ready.Reason == status.WaitingForDependency &&
		(dependency.Condition(status.Ready).Status != metav1.ConditionTrue && !dependency.Healthy || dependency.KeptBack)
}

// rolloutsOf sorts the clusters into the waves of each path that has some, or only of the given path.
func rolloutsOf(clusters []clusterStatus, only *status.Path) (rollouts []rollout) {
	byRow := map[string]map[int]*stage{}
	for _, cluster := range clusters {
		for i := range cluster.Paths {
			path := &cluster.Paths[i]
			if len(path.Waves) == 0 || only != nil && rowName(path) != rowName(only) {
				continue
			}
			var settings config.Path
			settings.Waves = path.Waves
			name, wave := rowName(path), config.Cluster{Name: cluster.Name, Labels: cluster.Labels}.Wave(settings)
			if byRow[name] == nil {
				byRow[name] = map[int]*stage{}
			}
			s := cmp.Or(byRow[name][wave], &stage{Name: append(slices.Clip(path.Waves), "all others")[wave]})
			c := cellOf(cluster, path)
			item := stageItem{Name: cluster.Name, Link: pathLink(cluster.Name, path.Path), Why: c.Why(), Look: c.States[0]}
			if c.Stale {
				item.Look, item.Why = unknown, c.Words()
			} else if ready := path.Condition(status.Ready); ready.Reason == status.WaitingForWave {
				// Only the cluster that holds the others up is to look failed.
				item.Look, item.Why, s.Waits, s.Why = working, "", true, clip(ready.Message)
			}
			s.Items, byRow[name][wave] = append(s.Items, item), s
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byRow)) {
		rollouts = append(rollouts, rollout{name, inOrder(byRow[name])})
	}
	return rollouts
}

// syncWavesOf returns none for a path whose objects are all in one wave.
func syncWavesOf(cluster string, objects []managed.ObjectHealth) []stage {
	stages, unready := map[int]*stage{}, map[int]bool{}
	for _, object := range objects {
		s := cmp.Or(stages[object.Wave], &stage{Name: fmt.Sprint("wave ", object.Wave)})
		item := stageItem{Name: object.String(), Link: objectLink(cluster, object.ID), Why: object.Message, Look: lookOf(object.Health)}
		if object.Unapplied {
			item.Look, item.Why, s.Waits = pending, "not applied yet", true
		}
		s.Items, stages[object.Wave] = append(s.Items, item), s
		unready[object.Wave] = unready[object.Wave] || item.Look != synced && item.Look != unwatched
	}
	if len(stages) < 2 {
		return nil
	}
	blocked := false
	for _, wave := range slices.Sorted(maps.Keys(stages)) {
		stages[wave].Waits, blocked = stages[wave].Waits && blocked, blocked || unready[wave]
	}
	return inOrder(stages)
}

func inOrder(stages map[int]*stage) (sorted []stage) {
	for _, wave := range slices.Sorted(maps.Keys(stages)) {
		s := stages[wave]
		slices.SortStableFunc(s.Items, func(a, b stageItem) int { return slices.Index(States, a.Look) - slices.Index(States, b.Look) })
		s.More = cut(&s.Items, maxInStage)
		sorted = append(sorted, *s)
	}
	return sorted
}
