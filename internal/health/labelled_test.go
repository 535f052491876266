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

	// An object that never gets a status is healthy only once the daemon has waited for one, so both moments are counted.
	type counts struct{ total, atFirst, afterWait, bareAtFirst, bareAfterWait int }
	byLabel := map[State]*counts{Healthy: {}, Degraded: {}, Progressing: {}, Suspended: {}}
	count := func(n *int, v Verdict) {
		if v.IsHealthy() {
			*n++
		}
	}
	for i, line := range bytes.Split(bytes.TrimSpace(data), []byte("\n")) {
		entry, err := resource.Decode(line)
		require.NoError(t, err)
		label, live := State(resource.Text(entry, "health")), resource.Map(entry, "object")
		c, v, bare := byLabel[label], Rules{}.Judge(live), withoutShippedRules(live)
		c.total++
		count(&c.atFirst, v.AtFirstSight())
		count(&c.afterWait, v)
		count(&c.bareAtFirst, bare.AtFirstSight())
		count(&c.bareAfterWait, bare)
		if v.IsHealthy() != (label == Healthy) || v.HasFailed() && label != Degraded {
			t.Logf("line %d: %s %s is labelled %s, and judged %s %s", i+1, live["apiVersion"], live["kind"], label, v.State, v.Message)
		}
	}
	for _, label := range []State{Healthy, Degraded, Progressing, Suspended} {
		c := byLabel[label]
		t.Logf("of %d labelled %s, %d are called healthy, and %d after the wait; without shipped rules %d and %d",
			c.total, label, c.atFirst, c.afterWait, c.bareAtFirst, c.bareAfterWait)
	}
	assert.GreaterOrEqual(t, 100*byLabel[Healthy].atFirst, 95*byLabel[Healthy].total)
	assert.LessOrEqual(t, 100*byLabel[Degraded].afterWait, 5*byLabel[Degraded].total)
	assert.LessOrEqual(t, 100*byLabel[Progressing].afterWait, 5*byLabel[Progressing].total)
}

func withoutShippedRules(live fields.Object) Verdict {
	if resource.IsTerminating(live) || builtInJudge(resource.Text(live, "apiVersion"), resource.Text(live, "kind")) != nil {
		return Rules{}.Judge(live)
	}
	return judgeCustom(live, shippedRule{})
}
