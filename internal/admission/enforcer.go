package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	registration "k8s.io/api/admissionregistration/v1"
	authentication "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

var (
	policyKind = kube.Kind{
		GroupVersionKind: registration.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"), Resource: "validatingadmissionpolicies",
	}
	bindingKind = kube.Kind{
		GroupVersionKind: registration.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"),
		Resource:         "validatingadmissionpolicybindings",
	}
)

// policyName names both the policy and its binding.
func policyName(instance resource.Instance) string { return instance.Name("block") }

// enforcer keeps a member's policy as the view needs it.
type enforcer struct {
	cluster       *installation.Cluster
	registrations registrationclient.AdmissionregistrationV1Interface
	core          coreclient.CoreV1Interface
	reviews       authenticationclient.AuthenticationV1Interface
	watches       *kube.Watches

	user   string
	traits map[*plan.Record]traits
	served map[schema.GroupVersionKind]kube.Kind
	// written is what the member last got, and probed what it is known to enforce.
	written *registration.ValidatingAdmissionPolicySpec
	probed  string
	// absent says that the member is known to have no policy.
	absent bool
	// touched says that a watch has shown a change since the policy was last read.
	touched  atomic.Bool
	watching bool
}

// Enforce has a hub's member deny people's edits by itself, with a ValidatingAdmissionPolicy, which
// it keeps current until ctx ends. The policy stays, so it holds while the hub is down.
func Enforce(ctx context.Context, cluster *installation.Cluster) {
	e := &enforcer{cluster: cluster, served: map[schema.GroupVersionKind]kube.Kind{}}
	config := cluster.Client.Config()
	config.Timeout = requestTimeout
	var errs [3]error
	e.registrations, errs[0] = registrationclient.NewForConfig(config)
	e.core, errs[1] = coreclient.NewForConfig(config)
	e.reviews, errs[2] = authenticationclient.NewForConfig(config)
	if err := errors.Join(errs[:]...); err != nil {
		setCoverage(cluster, managed.Guarded{}, err)
		return
	}
	wake := make(chan struct{}, 1)
	signal := func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	onEvent := func(*kube.Watch) { e.touched.Store(true); signal() }
	e.watches = kube.NewWatches(ctx, kube.Observer{
		Interrupted: onEvent, Changed: func(w *kube.Watch, _ *kube.Item, _ kube.Change) { onEvent(w) },
	})
	defer e.watches.Wait()
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { cluster.Follow(ctx, func(*managed.View) { signal() }) })
	e.run(ctx, wake)
}

func (e *enforcer) run(ctx context.Context, wake <-chan struct{}) {
	for troubled, troubles := (time.Time{}), 0; ctx.Err() == nil; {
		v := e.cluster.View()
		repaired, err := e.enforce(ctx, v)
		if ctx.Err() != nil {
			return
		}
		e.cluster.Update(func(c *managed.Change) { c.NotePolicy(v, err, err == nil || e.absent) })
		if err != nil || repaired {
			if time.Since(troubled) > 2*troubleBackoff.Last {
				troubles = 0
			}
			troubled, troubles = time.Now(), troubles+1
			// An unlock must not wait for the pause.
			pause, cancel := context.WithTimeout(ctx, troubleBackoff.After(troubles))
			_, _ = e.cluster.Await(pause, func(now *managed.View) bool { return !reflect.DeepEqual(now.Overrides, v.Overrides) })
			cancel()
			continue
		}
		select {
		case <-wake:
		case <-ctx.Done():
		}
	}
}

// enforce makes no request while the policy is as it should be. It reports whether it had to undo someone's change.
func (e *enforcer) enforce(ctx context.Context, v *managed.View) (repaired bool, err error) {
	p := policy{protection: protectionOf(v, e.learnTraits(v)), view: v}
	if !p.isNeeded {
		return false, e.withdraw(ctx)
	}
	if err := e.complete(ctx, &p); err != nil {
		return false, err
	}
	spec, probe := p.spec()
	if !e.touched.Swap(false) && e.probed == probe {
		return false, nil
	}
	wasProbed := e.probed == probe
	e.probed = ""
	if repaired, err = e.write(ctx, spec); apierrors.IsInvalid(err) {
		// An outdated policy would honour no unlock.
		err = errors.Join(err, e.withdraw(ctx))
	}
	if err != nil {
		return repaired, fmt.Errorf("the hub cannot set up a ValidatingAdmissionPolicy, which needs Kubernetes 1.30: %w",
			fields.MaskError(err))
	}
	if !e.watching {
		e.watching = true
		for _, kind := range []kube.Kind{policyKind, bindingKind} {
			e.watches.Acquire(e.cluster.Client, kube.Scope{Kind: kind, Name: policyName(v.Instance), MetadataOnly: true})
		}
	}
	if (!wasProbed || repaired) && !isAnswered(ctx, e.core.ConfigMaps(metav1.NamespaceDefault), probe, 2*probeTime) {
		return repaired, errors.New("the cluster does not enforce the ValidatingAdmissionPolicy " + policyName(v.Instance) +
			", or refuses the dry run of a ConfigMap in the namespace default by which the hub checks that")
	}
	e.probed = probe
	return repaired, nil
}

