package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// maxChildren bounds the descendants that are returned, and maxDepth how far down they are looked for.
const (
	maxChildren = 200
	maxDepth    = 4
)

var (
	jobKind    = namespaced("batch", "Job", "jobs")
	secretKind = namespaced("", "Secret", "secrets")
	// operands are the kinds that an operator's object is likely to own, besides those of its own group.
	operands = []kube.Kind{
		namespaced("apps", "Deployment", "deployments"), namespaced("apps", "StatefulSet", "statefulsets"),
		namespaced("apps", "DaemonSet", "daemonsets"), namespaced("batch", "CronJob", "cronjobs"), replicaSetKind, jobKind, podKind,
		namespaced("", "Service", "services"), namespaced("", "PersistentVolumeClaim", "persistentvolumeclaims"),
		namespaced("", "ConfigMap", "configmaps"), secretKind,
	}
)

// Child is an object that descends from another, or a pod that a Service selects.
type Child struct {
	resource.ID
	// Depth is 0 for a child, and 1 for a grandchild.
	Depth   int
	Created time.Time
	Health  health.State
	// Message says why it is not healthy, and Facts how a pod or a ReplicaSet stands. Both are masked as in Explain.
	Message, Facts string
	Images         []string
}

// Family is an object's descendants, each below its owner and the newest first.
type Family struct {
	Children []Child
	// Cut says that there are more.
	Cut bool
}

// FamilyOf reads them, with at most one list for each kind. With an error, it returns what could be read.
func FamilyOf(ctx context.Context, client *kube.Client, rules health.Rules, live fields.Object) (Family, error) {
	s := search{client: client, rules: rules, root: live, lists: map[kube.Scope][]relative{}}
	if root, ok := decode[relative](resource.Encode(live)); ok {
		root.json = resource.Encode(live)
		s.descend(ctx, root, "", 0)
	}
	return s.Family, errors.Join(s.problems...)
}

// relative is an object's metadata. Its json is nil if that is all that was read.
type relative struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	json              []byte
}

type search struct {
	Family
	client   *kube.Client
	rules    health.Rules
	root     fields.Object
	served   []kube.Kind
	lists    map[kube.Scope][]relative
	problems []error
}

// descend takes the selector of an owner further up, if any has one, which lets all ReplicaSets share one list of pods.
func (s *search) descend(ctx context.Context, owner relative, selector string, depth int) {
	selector = cmp.Or(selector, selectorOf(owner))
	isService := owner.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Service"}
	if depth == maxDepth || isService && (depth > 0 || selector == "") {
		return
	}
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID }
	for _, kind := range s.kindsBelow(ctx, owner.GroupVersionKind().GroupKind()) {
		for _, found := range s.list(ctx, kube.Scope{Kind: kind, Namespace: owner.Namespace, Selector: selector}) {
			if !isService && !slices.ContainsFunc(found.OwnerReferences, isOwner) {
				continue
			}
			if s.Cut = len(s.Children) == maxChildren; s.Cut {
				return
			}
			s.add(ctx, kind, found, selector, depth)
		}
	}
}

func (s *search) add(ctx context.Context, kind kube.Kind, found relative, selector string, depth int) {
	id := resource.ID{Group: kind.Group, Kind: kind.Kind, Namespace: found.Namespace, Name: found.Name}
	child := Child{ID: id, Depth: depth, Created: found.CreationTimestamp.Time, Health: health.Healthy}
	// All that there is to know of these two is that they exist.
	if found.json == nil && kind != secretKind && kind.Kind != "ConfigMap" {
		var err error
		if found.json, err = s.client.Get(ctx, kind, id); err != nil || found.json == nil {
			child.Health = health.Unknown
		}
	}
	if live, err := resource.Decode(found.json); err == nil && live != nil {
		live["apiVersion"], live["kind"] = found.APIVersion, found.Kind
		s.judge(&child, live, found.json)
	}
	s.Children = append(s.Children, child)
	s.descend(ctx, found, selector, depth+1)
}

