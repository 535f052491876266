package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/outline"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	// maxCells bounds the grid until all is asked for. Urgent rows come first, so it is the calm ones that are cut.
	maxCells = 5000
	// Up to so many clusters, a cell has room for details, and for words beside its symbols.
	detailedClusters = 2
	wordedClusters   = 7
)

type gridPage struct {
	frame
	// Path is what is searched for in paths and objects, and Cluster a part of a name. With State, they are the filter.
	Path, Cluster string
	State         State
	Source        status.Source
	// Head is the newest commit of the first cluster, and Fetched when any last read Git.
	Head              commit
	Fetched           time.Time
	Found             findings
	Counts            []stateCount
	Columns           []clusterStatus
	Rows              []*row
	Detailed, Compact bool
	// Hidden counts the rows that only AllLink shows.
	Hidden  int
	AllLink string
}

// IsBlind reports whether some cluster's paths are missing because it does not answer.
func (page gridPage) IsBlind() bool {
	return slices.ContainsFunc(page.Columns, func(cluster clusterStatus) bool { return cluster.Unread || cluster.Unreachable != "" })
}

// stateCount counts cells. Its link turns the filter for the state on or off.
type stateCount struct {
	State State
	Count int
	Link  string
}

type row struct {
	Name string
	// Cells has one for each column.
	Cells []cell
	// Worst is the most urgent state of any, or "" if none is urgent.
	Worst   State
	matches bool
	// parent is nil for a folder. Indents has an item for each row above it in the tree that is shown.
	parent  *row
	Indents []struct{}
}

// cell has no states where the cluster does not have the path.
type cell struct {
	Cluster string
	// States are the last known ones where it is Stale.
	States []State
	Stale  bool
	Path   *status.Path
}

func cellOf(cluster clusterStatus, path *status.Path) cell {
	if !cluster.IsStale() {
		return cell{Cluster: cluster.Name, States: StatesOf(cluster.Cluster, *path), Path: path}
	}
	// What the outage itself has made unknown says nothing about the time before it.
	known := *path
	if known.Unchecked == nil || !known.Unchecked.Since.Before(cluster.KnownAt) {
		known.Checked, known.Unknown, known.Unchecked = known.Checked || len(known.Unknown) > 0, nil, nil
	}
	return cell{Cluster: cluster.Name, States: StatesOf(status.Cluster{}, known), Stale: true, Path: &known}
}

// Words is what a cell of symbols stands for.
func (c cell) Words() string {
	words := make([]string, len(c.States))
	for i, state := range c.States {
		words[i] = string(state)
	}
	if c.Stale {
		return c.Cluster + ": stale, and last known as " + strings.Join(words, ", ")
	}
	return c.Cluster + ": " + strings.Join(words, ", ")
}

// Why explains the most urgent state in a line.
func (c cell) Why() string {
	path := c.Path
	switch state := c.States[0]; {
	case state == drifted:
		first := path.Drifted[0]
		return firstOf(strings.TrimSuffix(first.String()+" by "+fields.Actor(first.User, first.Manager), " by "), len(path.Drifted))
	case state == held && len(path.Held) > 0:
		return firstOf(path.Held[0].String(), len(path.Held))
	case state == paused && path.IsKeptBack():
		return clip(path.Condition(status.Ready).Message)
	case state == unlocked || state == suspended || state == pinned || state == paused:
		i := slices.IndexFunc(path.Overrides, func(o status.Override) bool { return strings.EqualFold(string(o.Kind), string(state)) })
		if i < 0 {
			return ""
		}
		return clip(firstOf(strings.TrimPrefix(path.Overrides[i].String(), string(state)), len(path.Overrides)))
	case state == unknown && len(path.Unknown) > 0:
		return clip(path.Unknown[0].Message)
	case state == unknown && path.CannotBeChecked():
		return clip(path.Unchecked.Message)
	case state == pending:
		return firstOf(path.Pending[0].String(), len(path.Pending))
	case state == failed || state == working:
		ready := path.Condition(status.Ready)
		return clip(cmp.Or(ready.Message, string(ready.Reason)))
	}
	return ""
}

func firstOf(first string, count int) string {
	if count > 1 {
		return fmt.Sprintf("%s and %d more", first, count-1)
	}
	return first
}

