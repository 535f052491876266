package plan

import (
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

type look struct {
	action       Action
	symbol       string
	colour       terminal.Colour
	future, past string
}

const red, green, yellow, cyan = terminal.Red, terminal.Green, terminal.Yellow, terminal.Cyan

var looks = []look{
	{Create, "+", green, "to create", "created"},
	{Update, "~", yellow, "to update", "updated"},
	{Recreate, "±", red, "to recreate", "recreated"},
	{Revert, "~", yellow, "to revert", "reverted"},
	{Delete, "-", red, "to delete", "deleted"},
	{Release, "-", cyan, "to release", "released"},
	{Hold, "!", cyan, "held", "held"},
	{Drift, "?", cyan, "drifted", "drifted"},
	{Skip, "=", cyan, "skipped", "skipped"},
	{Run, ">", green, "to run", "run"},
	{Unknown, "?", red, "unknown", "unknown"},
	{Fail, "x", red, "failed", "failed"},
}

// Printer writes plans for people.
type Printer struct {
	// Out gets colours only if it is a terminal.Writer that wants them.
	Out    io.Writer
	Indent string
	// Now is the time that ages are counted from.
	Now time.Time
}

// maxObjectColumn keeps one long name from pushing all other lines out.
const maxObjectColumn = 48

// Steps writes the steps in aligned columns, each with its field changes.
func (p Printer) Steps(steps ...Step) {
	actionWidth, objectWidth := len(Update), 0
	for _, step := range steps {
		actionWidth = max(actionWidth, len(step.Action))
		objectWidth = max(objectWidth, min(len(subject(step)), maxObjectColumn))
	}
	screen, isScreen := p.Out.(*terminal.Writer)
	if !isScreen {
		screen = terminal.New(p.Out)
	}
	for _, step := range steps {
		var out strings.Builder
		detail := strings.Split(p.detail(step), "\n")
		line := fmt.Sprintf("  %-*s  %s", objectWidth, subject(step), detail[0])
		out.WriteString(strings.TrimRight(fields.Printable(line), " ") + "\n")
		for _, line := range detail[1:] {
			out.WriteString(p.Indent + "    " + fields.Printable(line) + "\n")
		}
		for _, change := range step.Changes {
			for _, line := range change.Lines() {
				out.WriteString(p.Indent + "    " + line + "\n")
			}
		}
		l := lookOf(step.Action)
		screen.Paint(p.Indent, l.colour, fmt.Sprintf("%s %-*s", l.symbol, actionWidth, step.Action), out.String())
	}
}

func lookOf(action Action) look {
	for _, l := range looks {
		if l.action == action {
			return l
		}
	}
	return look{symbol: " ", colour: cyan}
}

func subject(step Step) string {
	if step.Kind == "" {
		return "path " + step.Path
	}
	return step.String()
}

func (p Printer) detail(step Step) string {
	var parts []string
	if step.File != "" && step.Action != Revert && step.Action != Drift {
		parts = append(parts, step.File)
	}
	if step.Reason != "" {
		parts = append(parts, step.Reason)
	}
	if actor := fields.Actor(step.User, step.Manager); actor != "" && step.Cause == status.Unmanaged {
		parts = append(parts, "created by "+actor)
	} else if actor != "" {
		parts = append(parts, "changed by "+actor)
	} else if len(parts) == 0 && len(step.Changes) > 0 {
		parts = append(parts, "changed outside Git")
	}
	if !step.Time.IsZero() {
		parts = append(parts, duration.ShortHumanDuration(max(p.Now.Sub(step.Time), 0))+" ago")
	}
	return strings.Join(parts, ", ")
}

// Summary counts the steps in one line, as foreseen or as done.
func (p Plan) Summary(done bool) string {
	var parts []string
	for _, l := range looks {
		word := l.future
		if done {
			word = l.past
		}
		if count := p.Count(l.action); count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, word))
		}
	}
	return strings.Join(append(parts, fmt.Sprintf("%d unchanged", p.Unchanged)), ", ")
}
