package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
)

const (
	requestTimeout = 30 * time.Second
	// probeTime is how long the API server gets to take up a new configuration.
	probeTime = 5 * time.Second
)

// troubleBackoff spaces out failures, and repairs that do not hold.
var troubleBackoff = retry.Backoff{First: 250 * time.Millisecond, Last: time.Minute}

var configurationKind = kube.Kind{
	GroupVersionKind: registration.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
	Resource:         "validatingwebhookconfigurations",
}

// registrar keeps the certificate fresh, and the configuration as the guarded kinds need it.
type registrar struct {
	*Server
	cluster        *installation.Cluster
	instance       resource.Instance
	configurations registrationclient.ValidatingWebhookConfigurationInterface
	core           coreclient.CoreV1Interface
	guarded        atomic.Pointer[managed.Guarded]
	wake           chan struct{}

	user string
	// current is the stored certificate, and trusted the ones before it that may still be served.
	current identity
	trusted []byte
	// written is the configuration as the server last had it from us, and asked what it was made from.
	written, asked []registration.ValidatingWebhook
	// probed is the configuration that the last probe got through for.
	probed string
	// unreached says that the last probe did not get through.
	unreached bool
}

func newRegistrar(s *Server, cluster *installation.Cluster) (*registrar, error) {
	config := cluster.Client.Config()
	config.Timeout = requestTimeout
	registrations, err := registrationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	core, err := coreclient.NewForConfig(config)
	return &registrar{
		Server: s, cluster: cluster, instance: cluster.Store.Instance,
		configurations: registrations.ValidatingWebhookConfigurations(), core: core, wake: make(chan struct{}, 1),
	}, err
}

// Unregister removes what an earlier process with admission has left.
func Unregister(ctx context.Context, cluster *installation.Cluster) error {
	r, err := newRegistrar(nil, cluster)
	if err != nil {
		return err
	}
	// A daemon that may not even read one is not likely to have made one.
	if _, err = r.configurations.Get(ctx, r.name(), metav1.GetOptions{}); err == nil {
		err = r.configurations.Delete(ctx, r.name(), metav1.DeleteOptions{})
	} else if apierrors.IsForbidden(err) {
		return nil
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (r *registrar) name() string { return r.instance.Name("admission") }

func (r *registrar) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *registrar) run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() {
		r.cluster.Follow(ctx, func(v *managed.View) {
			if guarded, last := v.Guarded(), r.guarded.Load(); last == nil || !guarded.Equal(*last) {
				r.guarded.Store(&guarded)
				r.signal()
			}
		})
	})
	watches := kube.NewWatches(ctx, kube.Observer{Changed: r.onChange, Interrupted: func(*kube.Watch) { r.signal() }})
	defer watches.Wait()
	watches.Acquire(r.cluster.Client, kube.Scope{Kind: configurationKind, Selector: r.cluster.Store.Selector()})

	var due <-chan time.Time
	for troubled, troubles := (time.Time{}), 0; ; {
		select {
		case <-r.wake:
		case <-due:
		case <-ctx.Done():
			return
		}
		guarded := r.guarded.Load()
		if guarded == nil {
			continue
		}
		repaired, err := r.register(ctx, *guarded)
		if ctx.Err() != nil {
			return
		}
		setCoverage(r.cluster, *guarded, err)
		if due = time.After(time.Until(r.current.renewal(r.Lifetime))); err == nil && !repaired {
			continue
		}
		if time.Since(troubled) > 2*troubleBackoff.Last {
			if troubles = 0; err != nil {
				r.log.Error("admission is not in force, so block acts as revert; trying again", zap.Error(err))
			}
		}
		troubled, troubles = time.Now(), troubles+1
		if err != nil {
			due = time.After(0)
		}
		retry.Sleep(ctx, troubleBackoff.After(troubles))
	}
}

func (r *registrar) onChange(*kube.Watch, *kube.Item, kube.Change) { r.signal() }

