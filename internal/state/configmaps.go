package state

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// trackedConfigMap is one ConfigMap as we last read or wrote it. It orders the writes to it, and skips those that change nothing.
type trackedConfigMap struct {
	store *Store
	name  string

	mu     sync.Mutex
	stored *corev1.ConfigMap
	// unconfirmed says that the cluster may hold something else, after a write that got no answer.
	unconfirmed bool
	// dropped says that the store no longer has this entry.
	dropped bool
}

// track returns the locked entry of a ConfigMap, which the caller must release.
func (s *Store) track(name string) *trackedConfigMap {
	for {
		tracked, _ := s.tracked.LoadOrStore(name, &trackedConfigMap{store: s, name: name})
		t := tracked.(*trackedConfigMap)
		if t.mu.Lock(); !t.dropped {
			return t
		}
		t.mu.Unlock()
	}
}

// release unlocks the entry, and drops it if it knows of nothing, since every request and every path brings new names.
func (t *trackedConfigMap) release() {
	if t.dropped = t.stored == nil && !t.unconfirmed; t.dropped {
		t.store.tracked.Delete(t.name)
	}
	t.mu.Unlock()
}

// put writes a ConfigMap, unless the cluster is known to hold the same.
func (s *Store) put(ctx context.Context, configMap *corev1.ConfigMap, kind recordType) error {
	s.mark(&configMap.ObjectMeta, kind)
	t := s.track(configMap.Name)
	defer t.release()
	if t.stored != nil && !t.unconfirmed && sameContent(t.stored, configMap) {
		return nil
	}
	return t.write(ctx, configMap)
}

// Repair writes a ConfigMap again if someone else deleted or changed it. Live is
// what a watch shows, or nil. It reports whether there was damage.
func (s *Store) Repair(ctx context.Context, name string, live *corev1.ConfigMap) (bool, error) {
	t := s.track(name)
	defer t.release()
	return t.repair(ctx, live)
}

func (s *Store) noteLoaded(configMap *corev1.ConfigMap) {
	t := s.track(configMap.Name)
	defer t.release()
	configMap.ManagedFields, t.stored = nil, configMap
}

// update writes what change makes of the stored ConfigMap, and reports whether it did. For both, nil stands for none.
func (s *Store) update(ctx context.Context, name string, change func(*corev1.ConfigMap) (*corev1.ConfigMap, error)) (bool, error) {
	t := s.track(name)
	defer t.release()
	changed, err := change(t.stored)
	if changed == nil || err != nil {
		return false, err
	}
	err = t.write(ctx, changed)
	return err == nil, err
}

func (t *trackedConfigMap) write(ctx context.Context, configMap *corev1.ConfigMap) error {
	stored, err := t.store.writeConfigMap(ctx, configMap, t.stored != nil)
	if t.unconfirmed = err != nil; err == nil {
		stored.ManagedFields, t.stored = nil, stored
	}
	return err
}

func (s *Store) remove(ctx context.Context, name string) error {
	t := s.track(name)
	defer t.release()
	if t.stored == nil && !t.unconfirmed {
		return nil
	}
	err := s.deleteConfigMap(ctx, name)
	t.stored, t.unconfirmed = nil, err != nil
	return err
}

func (t *trackedConfigMap) repair(ctx context.Context, watched *corev1.ConfigMap) (bool, error) {
	if t.stored == nil {
		return false, nil
	}
	if watched != nil {
		order, err := resourceversion.CompareResourceVersion(watched.ResourceVersion, t.stored.ResourceVersion)
		if err == nil && order <= 0 {
			return false, nil
		}
	}
	live, err := t.store.configMaps().Get(ctx, t.name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("read ConfigMap %s/%s: %w", t.store.Instance.Namespace, t.name, err)
	}
	if err == nil && (t.unconfirmed || sameContent(live, t.stored)) {
		return false, nil
	}
	if err := checkFormat(live.ObjectMeta); err != nil {
		return false, err
	}
	return true, t.write(ctx, t.stored.DeepCopy())
}

func (s *Store) writeConfigMap(ctx context.Context, configMap *corev1.ConfigMap, exists bool) (*corev1.ConfigMap, error) {
	configMap.ResourceVersion, configMap.UID = "", ""
	// An empty entry turns field tracking off, which would repeat every key.
	configMap.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	stored, err := upsert(ctx, s.configMaps(), configMap, exists)
	if err != nil {
		return nil, fmt.Errorf("write ConfigMap %s/%s: %w", configMap.Namespace, configMap.Name, err)
	}
	return stored, nil
}

func (s *Store) deleteConfigMap(ctx context.Context, name string) error {
	if err := s.configMaps().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete ConfigMap %s/%s: %w", s.Instance.Namespace, name, err)
	}
	return nil
}

// sameContent lets others add labels and annotations.
func sameContent(live, ours *corev1.ConfigMap) bool {
	return maps.Equal(live.Data, ours.Data) && maps.EqualFunc(live.BinaryData, ours.BinaryData, bytes.Equal) &&
		hasAll(live.Labels, ours.Labels) && hasAll(live.Annotations, ours.Annotations)
}

func hasAll(have, want map[string]string) bool {
	for key, value := range want {
		if have[key] != value {
			return false
		}
	}
	return true
}
