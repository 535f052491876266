package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
)

// The timeline starts with firstEntries, and doubles on request up to maxEntries.
const (
	firstEntries = 100
	maxEntries   = 3200
)

// age is a choice of how far back to look.
type age struct{ Value, Label string }

var ages = []age{{"1h", "Last hour"}, {"24h", "Last 24 hours"}, {"168h", "Last 7 days"}, {"720h", "Last 30 days"}}

type historyPage struct {
	frame
	Query    url.Values
	Clusters []string
	Types    []audit.Type
	Ages     []age
	// Entries is newest first. Older counts the other matches, and MoreLink shows more of them if it may.
	Entries  []timelineEntry
	Older    int
	MoreLink string
}

type timelineEntry struct {
	*audit.Entry
	// Day is set on the first entry of each.
	Day string
}

var typeLooks = map[audit.Type]State{
	audit.Drift: drifted, audit.Fight: drifted, audit.Overwrite: drifted, audit.Denial: failed, audit.Hold: held,
	audit.Unlock: unlocked, audit.Expiry: unlocked, audit.Suspend: suspended, audit.Pin: pinned,
	audit.Pause: suspended, audit.Rollback: pinned,
	audit.Sync: synced, audit.Revert: synced, audit.Resolved: synced,
}

// Look is the state whose colour the entry is shown in.
func (e timelineEntry) Look() State {
	if e.Failed {
		return failed
	}
	return cmp.Or(typeLooks[e.Type], unwatched)
}

func (d *Dashboard) serveHistory(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	filter, limit, err := parseFilter(query)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	page := historyPage{frame: frame{Title: "History", Section: "history"}, Query: query, Types: audit.Types, Ages: ages}
	var members []member
	for _, m := range d.fleet.members() {
		if page.Clusters = append(page.Clusters, m.Name); m.Name == cmp.Or(query.Get("cluster"), m.Name) {
			members = append(members, m)
			d.fleet.refreshHistory(m)
		}
	}
	var matches []*audit.Entry
	for _, m := range members {
		history, err := m.cache.history.get(r.Context(), patience)
		page.noteHistory(m, history, err)
		for i := len(history.entries) - 1; i >= 0; i-- {
			if filter.Matches(history.entries[i]) {
				matches = append(matches, &history.entries[i])
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b *audit.Entry) int { return b.Time.Compare(a.Time) })
	page.Entries = timelineOf(matches[:min(len(matches), limit)])
	if page.Older = len(matches) - len(page.Entries); limit < maxEntries {
		page.MoreLink = linkWith(r, "limit", strconv.Itoa(min(2*limit, maxEntries)))
	}
	render(w, r, "history.html", page)
}

func parseFilter(query url.Values) (filter audit.Filter, limit int, err error) {
	text := func(key string) string { return strings.TrimSpace(query.Get(key)) }
	filter = audit.Filter{Path: strings.Trim(text("path"), "/"), Object: text("object"), User: text("user")}
	if kind := audit.Type(text("type")); slices.Contains(audit.Types, kind) {
		filter.Types = []audit.Type{kind}
	} else if kind != "" {
		return filter, 0, fmt.Errorf("type is not one of %v", audit.Types)
	}
	if since := text("since"); since != "" {
		back, err := time.ParseDuration(since)
		if err != nil {
			return filter, 0, errors.New("since is not an age such as 90m or 24h")
		}
		filter.Since = time.Now().Add(-back)
	}
	if limit, err = strconv.Atoi(cmp.Or(text("limit"), strconv.Itoa(firstEntries))); err != nil || limit < 1 || limit > maxEntries {
		return filter, 0, fmt.Errorf("limit is not a number from 1 to %d", maxEntries)
	}
	return filter, limit, nil
}

func (page *historyPage) noteHistory(m member, history storedHistory, err error) {
	if errors.Is(err, errNotRead) {
		page.note(m.Name, notice{What: "No answer yet"})
	} else if err != nil {
		page.note(m.Name, notice{Problem: true, What: "The history cannot be read", Detail: err.Error()})
	}
	if history.damage != nil {
		page.note(m.Name, notice{Problem: true, What: "Some entries are missing", Detail: history.damage.Error()})
	}
	if history.cut {
		page.note(m.Name, notice{
			What:   "Older entries are left out",
			Detail: fmt.Sprintf("This page searches a cluster's newest %d, and `holdfast history` all.", len(history.entries)),
		})
	}
}

func timelineOf(entries []*audit.Entry) []timelineEntry {
	timeline, last := make([]timelineEntry, len(entries)), ""
	for i, entry := range entries {
		timeline[i].Entry = entry
		if day := entry.Time.UTC().Format("Monday, 2 January 2006"); day != last {
			timeline[i].Day, last = day, day
		}
	}
	return timeline
}