// register reports whether it had to undo someone's change.
func (r *registrar) register(ctx context.Context, guarded managed.Guarded) (repaired bool, err error) {
	if err := r.identify(ctx); err != nil {
		return false, err
	}
	b := blueprint{
		Options: r.Options, instance: r.instance, user: r.user, token: r.current.Token,
		bundle: slices.Concat(r.current.Certificate, r.trusted), kinds: map[kube.Kind]bool{}, namespaces: guarded.Namespaces,
	}
	for gvk, blocked := range guarded.Kinds {
		kind, err := resolveOrGuess(ctx, r.cluster.Client, gvk)
		if b.kinds[kind] = blocked; err != nil {
			return false, err
		}
	}
	j := &judge{cluster: r.cluster, token: r.current.Token, kinds: map[schema.GroupResource]string{}}
	for kind := range b.kinds {
		j.kinds[schema.GroupResource{Group: kind.Group, Resource: kind.Resource}] = kind.Kind
	}
	if r.judge.Store(j); len(b.kinds) == 0 {
		r.certificate.Store(r.current.pair)
		return false, r.withdraw(ctx)
	}
	if repaired, err = r.enforce(ctx, b); err == nil {
		// Only now is the new certificate known to be trusted.
		r.certificate.Store(r.current.pair)
	}
	return repaired, err
}

var errUnreached = errors.New("the API server does not reach the webhook; " +
	"check --admission-url or the Service, and any firewall between them")

// enforce registers the entries, but leaves none in people's way that the API server would wait for in vain.
func (r *registrar) enforce(ctx context.Context, b blueprint) (repaired bool, err error) {
	keepsBlock := r.FailClosed && slices.ContainsFunc(r.written, failsClosed)
	isNew := false
	if r.written == nil {
		live, err := r.configurations.Get(ctx, r.name(), metav1.GetOptions{})
		if isNew = apierrors.IsNotFound(err); err != nil && !isNew {
			return false, fmt.Errorf("the webhook cannot be registered: %w", err)
		}
		keepsBlock = r.FailClosed && slices.ContainsFunc(live.Webhooks, failsClosed)
	}
	trial, trialProbe := b.trial(keepsBlock)
	if isNew || r.unreached {
		repaired, err = r.establish(ctx, trial, trialProbe)
	}
	if err == nil {
		webhooks, probe := b.webhooks()
		repaired, err = r.establish(ctx, webhooks, probe)
	}
	if r.unreached = errors.Is(err, errUnreached); !r.unreached {
		return repaired, err
	} else if keepsBlock {
		_, err = r.write(ctx, trial)
		return repaired, errors.Join(errUnreached, err)
	}
	return repaired, errors.Join(errUnreached, r.withdraw(ctx))
}

// establish writes the entries, and sees that the API server has taken them up and gets through.
func (r *registrar) establish(ctx context.Context, webhooks []registration.ValidatingWebhook, probe string) (repaired bool, err error) {
	if repaired, err = r.write(ctx, webhooks); err != nil {
		return repaired, fmt.Errorf("the webhook cannot be registered: %w", err)
	}
	getsThrough := func(ctx context.Context) bool {
		return isAnswered(ctx, r.core.ConfigMaps(r.instance.Namespace), probe, probeTime)
	}
	if r.probe.Store(&getsThrough); r.probed != probe || repaired {
		if r.probed = ""; !getsThrough(ctx) {
			return repaired, errUnreached
		}
	}
	r.probed = probe
	return repaired, nil
}

func (r *registrar) withdraw(ctx context.Context) error {
	r.written, r.asked, r.probed = nil, nil, ""
	r.probe.Store(nil)
	return Unregister(ctx, r.cluster)
}

