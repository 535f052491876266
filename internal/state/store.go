// Package state keeps Holdfast's state in the cluster: inventories, applied
// records, status, overrides, history, requests, the keys and the writer's lease.
// docs/state.md describes the formats.
package state

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/kube"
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
	scanRecord      recordType = "scan"
	commandsRecord  recordType = "commands"
	comparedRecord  recordType = "compared"
)

// Store reads and writes one instance's state. Only the holder of the lease may
// write anything but a request.
type Store struct {
	Instance resource.Instance
	// OnLease, if set, hears why the server refuses the lease that Lead seeks or holds, and nil whenever it does not.
	OnLease func(refusal error)

	core     coreclient.CoreV1Interface
	leases   coordinationclient.LeasesGetter
	reviews  authenticationclient.SelfSubjectReviewsGetter
	identity string
	fence    *fence
	clock    *kube.Clock
	pulse    pulse
	// key is what Sealer read or stored.
	key []byte

	// tracked holds a *trackedConfigMap by name.
	tracked sync.Map
	*chartSecrets
}

// NewStore returns a store. It makes no request.
func NewStore(config *rest.Config, instance resource.Instance) (*Store, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS, config.UserAgent, config.WarningHandlerWithContext = requestTimeout, -1, resource.Manager, rest.NoWarnings{}
	fence, clock := &fence{}, &kube.Clock{}
	core, coreErr := coreclient.NewForConfig(fence.guard(config))
	leases, leasesErr := coordinationclient.NewForConfig(clock.Follow(config))
	reviews, reviewsErr := authenticationclient.NewForConfig(config)
	if err := cmp.Or(coreErr, leasesErr, reviewsErr); err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	s := &Store{Instance: instance, core: core, leases: leases, reviews: reviews, identity: newIdentity(), fence: fence, clock: clock}
	s.chartSecrets = newChartSecrets(s)
	return s, nil
}

// Of returns the store of another cluster in the same namespace, for reading and for requests.
func (s *Store) Of(cluster string) *Store {
	other := &Store{
		Instance: s.Instance, core: s.core, leases: s.leases, reviews: s.reviews, identity: s.identity, fence: s.fence, clock: s.clock,
	}
	other.Instance.Cluster, other.chartSecrets = cluster, newChartSecrets(other)
	return other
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

func (s *Store) secrets() coreclient.SecretInterface { return s.core.Secrets(s.Instance.Namespace) }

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

// upsert creates or updates an object. It saves a request if it is told rightly whether that exists.
func upsert[T any](ctx context.Context, client interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}, object T, exists bool) (stored T, err error) {
	for range 2 {
		if exists {
			stored, err = client.Update(ctx, object, metav1.UpdateOptions{})
		} else {
			stored, err = client.Create(ctx, object, metav1.CreateOptions{})
		}
		if exists = !exists; !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	return stored, err
}
