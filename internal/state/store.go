// Package state keeps Holdfast's state in the cluster: inventories, applied
// records, status, overrides, history, requests, the keys and the writer's lease.
// docs/state.md describes the formats.
package state

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	// Format is the version of all stored formats that this release writes.
	Format = 1

	recordLabel      = resource.Prefix + "record"
	formatAnnotation = resource.Prefix + "format"

	requestTimeout = 30 * time.Second
)

// recordType is the value of recordLabel.
type recordType string

const (
	inventoryRecord recordType = "inventory"
	appliedRecord   recordType = "applied"
	statusRecord    recordType = "status"
	requestRecord   recordType = "request"
	keyRecord       recordType = "key"
	overridesRecord recordType = "overrides"
	historyRecord   recordType = "history"
	admissionRecord recordType = "admission"
	generatedRecord recordType = "generated"
	terraformRecord recordType = "terraform"
	commandsRecord  recordType = "commands"
)

// Store reads and writes one instance's state. Only the holder of the lease may
// write anything but a request.
type Store struct {
	Instance resource.Instance
	core     coreclient.CoreV1Interface
	leases   coordinationclient.LeasesGetter
	reviews  authenticationclient.SelfSubjectReviewsGetter
	identity string
	fence    *fence
	// key is what Sealer read or stored.
	key []byte

	mu    sync.Mutex
	slots map[string]*slot

	// generating guards generated, which holds the data of the charts' Secrets that we read or wrote, by name.
	generating sync.Mutex
	generated  map[string]map[string][]byte
}

// slot is one ConfigMap as we last read or wrote it.
type slot struct {
	mu     sync.Mutex
	stored *corev1.ConfigMap
	// doubtful says that the cluster may hold something else, after a write that got no answer.
	doubtful bool
}

// NewStore returns a store. It makes no request.
func NewStore(config *rest.Config, instance resource.Instance) (*Store, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS, config.UserAgent, config.WarningHandlerWithContext = requestTimeout, -1, resource.Manager, rest.NoWarnings{}
	fence := &fence{}
	core, coreErr := coreclient.NewForConfig(fence.guard(config))
	leases, leasesErr := coordinationclient.NewForConfig(config)
	reviews, reviewsErr := authenticationclient.NewForConfig(config)
	if err := cmp.Or(coreErr, leasesErr, reviewsErr); err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	return &Store{Instance: instance, core: core, leases: leases, reviews: reviews, identity: newIdentity(), fence: fence, slots: map[string]*slot{}, generated: map[string]map[string][]byte{}}, nil
}

// Of returns the store of another cluster in the same namespace, for reading and for requests.
func (s *Store) Of(cluster string) *Store {
	return &Store{
		Instance: resource.Instance{Namespace: s.Instance.Namespace, Cluster: cluster}, core: s.core, leases: s.leases, reviews: s.reviews,
		identity: s.identity, fence: s.fence, slots: map[string]*slot{}, generated: map[string]map[string][]byte{},
	}
}

// Events returns the client for Events.
func (s *Store) Events() coreclient.EventsGetter { return s.core }

// Selector selects the instance's state.
func (s *Store) Selector() string { return resource.StateLabel + "=" + s.Instance.Label() }

// EnsureNamespace creates the state's namespace if it is missing.
func (s *Store) EnsureNamespace(ctx context.Context) error {
	_, err := s.core.Namespaces().Get(ctx, s.Instance.Namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Instance.Namespace}}
		_, err = s.core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	} else if apierrors.IsForbidden(err) {
		return nil // Rights inside the namespace are enough if it exists.
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("find or create namespace %s: %w", s.Instance.Namespace, err)
	}
	return nil
}

// ClusterID tells clusters of one name apart. It is empty where the rights do not reach kube-system.
func (s *Store) ClusterID(ctx context.Context) (string, error) {
	namespace, err := s.core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read namespace %s: %w", metav1.NamespaceSystem, err)
	}
	return string(namespace.UID), nil
}