func (s *search) judge(child *Child, live fields.Object, data []byte) {
	verdict := s.rules.Judge(live)
	child.Health, child.Message, child.Images = verdict.State, verdict.Message, health.Images(live)
	switch child.GroupKind() {
	case podKind.GroupKind():
		if pod, ok := decode[corev1.Pod](data); ok {
			child.Facts, child.Message = podFacts(pod), cmp.Or(podsTrouble([]corev1.Pod{pod}), child.Message)
		}
	case replicaSetKind.GroupKind():
		set, _ := decode[struct {
			Spec   struct{ Replicas int }
			Status struct{ ReadyReplicas int }
		}](data)
		if child.Facts = fmt.Sprintf("%d of %d ready", set.Status.ReadyReplicas, set.Spec.Replicas); child.Health != health.Degraded {
			child.Message = "" // It would say the same.
		}
	}
	child.Message = fields.MaskText(child.Message, s.root, live)
}

func podFacts(pod corev1.Pod) string {
	ready, restarts := 0, int32(0)
	for _, container := range pod.Status.ContainerStatuses {
		if restarts += container.RestartCount; container.Ready {
			ready++
		}
	}
	facts := fmt.Sprintf("%d of %d containers ready", ready, len(pod.Spec.Containers))
	if restarts > 0 {
		facts += fmt.Sprintf(", restarts: %d", restarts)
	}
	if pod.Spec.NodeName != "" {
		facts += ", on " + pod.Spec.NodeName
	}
	return facts
}

// selectorOf is empty for all but a Service and the kinds that own pods.
func selectorOf(owner relative) string {
	kind := owner.GroupVersionKind().GroupKind()
	if kind == (schema.GroupKind{Kind: "Service"}) {
		service, _ := decode[corev1.Service](owner.json)
		return labels.Set(service.Spec.Selector).String()
	}
	if w, ok := decode[workload](owner.json); ok && slices.Contains(podOwners, kind) {
		if selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector); err == nil {
			return selector.String()
		}
	}
	return ""
}

func (s *search) kindsBelow(ctx context.Context, owner schema.GroupKind) []kube.Kind {
	isBuiltIn := !strings.Contains(owner.Group, ".") || strings.HasSuffix(owner.Group, ".k8s.io") && owner.Kind != "Gateway"
	switch {
	case owner == resource.Deployment:
		return []kube.Kind{replicaSetKind}
	case owner == schema.GroupKind{Group: "batch", Kind: "CronJob"}:
		return []kube.Kind{jobKind}
	case slices.Contains(podOwners, owner), owner == schema.GroupKind{Kind: "Service"}:
		return []kube.Kind{podKind}
	case isBuiltIn:
		return nil
	}
	if s.served == nil {
		s.served, _, _ = s.client.AllKinds(ctx) // The operands are worth showing without them.
	}
	ofGroup := slices.DeleteFunc(slices.Clone(s.served), func(kind kube.Kind) bool { return kind.Group != owner.Group || !kind.Namespaced })
	return append(ofGroup, operands...)
}

// list reads whole objects only where a selector keeps them few.
func (s *search) list(ctx context.Context, scope kube.Scope) []relative {
	if known, isKnown := s.lists[scope]; isKnown {
		return known
	}
	read := s.client.List
	if scope.Selector == "" {
		read = s.client.ListMetadata
	}
	items, err := read(ctx, scope)
	if err != nil {
		s.problems = append(s.problems, fmt.Errorf("cannot list %s: %w", scope.Kind.Resource, err))
	}
	var all []relative
	for _, item := range items {
		data := item.JSON()
		if found, ok := decode[relative](data); ok {
			if found.SetGroupVersionKind(scope.Kind.GroupVersionKind); scope.Selector != "" {
				found.json = data
			}
			all = append(all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b relative) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	s.lists[scope] = all
	return all
}
