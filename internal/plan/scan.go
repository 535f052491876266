package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Scan is a comparison of Git with what is live. Its JSON form is a public format.
type Scan struct {
	Cluster  string     `json:"cluster"`
	Revision string     `json:"revision"`
	Time     time.Time  `json:"time"`
	Paths    []PathScan `json:"paths"`
}

// Name is that of the path, after that of its cluster where the scan has several.
func (s Scan) Name(path PathScan) string {
	if slices.ContainsFunc(s.Paths, func(other PathScan) bool { return other.Cluster != s.Cluster }) {
		return strings.TrimSpace(path.Cluster + ": " + path.Path)
	}
	return path.Path
}

// PathScan is one path's part of a scan.
type PathScan struct {
	Cluster string `json:"cluster"`
	// Path is empty where the cluster as a whole could not be scanned.
	Path    string  `json:"path"`
	Result  Verdict `json:"result"`
	Objects int     `json:"objects"`
	// Steps have the actions Drift, Skip and Unknown.
	Steps []Step `json:"steps"`

	ShowValues config.ShowValues `json:"-"`
}

// Verdict sums up the scan of a path.
type Verdict string

// The verdicts. Each hides those before it.
const (
	Clean      Verdict = "clean"
	NotApplied Verdict = "pending"
	Drifted    Verdict = "drifted"
	Unchecked  Verdict = "unknown"
)

// NewPathScan sorts the steps, and finds their verdict.
func NewPathScan(path string, objects int, steps []Step) PathScan {
	all := Plan{Steps: append([]Step{}, steps...)}
	all.Sort()
	scan := PathScan{Path: path, Result: Clean, Objects: objects, Steps: all.Steps}
	switch {
	case all.Count(Unknown) > 0:
		scan.Result = Unchecked
	case all.Count(Drift) > 0:
		scan.Result = Drifted
	case len(steps) > 0:
		scan.Result = NotApplied
	}
	return scan
}

// Count returns the number of steps with the action.
func (s PathScan) Count(action Action) int { return Plan{Steps: s.Steps}.Count(action) }

// Summary is one line, which names what differs.
func (s PathScan) Summary() string {
	parts := []string{fmt.Sprintf("%s, %d compared", s.Result, s.Objects)}
	for _, kind := range []struct {
		action Action
		label  string
	}{{Drift, "drifted"}, {Skip, "not applied"}} {
		var ids []resource.ID
		for _, step := range s.Steps {
			if step.Action == kind.action {
				ids = append(ids, step.ID)
			}
		}
		if len(ids) > 0 {
			parts = append(parts, kind.label+": "+Enumerate(ids))
		}
	}
	if i := slices.IndexFunc(s.Steps, func(step Step) bool { return step.Action == Unknown }); i >= 0 {
		parts = append(parts, s.Steps[i].Reason)
	}
	return strings.Join(parts, "; ")
}