func (s *Store) configMaps() coreclient.ConfigMapInterface {
	return s.core.ConfigMaps(s.Instance.Namespace)
}

func (s *Store) mark(meta *metav1.ObjectMeta, kind recordType) {
	meta.Namespace = s.Instance.Namespace
	metav1.SetMetaDataLabel(meta, resource.StateLabel, s.Instance.Label())
	metav1.SetMetaDataLabel(meta, recordLabel, string(kind))
	metav1.SetMetaDataAnnotation(meta, formatAnnotation, strconv.Itoa(Format))
}

// NewerFormatError refuses state that a later release wrote.
type NewerFormatError struct {
	Name   string
	Format int
}

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("%s is in format %d, and this release reads up to %d; upgrade holdfast", e.Name, e.Format, Format)
}

func checkFormat(meta metav1.ObjectMeta) error {
	if format, _ := strconv.Atoi(meta.Annotations[formatAnnotation]); format > Format {
		return &NewerFormatError{Name: meta.Namespace + "/" + meta.Name, Format: format}
	}
	return nil
}

func (s *Store) slot(name string) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots[name] == nil {
		s.slots[name] = &slot{}
	}
	return s.slots[name]
}

// put writes a ConfigMap, unless the cluster is known to hold the same.
func (s *Store) put(ctx context.Context, configMap *corev1.ConfigMap, kind recordType) error {
	s.mark(&configMap.ObjectMeta, kind)
	slot := s.slot(configMap.Name)
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.stored != nil && !slot.doubtful && sameContent(slot.stored, configMap) {
		return nil
	}
	return s.write(ctx, slot, configMap)
}

func (s *Store) write(ctx context.Context, slot *slot, configMap *corev1.ConfigMap) error {
	configMap.ResourceVersion, configMap.UID = "", ""
	// An empty entry turns field tracking off, which would repeat every key.
	configMap.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	update := func() (*corev1.ConfigMap, error) {
		return s.configMaps().Update(ctx, configMap, metav1.UpdateOptions{})
	}
	create := func() (*corev1.ConfigMap, error) {
		return s.configMaps().Create(ctx, configMap, metav1.CreateOptions{})
	}
	first, second := update, create
	if slot.stored == nil {
		first, second = create, update
	}
	stored, err := first()
	if apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		stored, err = second()
	}
	if slot.doubtful = err != nil; slot.doubtful {
		return fmt.Errorf("write ConfigMap %s/%s: %w", configMap.Namespace, configMap.Name, err)
	}
	stored.ManagedFields = nil
	slot.stored = stored
	return nil
}

func (s *Store) remove(ctx context.Context, name string) error {
	slot := s.slot(name)
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.stored == nil && !slot.doubtful {
		return nil
	}
	err := s.configMaps().Delete(ctx, name, metav1.DeleteOptions{})
	slot.stored, slot.doubtful = nil, err != nil && !apierrors.IsNotFound(err)
	if slot.doubtful {
		return fmt.Errorf("delete ConfigMap %s/%s: %w", s.Instance.Namespace, name, err)
	}
	return nil
}

// Repair writes a ConfigMap again if someone else deleted or changed it. Live is
// what a watch shows, or nil. It reports whether there was damage.
func (s *Store) Repair(ctx context.Context, name string, live *corev1.ConfigMap) (bool, error) {
	slot := s.slot(name)
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.stored == nil {
		return false, nil
	}
	if live != nil {
		if order, err := resourceversion.CompareResourceVersion(live.ResourceVersion, slot.stored.ResourceVersion); err == nil && order <= 0 {
			return false, nil
		}
	}
	live, err := s.configMaps().Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("read ConfigMap %s/%s: %w", s.Instance.Namespace, name, err)
	}
	if err == nil && (slot.doubtful || sameContent(live, slot.stored)) {
		return false, nil
	}
	if err := checkFormat(live.ObjectMeta); err != nil {
		return false, err
	}
	return true, s.write(ctx, slot, slot.stored.DeepCopy())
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
