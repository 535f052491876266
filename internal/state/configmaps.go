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
}

func (s *Store) configMap(name string) *trackedConfigMap {
	tracked, _ := s.tracked.LoadOrStore(name, &trackedConfigMap{store: s, name: name})
	return tracked.(*trackedConfigMap)
}

// put writes a ConfigMap, unless the cluster is known to hold the same.
func (s *Store) put(ctx context.Context, configMap *corev1.ConfigMap, kind recordType) error {
	s.mark(&configMap.ObjectMeta, kind)
	return s.configMap(configMap.Name).put(ctx, configMap)
}

// Repair writes a ConfigMap again if someone else deleted or changed it. Live is
// what a watch shows, or nil. It reports whether there was damage.
func (s *Store) Repair(ctx context.Context, name string, live *corev1.ConfigMap) (bool, error) {
	return s.configMap(name).repair(ctx, live)
}

func (t *trackedConfigMap) loaded(configMap *corev1.ConfigMap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	configMap.ManagedFields, t.stored = nil, configMap
}

func (t *trackedConfigMap) put(ctx context.Context, configMap *corev1.ConfigMap) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stored != nil && !t.unconfirmed && sameContent(t.stored, configMap) {
		return nil
	}
	return t.write(ctx, configMap)
}

// update writes what change makes of the stored ConfigMap, and reports whether it did. For both, nil stands for none.
func (t *trackedConfigMap) update(ctx context.Context, change func(*corev1.ConfigMap) (*corev1.ConfigMap, error)) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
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

func (t *trackedConfigMap) remove(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stored == nil && !t.unconfirmed {
		return nil
	}
	err := t.store.deleteConfigMap(ctx, t.name)
	t.stored, t.unconfirmed = nil, err != nil
	return err
}

func (t *trackedConfigMap) repair(ctx context.Context, watched *corev1.ConfigMap) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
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
