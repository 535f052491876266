package dashboard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/diagnose"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/remedy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	// inspectionAge is how long what was read about an object is shown before it is read again.
	inspectionAge = 5 * time.Second
	// objectEntries is how much of its history an object's page shows.
	objectEntries = 20
)

type objectPage struct {
	frame
	objectRow
	Cluster string
	// Owner has no path where none lists the object, holds it or has found it.
	Owner cell
	// IsListed says that its health, file and images are known.
	IsListed, Stored bool
	Commit           commit
	inspection
	Drifted []status.Drift
	Held    []status.Hold
	Pending []status.Pending
	Unknown []status.Unknown
	Steps   []remedy.Step
	Entries []timelineEntry
	Older   int
}

// inspection is what takes requests to learn about an object.
type inspection struct {
	diagnose.Family
	// Cause says why it is unhealthy, and Problem why some children may be missing.
	Cause, Problem string
}

// inspections is the cache of one object's, with when a page last asked for it.
type inspections struct {
	cached[inspection]
	asked time.Time
}

func (d *Dashboard) serveObject(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	page := objectPage{Cluster: query.Get("cluster")}
	page.ID = resource.ID{Group: query.Get("group"), Kind: query.Get("kind"), Namespace: query.Get("namespace"), Name: query.Get("name")}
	if page.Kind == "" || page.Name == "" {
		http.Error(w, "an object's page needs a kind and a name; search for it on the first page", http.StatusBadRequest)
		return
	}
	page.Title = page.String() + " on " + page.Cluster
	members := d.fleet.named(page.Cluster)
	for _, m := range members {
		d.fleet.refreshHistory(m)
	}
	for _, cluster := range d.fleet.statuses(r.Context(), members) {
		page.noteStatus(cluster)
		owner := d.readObject(r.Context(), &page, cluster)
		entries := page.historyOf(r.Context(), cluster.from)
		cluster.learnCommits(entries)
		page.Stored, page.Commit = cluster.Stored, cluster.commit(page.Revision)
		page.takeStatus(cluster, owner)
		own := newestFirst(entries, func(entry audit.Entry) bool { return entry.Object == page.ID })
		page.Older = cut(&own, objectEntries)
		page.Entries = timelineOf(own)
	}
	render(w, r, "object.html", page)
}

// readObject fills in what the writer knows, and returns the name of the path that lists the object.
func (d *Dashboard) readObject(ctx context.Context, page *objectPage, cluster clusterStatus) string {
	m := cluster.from
	if cluster.Stored || m.View == nil {
		return ""
	}
	path, object, item := m.View.Lookup(page.ID)
	if page.ObjectHealth, page.IsListed = object, path != nil; path == nil {
		return ""
	}
	if item != nil && m.Client != nil && !cluster.IsStale() {
		cache := m.cache.inspectionsOf(page.ID)
		cache.refresh(&d.fleet.running, time.Now().Add(-inspectionAge), func() (inspection, error) {
			ctx, cancel := context.WithTimeout(d.fleet.ctx, readTimeout)
			defer cancel()
			return m.inspect(ctx, path.Settings, object, item.Object()), nil
		})
		var err error
		if page.inspection, err = cache.get(ctx, patience); errors.Is(err, errNotRead) {
			page.Problem = "They are being read."
		} else if object.Health == health.Healthy {
			page.Cause = "" // It was read before the object recovered.
		}
	}
	return path.Name
}

func (c *caches) inspectionsOf(id resource.ID) *cached[inspection] {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.inspections, func(_ resource.ID, old *inspections) bool { return time.Since(old.asked) > keepFor })
	if c.inspections == nil {
		c.inspections = map[resource.ID]*inspections{}
	}
	own := cmp.Or(c.inspections[id], &inspections{})
	own.asked, c.inspections[id] = time.Now(), own
	return &own.cached
}

// inspect reads with the rights of the path's account, if it has one.
func (m member) inspect(ctx context.Context, settings config.Path, object managed.ObjectHealth, live fields.Object) (found inspection) {
	client, err := m.Client.As(settings.User())
	if err != nil {
		return inspection{Problem: err.Error()}
	}
	family, err := diagnose.FamilyOf(ctx, client, health.RulesOf(settings), live)
	if found.Family = family; err != nil {
		found.Problem = m.View.Secrets.MaskQuotes(err.Error())
	}
	// The pods have the sensitive image too, or an earlier one, and what is said of them may quote it.
	hidesImage := slices.ContainsFunc(object.Images, fields.HidesSomething)
	if object.Health != health.Healthy && !hidesImage {
		found.Cause = m.View.Secrets.MaskQuotes(diagnose.Explain(ctx, client, live))
	}
	for i := range found.Children {
		child := &found.Children[i]
		if child.Message = m.View.Secrets.MaskQuotes(child.Message); hidesImage {
			child.Message, child.Images = "", nil
		}
		for j, image := range child.Images {
			child.Images[j] = m.View.Secrets.Mask(image)
		}
	}
	return found
}

// takeStatus finds the object in the status, which also has those that no path lists, such as one that was created outside Git.
func (page *objectPage) takeStatus(cluster clusterStatus, owner string) {
	for i, path := range cluster.Paths {
		if path.Path != owner && (owner != "" || len(objectStates(path)[page.ID]) == 0) {
			continue
		}
		page.Owner = cellOf(cluster, &cluster.Paths[i])
		page.States, page.Steps = objectStates(*page.Owner.Path)[page.ID], remedy.ForObject(cluster.from.instance(), path, page.ID)
		page.Drifted = only(path.Drifted, func(drift status.Drift) bool { return drift.ID == page.ID })
		page.Held = only(path.Held, func(hold status.Hold) bool { return hold.ID == page.ID })
		page.Pending = only(path.Pending, func(change status.Pending) bool { return change.ID == page.ID })
		page.Unknown = only(page.Owner.Path.Unknown, func(unread status.Unknown) bool { return unread.ID == page.ID })
		if len(page.Steps) == 0 && !page.isCalm() {
			page.Steps = remedy.For(cluster.from.instance(), path)
		}
		return
	}
}

func only[T any](list []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !matches(item) })
}
