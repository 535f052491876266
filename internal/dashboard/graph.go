package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// The measures of a graph, in pixels. Its text is in a monospaced font.
const (
	letterWidth = 8
	nodePadding = 10
	nodeHeight  = 46
	laneHeight  = 6
	rowGap      = 12
	columnGap   = 56
	margin      = 4
	// A name is shown up to so many letters, and a box has room for at least so many.
	longestName, shortestName = 40, 18
)

// graph is a picture in which each path stands to the right of all that it depends on.
type graph struct {
	Width, Height int
	Nodes         []*node
	Edges         []edge
}

// node is a path's box or, without a name, the lane in which the lines from one path cross a column.
type node struct {
	cell
	Name           string
	IsFocus, Waits bool
	X, Y, Width    int

	column int
	// inputs are the nodes of the column before whose lines lead to it.
	inputs []*node
}

// edge leads from a dependency to the path that needs it. Line is the data of an SVG path.
type edge struct {
	From, To, Line string
	Waits          bool
}

// Label keeps the end of a long name, in which siblings differ.
func (n *node) Label() string {
	if letters := []rune(n.Name); len(letters) > longestName {
		return "…" + string(letters[len(letters)-longestName+1:])
	}
	return n.Name
}

func (n *node) height() int {
	if n.Name == "" {
		return laneHeight
	}
	return nodeHeight
}

func (n *node) middle() int { return n.Y + n.height()/2 }

// layOut places the nodes, and routes the edges around them.
func layOut(nodes []*node, edges []edge) graph {
	byName := map[string]*node{}
	for _, n := range nodes {
		byName[n.Name] = n
	}
	// The bound is for a cycle, which a status may show while paths take up new settings one by one.
	for round, moved := 0, true; moved && round < len(nodes); round++ {
		moved = false
		for _, e := range edges {
			if from, to := byName[e.From], byName[e.To]; to.column <= from.column && from.column+1 < len(nodes) {
				to.column, moved = from.column+1, true
			}
		}
	}
	columns := make([][]*node, len(nodes))
	for _, n := range nodes {
		columns[n.column] = append(columns[n.column], n)
	}
	routes, lanes := make([][]*node, len(edges)), map[*node]*node{}
	for i, e := range edges {
		last, to := byName[e.From], byName[e.To]
		for routes[i] = []*node{last}; last.column+1 < to.column; routes[i] = append(routes[i], last) {
			if lanes[last] == nil {
				lanes[last] = &node{column: last.column + 1, inputs: []*node{last}}
				columns[last.column+1] = append(columns[last.column+1], lanes[last])
			}
			last = lanes[last]
		}
		routes[i], to.inputs = append(routes[i], to), append(to.inputs, last)
	}
	g := graph{Nodes: nodes, Edges: edges}
	for _, column := range columns {
		g.place(column)
	}
	for i, route := range routes {
		g.Edges[i].Line = lineThrough(route)
	}
	// The tab key follows the columns, and a line that waits is drawn over those that share its lane.
	slices.SortFunc(g.Nodes, func(a, b *node) int { return cmp.Or(a.X-b.X, a.Y-b.Y) })
	waits := map[bool]int{true: 1}
	slices.SortStableFunc(g.Edges, func(a, b edge) int { return waits[a.Waits] - waits[b.Waits] })
	return g
}

// place adds a column on the right. Each node goes as near to the height of its inputs as those above it allow.
func (g *graph) place(column []*node) {
	if len(column) == 0 {
		return
	}
	letters := shortestName
	for _, n := range column {
		letters = max(letters, len([]rune(n.Label())))
		for _, input := range n.inputs {
			n.Y += input.middle()
		}
		n.Y /= max(len(n.inputs), 1)
	}
	slices.SortStableFunc(column, func(a, b *node) int { return a.Y - b.Y })
	x, free := margin, margin
	if g.Width > 0 {
		x = g.Width - margin + columnGap
	}
	for _, n := range column {
		n.X, n.Y, n.Width = x, max(n.Y-n.height()/2, free), letters*letterWidth+2*nodePadding
		free = n.Y + n.height() + rowGap
	}
	g.Width, g.Height = x+column[0].Width+margin, max(g.Height, free-rowGap+margin)
}

// Stages has a stage for each column. A phone shows those, one below the other, since it has no room for the picture.
func (g graph) Stages() []stage {
	needs, stages := map[string][]string{}, map[int]*stage{}
	for _, e := range g.Edges {
		needs[e.To] = append(needs[e.To], e.From)
	}
	for _, n := range g.Nodes {
		s := cmp.Or(stages[n.column], &stage{Name: fmt.Sprint("step ", n.column+1)})
		item := stageItem{Name: n.Name, Link: pathLink(n.Cluster, n.Name), Look: n.States[0]}
		switch {
		case n.Stale:
			item.Look, item.Why = unknown, n.Words()
		case n.Waits:
			item.Look, item.Why, s.Waits = working, clip(n.Path.Condition(status.Ready).Message), true
		case len(needs[n.Name]) > 0:
			item.Why = "after " + strings.Join(needs[n.Name], ", ")
		}
		s.Items, stages[n.column] = append(s.Items, item), s
	}
	return inOrder(stages)
}

func lineThrough(route []*node) string {
	var line strings.Builder
	fmt.Fprintf(&line, "M%d %d", route[0].X+route[0].Width, route[0].middle())
	for i, n := range route[1:] {
		from, bend := route[i], n.X-columnGap/2
		if i > 0 {
			fmt.Fprintf(&line, "H%d", from.X+from.Width)
		}
		// It ends straight, so that the arrowhead does.
		fmt.Fprintf(&line, "C%d %d %d %d %d %dH%d", bend, from.middle(), bend-4, n.middle(), n.X-8, n.middle(), n.X)
	}
	return line.String()
}
