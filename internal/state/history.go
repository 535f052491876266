package state

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	// historyLabel takes the place of the state's label, so that the history is neither loaded nor watched with the rest.
	historyLabel = resource.Prefix + "history"
	// segmentBytes, before compression, bounds what a new entry rewrites.
	segmentBytes = 256 << 10
	// maxUnstored bounds the entries that wait while the API server is down.
	maxUnstored = 50000
)

// Retention bounds the history. A zero field stays as it was stored, or takes its default.
type Retention struct {
	Age time.Duration `json:"age"`
	// Bytes counts them compressed.
	Bytes int `json:"bytes"`
}

// DefaultRetention is 90 days and 8 MiB.
var DefaultRetention = Retention{Age: 90 * 24 * time.Hour, Bytes: 8 << 20}

// segmentContent is one ConfigMap of the history. Its JSON form is a stored format.
type segmentContent struct {
	// Noise says that it holds denials, fights and counts, which have a share of their own.
	Noise     bool          `json:"noise,omitempty"`
	Retention Retention     `json:"retention"`
	Entries   []audit.Entry `json:"entries"`
}

// segment is what is remembered of one. Only the newest of each sort keeps its entries.
type segment struct {
	segmentContent
	number, rawBytes, storedBytes int
	last                          time.Time
	exists, dirty                 bool
}

// History appends entries to the stored ones. Add may be called concurrently, and Flush by one caller.
type History struct {
	store     *Store
	retention Retention
	// segments is oldest first.
	segments []*segment

	mu       sync.Mutex
	unstored []audit.Entry
}

// History reads what is stored, to go on from there.
func (s *Store) History(ctx context.Context, retention Retention) (*History, error) {
	segments, _, err := s.readSegments(ctx)
	if err != nil {
		return nil, err
	}
	stored := DefaultRetention
	for _, segment := range segments {
		stored = cmp.Or(segment.Retention, stored)
	}
	retention = Retention{cmp.Or(retention.Age, stored.Age), cmp.Or(retention.Bytes, stored.Bytes)}
	h := &History{store: s, segments: segments, retention: retention}
	h.dropOlderEntries()
	return h, nil
}

// ReadHistory returns all entries, oldest first, and says which parts are damaged.
func (s *Store) ReadHistory(ctx context.Context) (entries []audit.Entry, damage []error, err error) {
	segments, damage, err := s.readSegments(ctx)
	for _, segment := range segments {
		entries = append(entries, segment.Entries...)
	}
	slices.SortStableFunc(entries, func(a, b audit.Entry) int { return a.Time.Compare(b.Time) })
	return entries, damage, err
}

func (s *Store) readSegments(ctx context.Context) (segments []*segment, damage []error, err error) {
	selector := historyLabel + "=" + s.Instance.Label() + "," + recordLabel + "=" + string(historyRecord)
	list, err := s.configMaps().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, nil, fmt.Errorf("read the history in namespace %s: %w", s.Instance.Namespace, err)
	}
	for i := range list.Items {
		configMap := &list.Items[i]
		number, err := strconv.Atoi(strings.TrimPrefix(configMap.Name, s.Instance.Name("history")+"-"))
		if err != nil {
			continue
		}
		if err := checkFormat(configMap.ObjectMeta); err != nil {
			return nil, nil, err
		}
		found := &segment{
			number: number, storedBytes: len(configMap.BinaryData[blobKey]), last: configMap.CreationTimestamp.Time, exists: true,
		}
		if found.segmentContent, err = unpack[segmentContent](configMap); err != nil {
			damage = append(damage, err)
		}
		for _, entry := range found.Entries {
			found.note(entry)
		}
		segments = append(segments, found)
	}
	slices.SortFunc(segments, func(a, b *segment) int { return a.number - b.number })
	return segments, damage, nil
}

func (s *segment) note(entry audit.Entry) {
	encoded, _ := json.Marshal(entry) // An entry always encodes.
	s.rawBytes, s.last = s.rawBytes+len(encoded), cmp.Or(entry.Until, entry.Time)
}

