package dashboard

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestEachPathStandsRightOfItsDependenciesAndCoversNoOther(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var cluster clusterStatus
		for i := range 2 + random.IntN(14) {
			path := status.Path{Path: fmt.Sprint("p", i)}
			for j := range i {
				if j == 0 || random.IntN(4) == 0 {
					path.DependsOn = append(path.DependsOn, fmt.Sprint("p", j))
				}
			}
			cluster.Paths = append(cluster.Paths, path)
		}
		random.Shuffle(len(cluster.Paths), func(i, j int) { cluster.Paths[i], cluster.Paths[j] = cluster.Paths[j], cluster.Paths[i] })
		g, byName := orderOf(cluster, "").Graph, map[string]*node{}
		require.Len(t, g.Nodes, len(cluster.Paths))
		for _, n := range g.Nodes {
			require.True(t, n.X+n.Width <= g.Width && n.Y >= 0 && n.Y+nodeHeight <= g.Height)
			for _, other := range byName {
				require.True(t, other.X+other.Width < n.X || other.Y+nodeHeight < n.Y)
			}
			byName[n.Name] = n
		}
		for _, e := range g.Edges {
			require.Less(t, byName[e.From].X+byName[e.From].Width, byName[e.To].X)
		}
	}
}

func TestAPathsPictureKeepsToItsOwnLineAndSurvivesACycle(t *testing.T) {
	var cluster clusterStatus
	for _, pair := range [][2]string{{"db", "gone"}, {"web", "db"}, {"api", "db"}, {"edge", "web"}, {"x", "y"}, {"y", "x"}} {
		path := status.Path{Path: pair[0]}
		path.DependsOn = pair[1:]
		cluster.Paths = append(cluster.Paths, path)
	}
	var names []string
	for _, n := range orderOf(cluster, "web").Graph.Nodes {
		names = append(names, n.Name)
	}
	assert.Equal(t, []string{"db", "web", "edge"}, names)
	assert.Len(t, orderOf(cluster, "x").Graph.Nodes, 2)
}

func TestASyncWaveWaitsOnlyBehindOneThatIsNotDone(t *testing.T) {
	waits := func(objects ...managed.ObjectHealth) (waiting []bool) {
		for _, s := range syncWavesOf("c", objects) {
			waiting = append(waiting, s.Waits)
		}
		return waiting
	}
	later := managed.ObjectHealth{Wave: 2, Unapplied: true}
	assert.Equal(t, []bool{false, true}, waits(later, managed.ObjectHealth{Wave: -1, Health: health.Progressing}))
	assert.Equal(t, []bool{false, false}, waits(later, managed.ObjectHealth{Health: health.Healthy}))
	assert.Empty(t, waits(later))
}