// identify learns the daemon's user, and loads or renews the certificate.
func (r *registrar) identify(ctx context.Context) error {
	store, address := r.cluster.Store, r.addressFor(r.cluster.Client.Config().Host)
	if r.user == "" {
		stored, err := store.ReadIdentity(ctx)
		if err != nil {
			return err
		}
		if r.user = store.User(ctx); r.user == "" {
			return errors.New("the API server does not say who the daemon is, so its own writes could not be told apart; " +
				"admission needs Kubernetes 1.28")
		}
		r.current = parseIdentity(stored, r.host(r.instance))
		r.certificate.Store(r.current.pair)
	}
	if !time.Now().Before(r.current.renewal(r.Lifetime)) {
		next, err := r.current.renewed(r.host(r.instance), r.Lifetime)
		if next.Writer = address; err == nil {
			err = store.WriteIdentity(ctx, next.Identity)
		}
		if err != nil {
			return err
		}
		served := r.certificate.Load()
		if r.current, r.trusted = next, nil; served == nil || time.Until(served.Leaf.NotAfter) < time.Second {
			r.certificate.Store(next.pair)
		} else {
			r.trusted = encodeCertificate(served.Leaf.Raw)
		}
	}
	if moved := r.current.Identity; moved.Writer != address {
		moved.Writer = address
		if err := store.WriteIdentity(ctx, moved); err != nil {
			return err
		}
		r.current.Identity = moved
	}
	return nil
}

func (r *registrar) write(ctx context.Context, webhooks []registration.ValidatingWebhook) (repaired bool, err error) {
	live, err := r.configurations.Get(ctx, r.name(), metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if err != nil && !missing {
		return false, err
	}
	found := withoutAKS(live.Webhooks)
	if r.written == nil && !missing {
		r.written, r.asked = found, found // An earlier process wrote it, as far as can be told.
	}
	intact := !missing && live.Labels[resource.StateLabel] == r.instance.Label() && equality.Semantic.DeepEqual(found, r.written)
	if intact && equality.Semantic.DeepEqual(webhooks, r.asked) && live.Annotations[aksOptOut] != "" {
		return false, nil
	}
	namespace, err := r.core.Namespaces().Get(ctx, r.instance.Namespace, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	wanted := &registration.ValidatingWebhookConfiguration{Webhooks: webhooks, ObjectMeta: metav1.ObjectMeta{
		Name: r.name(), ResourceVersion: live.ResourceVersion, Labels: map[string]string{resource.StateLabel: r.instance.Label()},
		Annotations: map[string]string{aksOptOut: "true"},
		// It goes with Holdfast's namespace.
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}},
	}}
	entry := audit.Entry{
		Type: audit.Repair, Object: resource.ID{Group: configurationKind.Group, Kind: configurationKind.Kind, Name: r.name()},
	}
	if missing {
		entry.Message = "it was deleted, and has been restored"
		live, err = r.configurations.Create(ctx, wanted, metav1.CreateOptions{})
	} else {
		entry.Message, entry.Manager = "it was changed, and has been restored", latestManager(live.ManagedFields)
		live, err = r.configurations.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	if err != nil {
		return false, err
	}
	if repaired = r.written != nil && !intact; repaired {
		r.cluster.Journal.Record(entry)
	}
	r.written, r.asked = withoutAKS(live.Webhooks), webhooks
	return repaired, nil
}

func latestManager(entries []metav1.ManagedFieldsEntry) string {
	for _, entry := range slices.Backward(entries) {
		if entry.Manager != resource.Manager {
			return entry.Manager
		}
	}
	return ""
}

// isAnswered repeats a dry run until the configuration or policy that knows the label denies it.
func isAnswered(ctx context.Context, configMaps coreclient.ConfigMapInterface, label string, patience time.Duration) bool {
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "holdfast-probe-", Labels: map[string]string{probeLabel: label}}}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return retry.Backoff{First: 20 * time.Millisecond, Last: probeTime / 10}.Until(ctx, func(ctx context.Context) (bool, error) {
		_, err := configMaps.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), probeAnswer), nil
	}) == nil
}

// resolveOrGuess guesses for a kind whose CRD is gone, and may come back.
func resolveOrGuess(ctx context.Context, client *kube.Client, gvk schema.GroupVersionKind) (kube.Kind, error) {
	kind, err := client.Resolve(ctx, gvk)
	if errors.Is(err, kube.ErrUnknownKind) {
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		return kube.Kind{GroupVersionKind: gvk, Resource: plural.Resource}, nil
	}
	return kind, err
}
