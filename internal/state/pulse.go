package state

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const pulseAnnotation = resource.Prefix + "pulse"

type pulse struct {
	mu    sync.Mutex
	value status.Pulse
}

func (p *pulse) edit(change func(*status.Pulse)) status.Pulse {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.value)
	return p.value
}

// Pulse returns this process's pulse. It makes no request.
func (s *Store) Pulse() status.Pulse { return s.pulse.edit(func(*status.Pulse) {}) }

// NoteFetch tells the pulse that Git has just been read.
func (s *Store) NoteFetch() {
	s.pulse.edit(func(p *status.Pulse) { p.Fetched = time.Now().UTC().Truncate(time.Second) })
}

// NoteDelivery tells the pulse how the webhook has answered.
func (s *Store) NoteDelivery(delivery status.Delivery) {
	s.pulse.edit(func(p *status.Pulse) { p.Note(delivery) })
}

// Writer is what the lease tells of the process that holds it, or last held it.
type Writer struct {
	// Holder is empty if nobody has renewed the lease lately.
	Holder string
	status.Pulse
	// Now is the present by the writer's clock, which has dated the pulse and the state.
	Now time.Time
}

// Writer reads the lease.
func (s *Store) Writer(ctx context.Context) (Writer, error) {
	lease, err := s.leases.Leases(s.Instance.Namespace).Get(ctx, s.Instance.Name("writer"), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && lease.Spec.RenewTime == nil {
		return Writer{Now: s.clock.Now()}, nil
	} else if err != nil {
		return Writer{Now: s.clock.Now()}, fmt.Errorf("read the lease in namespace %s: %w", s.Instance.Namespace, err)
	}
	return Writer{Holder: s.holderOf(lease), Pulse: pulseIn(lease), Now: lease.Spec.RenewTime.Add(s.Since(renewedAt(lease)))}, nil
}

func pulseIn(lease *coordinationv1.Lease) (stored status.Pulse) {
	_ = json.Unmarshal([]byte(lease.Annotations[pulseAnnotation]), &stored) // The next renewal replaces what cannot be read.
	return stored
}

// pulsingLeases adds the pulse to each renewal.
type pulsingLeases struct {
	coordinationclient.LeaseInterface
	pulse *pulse
}

func (l pulsingLeases) Leases(string) coordinationclient.LeaseInterface { return l }

func (l pulsingLeases) Update(ctx context.Context, lease *coordinationv1.Lease, o metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	encoded, err := json.Marshal(l.pulse.edit(func(p *status.Pulse) { p.Merge(pulseIn(lease)) }))
	if err == nil { // The lease matters more than the pulse.
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, pulseAnnotation, string(encoded))
	}
	return l.LeaseInterface.Update(ctx, lease, o)
}
