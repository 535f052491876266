package health

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// TestLabelledObjects measures against the labels of Argo CD's contributors. With -v it prints the figures and each disagreement.
func TestLabelledObjects(t *testing.T) {
	dir := os.Getenv("HOLDFAST_TESTDATA")
	if dir == "" {
		t.Skip("HOLDFAST_TESTDATA does not name a folder with health/labelled.jsonl")
	}
	data, err := os.ReadFile(filepath.Join(dir, "health", "labelled.jsonl"))
	require.NoError(t, err)

	total, withRules, without, silent := map[State]int{}, map[State]int{}, map[State]int{}, map[State]int{}
	for i, line := range bytes.Split(bytes.TrimSpace(data), []byte("\n")) {
		entry, err := resource.Decode(line)
		require.NoError(t, err)
		label, live := State(resource.Text(entry, "health")), resource.Map(entry, "object")
		total[label]++
		v := Rules{}.Judge(live)
		if v.IsHealthy() {
			withRules[label]++
		}
		if v.IsHealthy() != (label == Healthy) || v.HasFailed() && label != Degraded {
			t.Logf("line %d: %s %s is labelled %s, and judged %s %s", i+1, live["apiVersion"], live["kind"], label, v.State, v.Message)
		}
		if v = withoutShippedRules(live); v.IsHealthy() {
			without[label]++
		}
		if v.Silent {
			silent[label]++
		}
	}
	for _, label := range []State{Healthy, Degraded, Progressing, Suspended} {
		t.Logf("of %d labelled %s, %d are called healthy; without shipped rules %d, of which %d have no status",
			total[label], label, withRules[label], without[label], silent[label])
	}
	share := func(label State) float64 { return float64(withRules[label]) / float64(total[label]) }
	assert.GreaterOrEqual(t, share(Healthy), 0.95)
	assert.LessOrEqual(t, share(Degraded), 0.05)
	assert.LessOrEqual(t, share(Progressing), 0.05)
}

func withoutShippedRules(live fields.Object) Verdict {
	if resource.IsTerminating(live) || builtInJudge(resource.Text(live, "apiVersion"), resource.Text(live, "kind")) != nil {
		return Rules{}.Judge(live)
	}
	return judgeCustom(live, shippedRule{})
}