func (e *enforcer) learnTraits(v *managed.View) map[*plan.Record]traits {
	all := map[*plan.Record]traits{}
	for p := range v.Paths() {
		for obj := range p.Objects() {
			kind := obj.ID.GroupKind()
			if obj.IsApplied() && (p.Settings.Drift == config.DriftBlock || kind == resource.Autoscaler || kind == resource.CRD) {
				t, known := e.traits[obj.Record]
				if !known {
					t = traitsOf(obj.Record)
				}
				all[obj.Record] = t
			}
		}
	}
	e.traits = all
	return all
}

// complete adds what only the member can tell.
func (e *enforcer) complete(ctx context.Context, p *policy) error {
	if e.user == "" {
		review, err := e.reviews.SelfSubjectReviews().Create(ctx, &authentication.SelfSubjectReview{}, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("the cluster does not say who the hub is, so its own writes could not be told apart: %w",
				fields.MaskError(err))
		}
		e.user = review.Status.UserInfo.Username
	}
	for gvk := range p.kinds {
		if _, known := e.served[gvk]; !known {
			kind, err := resolveOrGuess(ctx, e.cluster.Client, gvk)
			if err != nil {
				return err
			}
			e.served[gvk] = kind
		}
		p.served = append(p.served, e.served[gvk])
	}
	slices.SortFunc(p.served, func(a, b kube.Kind) int { return cmp.Compare(a.String(), b.String()) })
	p.user = e.user
	return nil
}

func (e *enforcer) write(ctx context.Context, spec registration.ValidatingAdmissionPolicySpec) (repaired bool, err error) {
	instance := e.cluster.Store.Instance
	name := policyName(instance)
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{resource.StateLabel: instance.Label()}}
	policies, bindings := e.registrations.ValidatingAdmissionPolicies(), e.registrations.ValidatingAdmissionPolicyBindings()

	live, err := policies.Get(ctx, name, metav1.GetOptions{})
	repaired = e.written != nil && (apierrors.IsNotFound(err) || err == nil && !equality.Semantic.DeepEqual(live.Spec, *e.written))
	e.absent = apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && e.written == nil
	if apierrors.IsNotFound(err) {
		_, err = policies.Create(ctx, &registration.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
	} else if err == nil && !equality.Semantic.DeepEqual(live.Spec, spec) {
		// A patch, since the controller manager writes the status just after each change.
		patch, _ := json.Marshal([]fields.Object{{"op": "replace", "path": "/spec", "value": spec}}) // It always encodes.
		_, err = policies.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return false, err
	}
	wasBound := e.written != nil
	e.absent = false

	bound := registration.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name, ValidationActions: []registration.ValidationAction{registration.Deny},
	}
	binding, err := bindings.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		repaired = repaired || wasBound
		_, err = bindings.Create(ctx, &registration.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: bound}, metav1.CreateOptions{})
	} else if err == nil && !equality.Semantic.DeepEqual(binding.Spec, bound) {
		repaired, binding.Spec = true, bound
		_, err = bindings.Update(ctx, binding, metav1.UpdateOptions{})
	}
	if e.written = nil; err != nil {
		return false, err
	}
	if e.written = &spec; repaired {
		e.cluster.Journal.Record(audit.Entry{
			Type: audit.Repair, Object: resource.ID{Group: policyKind.Group, Kind: policyKind.Kind, Name: name},
			Message: "it or its binding was changed or deleted, and has been restored",
		})
	}
	return repaired, nil
}

func (e *enforcer) withdraw(ctx context.Context) error {
	if e.absent {
		return nil
	}
	e.written, e.probed = nil, ""
	err := RemovePolicy(ctx, e.cluster.Client, e.cluster.Store.Instance)
	e.absent = err == nil
	return err
}

// RemovePolicy removes a member's policy, if it has one.
func RemovePolicy(ctx context.Context, client *kube.Client, instance resource.Instance) error {
	for _, kind := range []kube.Kind{bindingKind, policyKind} {
		id := resource.ID{Group: kind.Group, Kind: kind.Kind, Name: policyName(instance)}
		live, err := client.Read(ctx, kind, id)
		if live != nil {
			err = client.Delete(ctx, kind, id, live)
		} else if apierrors.IsForbidden(err) {
			continue // A hub that may not even read one is not likely to have made one.
		}
		if err != nil {
			return err
		}
	}
	return nil
}
