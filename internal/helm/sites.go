package helm

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template/parse"
	"unicode"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// A template function cannot tell from where it is called, and to count calls would
// hand one password's value to another when an upgrade adds a third. So each action of
// a template gets one before it, which prints nothing and says where the render is.

const trackFunction = "holdfastAt"

// Site is the action of a template file that a call comes from, also by way of named templates.
type Site struct {
	// File is named from the root of the release's chart.
	File string `json:"file"`
	// Object is a digest of the line that names the action's document.
	Object string `json:"object,omitempty"`
	// Label is the variable that the action sets, or the YAML key that it follows.
	Label string `json:"label,omitempty"`
	// Ordinal counts the actions before it that are alike in all that.
	Ordinal int `json:"ordinal,omitempty"`
	// Loop is a digest of the items that the enclosing ranges are at.
	Loop string `json:"loop,omitempty"`
	// Key and Variable are the labels last passed in named templates.
	Key      string `json:"key,omitempty"`
	Variable string `json:"variable,omitempty"`
}

// action is what is known of one before the render.
type action struct {
	Site
	// depth counts the enclosing ranges.
	depth int
	// first says that a run of the file starts with it, and named that it is in a named template instead.
	first, named bool
}

type tracker struct {
	actions []action
	current Site
	// loops holds each file's items. counts holds how often each call was made in the present run of its file.
	loops  map[string][]string
	counts map[Call]int
}

func newTracker() *tracker { return &tracker{loops: map[string][]string{}, counts: map[Call]int{}} }

var generatorName = lazy.MustCompile(`\b(` + strings.Join(slices.Concat(keyedBySite, keyedByArguments), "|") + `)\b`)

// track prepares the chart's templates, if it or its values could generate anything.
func track(c *chart.Chart, values fields.Object) *tracker {
	t, charts := newTracker(), WithDependencies(c)
	inValues := func(values fields.Object) bool {
		return slices.ContainsFunc(fields.Texts(values), generatorName.MatchString)
	}
	inFile := func(file *common.File) bool { return generatorName.Match(file.Data) }
	inChart := func(c *chart.Chart) bool {
		return inValues(c.Values) || slices.ContainsFunc(slices.Concat(c.Templates, c.Files), inFile)
	}
	if !inValues(values) && !slices.ContainsFunc(charts, inChart) {
		return t
	}
	for _, each := range charts {
		each.Templates = slices.Clone(each.Templates) // Aliases of one chart share them.
		for i, file := range each.Templates {
			_, name, _ := strings.Cut(path.Join(each.ChartFullPath(), file.Name), "/")
			each.Templates[i] = &common.File{Name: file.Name, Data: t.mark(name, string(file.Data))}
		}
	}
	return t
}

// WithDependencies lists the chart and all below it.
func WithDependencies(c *chart.Chart) []*chart.Chart {
	charts := []*chart.Chart{c}
	for i := 0; i < len(charts); i++ {
		charts = append(charts, charts[i].Dependencies()...)
	}
	return charts
}

// enter is given, directly in a range, what identifies its item.
func (t *tracker) enter(number int, item ...any) string {
	if number < 0 || number >= len(t.actions) {
		return ""
	}
	a := t.actions[number]
	switch {
	case a.named && strings.HasPrefix(a.Label, "$"):
		t.current.Variable = a.Label
		return ""
	case a.named:
		t.current.Key, t.current.Variable = cmp.Or(a.Label, t.current.Key), ""
		return ""
	case a.first:
		// A file that another includes for its checksum has the same values there.
		maps.DeleteFunc(t.counts, func(call Call, _ int) bool { return call.File == a.File })
	}
	loops := make([]string, a.depth)
	if copy(loops, t.loops[a.File]); len(item) > 0 && a.depth > 0 {
		loops[a.depth-1] = nameOfItem(item)
	}
	if t.current, t.loops[a.File] = a.Site, loops; a.depth > 0 {
		t.current.Loop = shortDigest(strings.Join(loops, "\x00"))
	}
	return ""
}

func shortDigest(text string) string { return digest.Of(text)[:16] }

// nameOfItem takes a map's key, or else the item or its name. It ignores a list's index, which shifts.
func nameOfItem(candidates []any) string {
	for _, candidate := range candidates {
		entries, _ := candidate.(fields.Object)
		for _, name := range []any{candidate, entries["name"], entries["username"], entries["user"], entries["id"]} {
			if text, isText := name.(string); isText {
				return text
			}
		}
	}
	return ""
}

