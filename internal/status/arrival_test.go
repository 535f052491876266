package status

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func hash(digit string) string { return strings.Repeat(digit, 40) }

// graph has 1, then 2 and 3 side by side, their merge 4, and 5.
var graph = NewHistory(map[string][]string{
	hash("5"): {hash("4")}, hash("4"): {hash("2"), hash("3")}, hash("3"): {hash("1")}, hash("2"): {hash("1")}, hash("1"): nil,
})

func TestACommitIncludesItselfAndItsAncestorsOnly(t *testing.T) {
	for revision, ancestors := range map[string]string{"1": "1", "2": "12", "3": "13", "4": "1234", "5": "12345", "6": "6", "": ""} {
		for wanted := range strings.SplitSeq("123456", "") {
			for _, spelling := range []string{hash(wanted), hash(wanted)[:7]} {
				want := strings.Contains(ancestors, wanted)
				assert.Equal(t, want, graph.Includes(hash(revision), spelling), "%s in %s", spelling, revision)
			}
		}
	}
}

func TestArrival(t *testing.T) {
	path := func(ready Condition, attempted, lastHealthy string, standing Standing) Path {
		p := Path{Conditions: []Condition{ready}, Standing: standing}
		p.AttemptedRevision, p.ChangedRevision, p.LastHealthyRevision = hash(attempted), hash(attempted), hash(lastHealthy)
		return p
	}
	healthy, behind := Standing{Healthy: true}, Standing{Healthy: true, KeptBack: true}
	live := path(Succeeding(Applied, ""), "5", "5", healthy)
	starting := path(Progressing(WaitingForHealth, ""), "5", "4", Standing{})
	broken := path(Failing(Unhealthy, ""), "5", "4", Standing{})
	frozen := path(Succeeding(Frozen, ""), "5", "1", behind)
	frozen.ChangedRevision = hash("4")
	blind := live
	blind.Unchecked = &Trouble{Reason: DriftUnknown}
	// Each letter is for one of the commits 1 to 6: Arrived, Stopped or OnItsWay. The branch is at 5.
	for name, c := range map[string]struct {
		cluster Cluster
		want    string
	}{
		"live":                     {Cluster{Paths: []Path{live}}, "AAAAAO"},
		"it cannot be checked":     {Cluster{Paths: []Path{blind}}, "OOOOOO"},
		"not healthy yet":          {Cluster{Paths: []Path{starting}}, "OOOOOO"},
		"unhealthy":                {Cluster{Paths: []Path{broken}}, "SSSSSO"},
		"the worst path counts":    {Cluster{Paths: []Path{live, broken}}, "SSSSSO"},
		"all paths are waited for": {Cluster{Paths: []Path{broken, starting}}, "OOOOOO"},
		"not rendered yet":         {Cluster{Paths: []Path{path(Succeeding(Applied, ""), "3", "3", healthy)}}, "AOAOOO"},
		"it does not render":       {Cluster{Paths: []Path{path(Failing(RenderFailed, ""), "5", "4", healthy)}}, "AAAASO"},
		"suspended":                {Cluster{Paths: []Path{path(Succeeding(Suspended, ""), "5", "3", behind)}}, "ASASSO"},
		"paused":                   {Cluster{Paths: []Path{path(Progressing(Paused, ""), "5", "2", behind)}}, "AASSSO"},
		"paused over a force push": {Cluster{Paths: []Path{path(Progressing(Paused, ""), "5", "6", behind)}}, "SSSSSA"},
		"rolling back":             {Cluster{Paths: []Path{path(Failing(RollingBack, ""), "5", "4", Standing{})}}, "OOOOOO"},
		"rolled back":              {Cluster{Paths: []Path{path(Failing(RolledBack, ""), "5", "4", behind)}}, "AAAASO"},
		"applied once":             {Cluster{Paths: []Path{frozen}}, "AAASAO"},
		"only compared":            {Cluster{Paths: []Path{path(Succeeding(Observed, ""), "5", "", Standing{})}}, "AAAAAO"},
		"no path is for it":        {Cluster{}, "AAAAAO"},
		"a broken first file":      {Cluster{ConfigError: "no"}, "SSSSSO"},
		"refused by its hub":       {Cluster{Refused: "no", Paths: []Path{live}}, "SSSSSS"},
	} {
		c.cluster.Revision, c.cluster.History = hash("5"), graph
		got := ""
		for wanted := range strings.SplitSeq("123456", "") {
			got += map[Arrival]string{Arrived: "A", Stopped: "S", OnItsWay: "O"}[c.cluster.Arrival(hash(wanted))]
		}
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.cluster.Arrival(hash("5")), c.cluster.Arrival(""), name)
	}
	assert.Equal(t, OnItsWay, Cluster{}.Arrival(""), "before the first fetch")
}
