package dashboard

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// A search shows firstFound objects, and maxFound when all is asked for.
const (
	firstFound = 50
	maxFound   = 2000
)

// findings are the objects that a search has found in all clusters, the best matches first.
type findings struct {
	Objects []foundObject
	Total   int
	// MayGrow says that more would be shown if all were asked for.
	MayGrow bool
	// Unsearched names the clusters whose objects this process does not know.
	Unsearched string
}

type foundObject struct {
	managed.Found
	Cluster string
	States  []State
}

func search(clusters []clusterStatus, text string, all bool) (f findings) {
	if strings.TrimSpace(text) == "" {
		return f
	}
	limit := firstFound
	if all {
		limit = maxFound
	}
	var unsearched notice
	for _, cluster := range clusters {
		if cluster.Stored || cluster.from.View == nil {
			unsearched.clusters = append(unsearched.clusters, cluster.Name)
			continue
		}
		best, total := cluster.from.cache.index.Search(cluster.from.View, text, limit)
		f.Total += total
		states := map[string]map[resource.ID][]State{}
		for _, found := range best {
			if path := cluster.find(found.Path); path != nil && states[found.Path] == nil {
				states[found.Path] = objectStates(*cellOf(cluster, path).Path)
			}
			f.Objects = append(f.Objects, foundObject{Found: found, Cluster: cluster.Name, States: states[found.Path][found.ID]})
		}
	}
	slices.SortStableFunc(f.Objects, func(a, b foundObject) int { return a.Rank - b.Rank })
	cut(&f.Objects, limit)
	f.MayGrow, f.Unsearched = !all && f.Total > limit, unsearched.Where()
	return f
}
