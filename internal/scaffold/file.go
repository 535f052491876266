package scaffold

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

// Settings are a path's keys, as they are written. A path with expand leaves drift and prune to the other tool's objects.
type Settings struct {
	Path      string       `yaml:"path"`
	Expand    bool         `yaml:"expand,omitempty"`
	Type      config.Type  `yaml:"type,omitempty"`
	Apply     config.Apply `yaml:"apply"`
	Drift     config.Drift `yaml:"drift,omitempty"`
	Prune     config.Prune `yaml:"prune,omitempty"`
	Namespace string       `yaml:"namespace,omitempty"`
}

const header = `# The folders that Holdfast syncs, and how. Check a change with "holdfast validate".
#
#   apply  always | once | never           never only compares the cluster with Git
#   drift  notify | revert | block | off   what happens to a change made outside Git
#   prune  guarded | always | never        guarded holds dangerous deletions for approval
`

// File returns the text of holdfast.yaml.
func (d *Draft) File() ([]byte, error) {
	out := bytes.NewBufferString(header)
	for _, note := range d.Notes {
		fmt.Fprintf(out, "#\n# Note: %s\n", printable(note))
	}
	out.WriteString("version: 1\npaths:\n")
	for i, e := range d.Entries {
		if i > 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(out, "  # %s\n", printable(e.Origin))
		for _, remark := range e.remarks() {
			fmt.Fprintf(out, "  # %s\n", remark)
		}
		item, err := e.item()
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(item) {
			if e.LeftOut != "" {
				line = "# " + printable(strings.TrimSuffix(line, "\n")) + "\n"
			}
			out.WriteString("  " + line)
		}
	}
	return out.Bytes(), nil
}

// Summary lists each path with its remarks, for a terminal.
func (d *Draft) Summary() string {
	var out strings.Builder
	for _, e := range d.Entries {
		policy := fmt.Sprintf("apply: %s, drift: %s", e.Apply, e.Drift)
		if e.LeftOut != "" {
			policy = "left out"
		} else if e.Expand {
			policy = fmt.Sprintf("apply: %s, expand: true, children: %d", e.Apply, e.Children)
		}
		fmt.Fprintf(&out, "%s (%s): %s\n", printable(e.Path), policy, printable(e.Origin))
		for _, remark := range e.remarks() {
			fmt.Fprintf(&out, "    %s\n", remark)
		}
	}
	for _, note := range d.Notes {
		fmt.Fprintf(&out, "Note: %s\n", printable(note))
	}
	return out.String()
}

func (e *Entry) remarks() (lines []string) {
	if e.LeftOut != "" {
		lines = append(lines, "Left out: "+printable(e.LeftOut))
	}
	for _, note := range e.Notes {
		lines = append(lines, "Note: "+printable(note))
	}
	return lines
}

// item returns the settings as a list of one.
func (s Settings) item() (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode([]Settings{s}); err != nil {
		return "", fmt.Errorf("write the path %q: %w", s.Path, err)
	}
	err := encoder.Close()
	return out.String(), err
}

// printable keeps text from the repository within its comment, and from steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return '?'
		}
		return r
	}, text)
}