// Add queues an entry. If too many wait, noise is dropped long before the rest.
func (h *History) Add(entry audit.Entry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.unstored) < maxUnstored/2 || !entry.IsNoise() && len(h.unstored) < maxUnstored {
		h.unstored = append(h.unstored, entry)
	}
}

// Flush stores what was added, and deletes what the retention no longer covers. With neither, it makes no request.
func (h *History) Flush(ctx context.Context) error {
	// What failed before goes first, so that an outage grows only the bounded queue.
	if err := h.writeDirty(ctx); err != nil {
		return err
	}
	h.mu.Lock()
	entries := h.unstored
	h.unstored = nil
	h.mu.Unlock()
	for _, entry := range entries {
		h.segmentFor(entry).append(entry)
	}
	if err := h.writeDirty(ctx); err != nil {
		return err
	}
	h.dropOlderEntries()
	return h.trim(ctx)
}

// segmentFor starts a new one often enough for a whole segment to be a small part of either limit.
func (h *History) segmentFor(entry audit.Entry) *segment {
	number := 0
	if len(h.segments) > 0 {
		number = h.segments[len(h.segments)-1].number + 1
	}
	current := h.newest(entry.IsNoise())
	if current == nil || len(current.Entries) == 0 || current.rawBytes > min(segmentBytes, h.retention.Bytes/4) ||
		entry.Time.Sub(current.Entries[0].Time) > h.retention.Age/10 {
		current = &segment{number: number, segmentContent: segmentContent{Noise: entry.IsNoise()}}
		h.segments = append(h.segments, current)
	}
	return current
}

func (h *History) newest(noise bool) *segment {
	for _, s := range slices.Backward(h.segments) {
		if s.Noise == noise {
			return s
		}
	}
	return nil
}

func (s *segment) append(entry audit.Entry) {
	s.dirty = true
	for i := len(s.Entries) - 1; i >= 0 && entry.Count > 0; i-- {
		if s.Entries[i].Absorb(entry) {
			s.last = entry.Until
			return
		}
	}
	s.Entries = append(s.Entries, entry)
	s.note(entry)
}

func (h *History) dropOlderEntries() {
	main, noise := h.newest(false), h.newest(true)
	for _, s := range h.segments {
		if s != main && s != noise {
			s.Entries = nil
		}
	}
}

func (h *History) nameOf(s *segment) string {
	return h.store.Instance.Name("history") + "-" + strconv.Itoa(s.number)
}

func (h *History) writeDirty(ctx context.Context) error {
	for _, s := range h.segments {
		if !s.dirty {
			continue
		}
		s.Retention = h.retention
		blob, err := pack(s.segmentContent)
		if err != nil {
			return err
		}
		configMap := blobConfigMap(h.nameOf(s), blob)
		h.store.mark(&configMap.ObjectMeta, historyRecord)
		delete(configMap.Labels, resource.StateLabel)
		configMap.Labels[historyLabel] = h.store.Instance.Label()
		if _, err := h.store.writeConfigMap(ctx, configMap, s.exists); err != nil {
			return err
		}
		s.storedBytes, s.exists, s.dirty = len(blob), true, false
	}
	return nil
}

// trim gives noise a quarter of the room, and the rest to the others.
func (h *History) trim(ctx context.Context) error {
	room := map[bool]int{true: h.retention.Bytes / 4, false: h.retention.Bytes - h.retention.Bytes/4}
	for i := len(h.segments) - 1; i >= 0; i-- {
		s := h.segments[i]
		if room[s.Noise] -= s.storedBytes; room[s.Noise] >= 0 && time.Since(s.last) <= h.retention.Age {
			continue
		}
		if err := h.store.deleteConfigMap(ctx, h.nameOf(s)); err != nil {
			return err
		}
		h.segments = slices.Delete(h.segments, i, i+1)
	}
	return nil
}
