package dashboard

import (
	"fmt"
	"slices"
	"strings"
)

// notice is a remark above a page, about one cluster or several.
type notice struct {
	Problem      bool
	What, Detail string
	clusters     []string
}

// Where names the first few clusters.
func (n notice) Where() string {
	const named = 5
	if len(n.clusters) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(n.clusters[:named], ", "), len(n.clusters)-named)
	}
	return strings.Join(n.clusters, ", ")
}

// note adds a notice, or the cluster to one that says the same.
func (f *frame) note(cluster string, n notice) {
	i := slices.IndexFunc(f.Notices, func(known notice) bool { return known.What == n.What && known.Detail == n.Detail })
	if i < 0 {
		i, f.Notices = len(f.Notices), append(f.Notices, n)
	}
	f.Notices[i].clusters = append(f.Notices[i].clusters, cluster)
}

func (f *frame) noteStatus(cluster clusterStatus) {
	if cluster.IsStale() {
		f.note(cluster.Name, notice{Problem: true, What: "Stale", Detail: "This is the last known state" + cluster.asOf() + "."})
	}
	for _, n := range []notice{
		{Problem: true, What: "Unreachable", Detail: cluster.Unreachable},
		{Problem: true, What: "Not served", Detail: cluster.Refused},
		{Problem: true, What: "The repository cannot be read", Detail: cluster.FetchError},
		{Problem: true, What: "The newest commit deploys nothing", Detail: cluster.ConfigError},
	} {
		if n.Detail != "" {
			f.note(cluster.Name, n)
		}
	}
	for _, remark := range cluster.Notes {
		f.note(cluster.Name, notice{What: "Note", Detail: remark})
	}
	if cluster.Unread {
		f.note(cluster.Name, notice{What: "No answer yet"})
	} else if cluster.Stored && cluster.Unreachable == "" {
		f.note(cluster.Name, notice{What: "Standing by", Detail: "This process is not the writer, and shows the stored status."})
	}
}
