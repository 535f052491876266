package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// wish is what a commit, or a pin, asks for.
type wish struct {
	model      map[string]entry
	chartValue int
	round      string
	// made is when it was about to be pushed, and known from when Holdfast surely knew of it, or zero.
	made, known time.Time
}

// history holds the wishes in their order, to judge each write by what was wanted when it was made.
type history struct {
	wishes []wish
	round  string
}

func (h *history) add(model map[string]entry, chartValue int) {
	h.wishes = append(h.wishes, wish{model: maps.Clone(model), chartValue: chartValue, round: h.round, made: time.Now()})
}

// know notes that any write from now on is made in knowledge of the last wish.
func (h *history) know() {
	if last := &h.wishes[len(h.wishes)-1]; last.known.IsZero() {
		last.known = time.Now()
	}
}

// granting returns the first wish from the given one on that was in force at the time and that wants accepts, or -1.
func (h *history) granting(from int, at time.Time, wants func(wish) bool) int {
	end, _ := slices.BinarySearchFunc(h.wishes, at, func(w wish, at time.Time) int { return w.made.Compare(at) })
	for i := end - 1; i > from; i-- {
		if known := h.wishes[i].known; !known.IsZero() && known.Before(at) {
			from = i
		}
	}
	if i := slices.IndexFunc(h.wishes[from:end], wants); i >= 0 {
		return from + i
	}
	return -1
}

func isModelled(name string) bool { return strings.HasPrefix(name, "m") }

// contentOf is what a write left of the parts of an object that pods see.
func contentOf(write controlplane.Request) (fields.Object, string) {
	obj, _ := resource.Decode(write.Response) // The log was decoded before.
	if write.Verb == "delete" {
		return nil, Absent
	}
	content, _ := json.Marshal([]any{obj["data"], obj["spec"]})
	return obj, string(content)
}

// checkAuditLog holds every change that Holdfast made against the wishes. None may bring a value that a known
// commit, or Holdfast's own earlier write, had replaced, and none may delete or roll anything without a commit.
func (c *chaos) checkAuditLog() {
	writes, err := Cluster.RecordedWrites()
	require.NoError(c.T, err)
	// These hold, by object, its content, what Holdfast first wrote, and the wish that Holdfast last granted.
	current, first, granted := map[string]string{}, map[string]string{}, map[string]int{}
	judged, chartValue := 0, -1
	for _, write := range writes {
		key := write.Resource + "/" + write.Name
		obj, content := contentOf(write)
		changed := current[key] != content
		if current[key] = content; !changed || write.User != c.User || write.Resource == "events" {
			continue
		}
		if first[key] == "" {
			first[key] = content
		}
		var wants func(wish) bool
		switch {
		case write.Resource == "configmaps" && isModelled(write.Name):
			wants = func(w wish) bool { return w.model[write.Name].value == resource.Text(obj, "data", "value") }
		case write.Resource == "deployments":
			before := chartValue
			chartValue, _ = strconv.Atoi(resource.Text(obj, "spec", "template", "metadata", "annotations", "value"))
			wants = func(w wish) bool { return obj != nil && w.chartValue == chartValue && chartValue != before }
		default:
			// Passwords, the conditional object and the volume's owner stay as they were first written.
			wants = func(wish) bool { return content == first[key] || key == "widgets/renamed" }
		}
		i := c.history.granting(granted[key], write.Time, wants)
		if i < 0 {
			last, _ := slices.BinarySearchFunc(c.history.wishes, write.Time, func(w wish, at time.Time) int { return w.made.Compare(at) })
			require.Fail(c.T, fmt.Sprintf("%s %s left %s, which no commit in force asked for", write.Verb, key, content),
				"in or after %s", c.history.wishes[last-1].round)
		}
		granted[key] = i
		judged++
	}
	require.Greater(c.T, judged, len(c.model), "the audit log has Holdfast's writes")
	c.T.Logf("%d changes in the audit log are accounted for by %d commits and pins", judged, len(c.history.wishes))
}