// marker adds to one file, and never a line, so that errors keep theirs.
type marker struct {
	*tracker
	file, text string
	// named is true inside a named template.
	named bool
	// additions holds the new actions by where they go.
	additions map[int]string
	seen      map[Site]int
}

func (t *tracker) mark(file, text string) []byte {
	tree, trees := parse.New(file), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	// Helm reports what does not parse.
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return []byte(text)
	}
	m := &marker{tracker: t, file: file, text: text, additions: map[int]string{}, seen: map[Site]int{}}
	// A partial is only ever included, as a named template is.
	m.named = strings.HasPrefix(path.Base(file), "_")
	m.list(tree.Root, 0, "")
	m.named = true
	for _, name := range slices.Sorted(maps.Keys(trees)) {
		m.list(trees[name].Root, 0, "")
	}
	var out bytes.Buffer
	copied := 0
	for _, at := range slices.Sorted(maps.Keys(m.additions)) {
		out.WriteString(text[copied:at] + m.additions[at])
		copied = at
	}
	return append(out.Bytes(), text[copied:]...)
}

// list is given the arguments that identify the item if it is the body of a range.
func (m *marker) list(list *parse.ListNode, depth int, item string) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			m.action(node, node.Pipe, depth, item)
		case *parse.TemplateNode:
			m.action(node, nil, depth, item)
		case *parse.IfNode:
			m.branch(&node.BranchNode, depth, item)
		case *parse.WithNode:
			m.branch(&node.BranchNode, depth, item)
		case *parse.RangeNode:
			m.action(node, nil, depth, item)
			key := ""
			if len(node.Pipe.Decl) == 2 {
				key = " " + node.Pipe.Decl[0].String()
			}
			m.list(node.List, depth+1, key+" .")
			m.list(node.ElseList, depth, "")
		}
	}
}

func (m *marker) branch(node *parse.BranchNode, depth int, item string) {
	m.action(node, node.Pipe, depth, item)
	m.list(node.List, depth, "")
	m.list(node.ElseList, depth, "")
}

var (
	yamlKey    = lazy.MustCompile(`^[\s-]*([^\s{}#][^{}]*?):(\s|$)`)
	itemName   = lazy.MustCompile(`name:\s*([^\s{}]+)\s*$`)
	objectName = lazy.MustCompile(`\bname:.*`)
)

func (m *marker) action(node parse.Node, pipe *parse.PipeNode, depth int, item string) {
	start := strings.LastIndex(m.text[:node.Position()], "{{")
	// Nothing can stand between the two words of an else if.
	if start < 0 || m.additions[start] != "" || strings.Contains(m.text[start:node.Position()], "else") {
		return
	}
	a := action{Site: Site{File: m.file, Label: m.label(start, pipe)}, depth: depth, named: m.named, first: len(m.additions) == 0}
	if !m.named {
		document, _, _ := strings.Cut(m.text[strings.LastIndex(m.text[:start], "\n---")+1:], "\n---")
		a.Object = shortDigest(objectName.FindString(document))
		ordinal := m.seen[a.Site]
		m.seen[a.Site]++
		a.Ordinal = ordinal
	}
	trim := ""
	if strings.HasPrefix(m.text[start:], "{{-") && unicode.IsSpace(rune(m.text[start+len("{{-")])) {
		trim = "-"
	}
	m.additions[start], m.actions = fmt.Sprintf("{{%s %s %d%s}}", trim, trackFunction, len(m.actions), item), append(m.actions, a)
}

func (m *marker) label(start int, pipe *parse.PipeNode) string {
	if pipe != nil && len(pipe.Decl) > 0 {
		return pipe.Decl[0].String()
	}
	lineStart := strings.LastIndexByte(m.text[:start], '\n') + 1
	key := yamlKey.FindStringSubmatch(m.text[lineStart:start])
	if key == nil {
		return ""
	}
	// The values of environment variables are told apart by the name on the line before.
	if name := itemName.FindStringSubmatch(m.text[max(lineStart-200, 0):lineStart]); name != nil && key[1] == "value" {
		return name[1]
	}
	return key[1]
}
