package dashboard

import (
	"cmp"
	"context"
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

var ages = []age{{"1h", "Last hour"}, {"24h", "Last 24 hours"}, {"7d", "Last 7 days"}, {"30d", "Last 30 days"}}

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

// Diffs returns its changes. Those of an edit that Holdfast undid come with their story.
func (e timelineEntry) Diffs() []diff {
	diffs := diffsOf(e.Changes)
	for i, change := range e.Changes {
		if !e.UndoesEdit() {
			break
		}
		// Lines that only repeat the story would read as if Holdfast had made the edit.
		story := e.Story(change)
		if diffs[i].Story = clip(story); len(story) <= maxLineBytes && change.Difference() == nil {
			diffs[i].Lines = nil
		}
	}
	return diffs
}

func (d *Dashboard) serveHistory(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	filter, limit, err := parseFilter(query)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	page := historyPage{frame: frame{Title: "History", Section: "history"}, Query: query, Types: audit.Types, Ages: ages}
	if since := query.Get("since"); since != "" && !slices.ContainsFunc(ages, func(a age) bool { return a.Value == since }) {
		page.Ages = append(slices.Clip(ages), age{since, "Since " + since})
	}
	var members []member
	for _, m := range d.fleet.members() {
		if page.Clusters = append(page.Clusters, m.Name); m.Name == cmp.Or(query.Get("cluster"), m.Name) {
			members = append(members, m)
			d.fleet.refreshHistory(m)
		}
	}
	var matches []*audit.Entry
	for _, m := range members {
		matches = append(matches, newestFirst(page.historyOf(r.Context(), m), filter.Matches)...)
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
	filter = audit.Filter{Path: strings.Trim(text("path"), "/"), Object: text("object"), User: text("user"), Parts: !query.Has("exact")}
	if kind := audit.Type(text("type")); slices.Contains(audit.Types, kind) {
		filter.Types = []audit.Type{kind}
	} else if kind != "" {
		return filter, 0, fmt.Errorf("type is not one of %v", audit.Types)
	}
	for key, bound := range map[string]*time.Time{"since": &filter.Since, "until": &filter.Until} {
		if *bound, err = audit.ParseTime(text(key), time.Now().UTC()); err != nil {
			return filter, 0, fmt.Errorf("%s: %w", key, err)
		}
	}
	if limit, err = strconv.Atoi(cmp.Or(text("limit"), strconv.Itoa(firstEntries))); err != nil || limit < 1 || limit > maxEntries {
		return filter, 0, fmt.Errorf("limit is not a number from 1 to %d", maxEntries)
	}
	return filter, limit, nil
}

func (f *frame) noteHistory(m member, history storedHistory, err error) {
	if errors.Is(err, errNotRead) {
		f.note(m.Name, notice{What: "No answer yet"})
	} else if err != nil {
		f.note(m.Name, notice{Problem: true, What: "The history cannot be read", Detail: err.Error()})
	}
	if history.damage != nil {
		f.note(m.Name, notice{Problem: true, What: "Some entries are missing", Detail: history.damage.Error()})
	}
	if history.cut {
		f.note(m.Name, notice{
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

// historyOf follows refreshHistory. It returns the cluster's entries, oldest first, and notes what keeps any from being shown.
func (f *frame) historyOf(ctx context.Context, m member) []audit.Entry {
	history, err := m.cache.history.get(ctx, patience)
	f.noteHistory(m, history, err)
	return history.entries
}

func newestFirst(entries []audit.Entry, matches func(audit.Entry) bool) (found []*audit.Entry) {
	for i := len(entries) - 1; i >= 0; i-- {
		if matches(entries[i]) {
			found = append(found, &entries[i])
		}
	}
	return found
}
