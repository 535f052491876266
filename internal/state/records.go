package state

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	keyAnnotation = resource.Prefix + "key"
	// shardBytes, before compression, bounds what a change to one object rewrites.
	shardBytes = 256 << 10
)

// Records holds one path's applied records, in shards. A record stays in its
// shard, and each shard stands alone, so shards need not be written together.
// It is safe for concurrent use.
type Records struct {
	store *Store
	path  string
	keyID string

	flushing sync.Mutex

	mu     sync.Mutex
	shards []*shard
	placed map[resource.ID]placed
}

type placed struct {
	record *plan.Record
	shard  *shard
}

type shard struct {
	records map[*plan.Record]bool
	bytes   int
	dirty   bool
}

// Records returns the holder for a path that has no records yet.
func (s *Store) Records(path string, sealer fields.Sealer) *Records {
	return &Records{store: s, path: path, keyID: keyID(sealer), placed: map[resource.ID]placed{}}
}

func size(record *plan.Record) int { return len(record.Declared) + len(record.Baseline) }

// Put notes a record for the next Flush. The record must not change afterwards.
func (r *Records) Put(record *plan.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.placed[record.ID].shard
	if current == nil {
		i := slices.IndexFunc(r.shards, func(s *shard) bool { return s.bytes == 0 || s.bytes+size(record) <= shardBytes })
		if i < 0 {
			i = len(r.shards)
		}
		current = r.shard(i)
	}
	r.place(record, current)
	current.dirty = true
}

// Remove drops a record at the next Flush.
func (r *Records) Remove(id resource.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unplace(id)
}

func (r *Records) shard(i int) *shard {
	for len(r.shards) <= i {
		r.shards = append(r.shards, &shard{records: map[*plan.Record]bool{}})
	}
	return r.shards[i]
}

func (r *Records) place(record *plan.Record, in *shard) {
	r.unplace(record.ID)
	in.records[record], r.placed[record.ID] = true, placed{record, in}
	in.bytes += size(record)
}

func (r *Records) unplace(id resource.ID) {
	if current, found := r.placed[id]; found {
		current.shard.bytes -= size(current.record)
		current.shard.dirty = true
		delete(current.shard.records, current.record)
		delete(r.placed, id)
	}
}

// Flush writes the shards that changed.
func (r *Records) Flush(ctx context.Context) error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.mu.Lock()
	count := len(r.shards)
	r.mu.Unlock()
	for i := range count {
		if err := r.flushShard(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

func (r *Records) flushShard(ctx context.Context, i int) (err error) {
	r.mu.Lock()
	shard := r.shards[i]
	if !shard.dirty {
		r.mu.Unlock()
		return nil
	}
	shard.dirty = false
	records := slices.Collect(maps.Keys(shard.records))
	r.mu.Unlock()
	defer func() {
		if err != nil {
			r.mu.Lock()
			shard.dirty = true
			r.mu.Unlock()
		}
	}()

	name := r.store.Instance.InventoryID(r.path) + "-applied-" + strconv.Itoa(i)
	if len(records) == 0 {
		return r.store.remove(ctx, name)
	}
	slices.SortFunc(records, func(a, b *plan.Record) int { return resource.Compare(a.ID, b.ID) })
	blob, err := pack(records)
	switch {
	case err != nil:
		return err
	case len(blob) > maxBlob && len(records) == 1:
		return fmt.Errorf("%s is too large to record, even compressed; split it", records[0].ID)
	case len(blob) > maxBlob:
		// The new shard is written first, and wins over the old one when both hold a record.
		if err := r.flushShard(ctx, r.split(shard, records[len(records)/2:])); err != nil {
			return err
		}
		return r.flushShard(ctx, i)
	}
	configMap := blobConfigMap(name, blob)
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, resource.PathAnnotation, r.path)
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, keyAnnotation, r.keyID)
	return r.store.put(ctx, configMap, appliedRecord)
}

// split moves records to a new shard, and returns its number.
func (r *Records) split(from *shard, records []*plan.Record) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	number := len(r.shards)
	to := r.shard(number)
	for _, record := range records {
		if current := r.placed[record.ID]; current.shard == from {
			r.place(current.record, to)
		}
	}
	from.dirty, to.dirty = true, true
	return number
}
