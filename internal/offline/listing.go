package offline

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

// Listed is one item in the JSON output of `holdfast paths`.
type Listed struct {
	Path    string   `json:"path"`
	Parent  string   `json:"parent"`
	Objects int      `json:"objects"`
	Needs   []string `json:"needs"`
	Helm    *Chart   `json:"helm,omitempty"`
	Error   string   `json:"error,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Chart is the one that a path installs.
type Chart struct {
	Repo        string `json:"repo,omitempty"`
	Chart       string `json:"chart,omitempty"`
	Version     string `json:"version,omitempty"`
	ReleaseName string `json:"releaseName,omitempty"`
}

// Listed describes the path without its objects.
func (path Path) Listed() Listed {
	settings := path.Settings
	item := Listed{
		Path: settings.Path, Parent: settings.Parent, Objects: len(path.Objects),
		Needs: append([]string{}, path.Needs...), Notes: path.Notes,
	}
	chart := Chart{settings.Helm.Repo, settings.Helm.Chart, settings.Helm.Version, settings.Helm.ReleaseName}
	if chart != (Chart{}) {
		item.Helm = &chart
	}
	if path.Err != nil {
		item.Error = fields.Unquote(path.Err.Error())
	}
	return item
}

// PrintTree starts from the paths whose parents are not among them.
func PrintTree(out *terminal.Writer, paths []Listed) {
	below := map[string][]Listed{}
	for _, path := range paths {
		if !slices.ContainsFunc(paths, func(other Listed) bool { return other.Path == path.Parent }) {
			path.Parent = ""
		}
		below[path.Parent] = append(below[path.Parent], path)
	}
	var printBelow func(parent, indent string)
	printBelow = func(parent, indent string) {
		children := below[parent]
		delete(below, parent) // The roots of several clusters may have children of one name.
		for _, path := range children {
			switch {
			case path.Error != "":
				out.Linef("%s%s: fails", indent, path.Path)
			case path.Objects == 1:
				out.Linef("%s%s: 1 object", indent, path.Path)
			default:
				out.Linef("%s%s: %d objects", indent, path.Path, path.Objects)
			}
			for line := range strings.Lines(path.Error) {
				out.Linef("%s  error: %s", indent, strings.TrimSuffix(line, "\n"))
			}
			for _, need := range path.Needs {
				out.Linef("%s  needs: %s", indent, need)
			}
			for _, note := range path.Notes {
				out.Linef("%s  note: %s", indent, note)
			}
			printBelow(path.Path, indent+"    ")
		}
	}
	printBelow("", "")
}