func (d *Dashboard) serveGrid(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	page := gridPage{
		frame: frame{Title: "Paths", Section: "paths"}, Path: query.Get("path"),
		Cluster: query.Get("cluster"), State: State(query.Get("state")),
	}
	if page.State != "" && !slices.Contains(States, page.State) {
		http.Error(w, fmt.Sprintf("state is not one of %v", States), http.StatusBadRequest)
		return
	}
	members := slices.DeleteFunc(d.fleet.members(), func(m member) bool { return !hasPart(m.Name, page.Cluster) })
	page.Columns = d.fleet.statuses(r.Context(), members)
	for _, cluster := range page.Columns {
		page.noteStatus(cluster)
		if page.Source = cmp.Or(page.Source, cluster.Source); page.Head.Revision == "" {
			page.Head = cluster.commit(cluster.Revision)
		}
		if cluster.from.Fetched.After(page.Fetched) {
			page.Fetched = cluster.from.Fetched
		}
	}
	page.Found = search(page.Columns, page.Path, query.Has("all"))
	page.AllLink = linkWith(r, "all", "1")
	counts := page.count()
	page.fill()
	page.Detailed, page.Compact = len(page.Columns) <= detailedClusters, len(page.Columns) > wordedClusters
	for _, state := range States {
		switch {
		case state == page.State:
			page.Counts = append(page.Counts, stateCount{state, counts[state], linkWith(r, "state", "")})
		case counts[state] > 0 || state.urgency() >= unlocked.urgency():
			page.Counts = append(page.Counts, stateCount{state, counts[state], linkWith(r, "state", string(state))})
		}
	}
	if limit := maxCells / max(len(page.Columns), 1); len(page.Rows) > limit && !query.Has("all") {
		page.Rows, page.Hidden = page.Rows[:limit], len(page.Rows)-limit
	}
	page.nest()
	render(w, r, "grid.html", page)
}

// count counts the cells in each state. Where the filter asks for one, it drops the columns that have none in it.
func (page *gridPage) count() map[State]int {
	counts := map[State]int{}
	page.Columns = slices.DeleteFunc(page.Columns, func(cluster clusterStatus) bool {
		before := counts[page.State]
		for _, path := range cluster.Paths {
			if hasPart(path.Path, page.Path) {
				for _, state := range StatesOf(cluster.Cluster, path) {
					counts[state]++
				}
			}
		}
		return page.State != "" && counts[page.State] == before
	})
	return counts
}

// fill makes the rows from the columns.
func (page *gridPage) fill() {
	rows := map[string]*row{}
	for column, cluster := range page.Columns {
		rowOf := map[string]*row{}
		for i := range cluster.Paths {
			path := &cluster.Paths[i]
			if !hasPart(path.Path, page.Path) {
				continue
			}
			name := rowName(path)
			for rows[name] != nil && rows[name].Cells[column].Path != nil {
				name += " (" + path.Path + ")" // A folder's own name may read like a variable.
			}
			if rows[name] == nil {
				rows[name] = &row{Name: name, Cells: make([]cell, len(page.Columns))}
			}
			r, states := rows[name], StatesOf(cluster.Cluster, *path)
			r.Cells[column], rowOf[path.Path] = cellOf(cluster, path), r
			r.matches = r.matches || page.State == "" || slices.Contains(states, page.State)
			if states[0].urgency() > r.Worst.urgency() {
				r.Worst = states[0]
			}
		}
		for _, r := range rowOf {
			r.parent = cmp.Or(r.parent, rowOf[r.Cells[column].Path.Parent])
		}
	}
	maps.DeleteFunc(rows, func(_ string, r *row) bool { return !r.matches })
	page.Rows = slices.SortedFunc(maps.Values(rows), func(a, b *row) int {
		return cmp.Or(b.Worst.urgency()-a.Worst.urgency(), cmp.Compare(a.Name, b.Name))
	})
}

// nest puts the rows that are left below their parents. A branch is as urgent as the worst row in it.
func (page *gridPage) nest() {
	shown, urgency := map[*row]bool{}, map[*row]int{}
	for _, r := range page.Rows {
		shown[r] = true
	}
	for _, r := range page.Rows {
		for above := r; shown[above] && urgency[above] < r.Worst.urgency(); above = above.parent {
			urgency[above] = r.Worst.urgency()
		}
	}
	rows := slices.SortedFunc(slices.Values(page.Rows), func(a, b *row) int {
		return cmp.Or(urgency[b]-urgency[a], cmp.Compare(a.Name, b.Name))
	})
	page.Rows = nil
	for r, depth := range outline.Of(rows, func(r *row) (own, parent *row) { return r, r.parent }) {
		r.Indents, page.Rows = make([]struct{}, depth), append(page.Rows, r)
	}
}

// rowName keeps the variables of a path, so that its folders on all clusters share a row, and fills in its wildcards.
func rowName(path *status.Path) string {
	parts, written := strings.Split(path.Path, "/"), strings.Split(path.Template, "/")
	if len(parts) != len(written) || path.Parent != "" {
		return path.Path
	}
	for i, part := range written {
		if strings.Contains(part, "${") && !strings.ContainsAny(part, "*?[") {
			parts[i] = part
		}
	}
	return strings.Join(parts, "/")
}

func hasPart(name, part string) bool {
	return strings.Contains(strings.ToLower(name), strings.ToLower(strings.TrimSpace(part)))
}
