// Package diagnose says why a workload is unhealthy, from its pods and their Events.
package diagnose

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// timeout bounds all the requests for one explanation, which a path can do without.
const timeout = 10 * time.Second

var (
	podKind        = namespaced("", "Pod", "pods")
	eventKind      = namespaced("", "Event", "events")
	replicaSetKind = namespaced("apps", "ReplicaSet", "replicasets")

	podOwners = []schema.GroupKind{
		resource.Deployment, resource.StatefulSet, resource.Job, replicaSetKind.GroupKind(), {Group: "apps", Kind: "DaemonSet"},
	}
)

func namespaced(group, kind, plural string) kube.Kind {
	return kube.Kind{GroupVersionKind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, Resource: plural, Namespaced: true}
}

// workload holds what the kinds that own pods have in common.
type workload struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct{ Selector *metav1.LabelSelector }
	Status            struct {
		UpdateRevision string
		Conditions     []struct{ Type, Status, Message string }
	}
}

// Explain says in one line why a workload, a pod or a claim is unhealthy, and is to be called only for one that is. It returns ""
// for other kinds, if nothing is wrong yet, or if the client may not look. The line stays the same while the cause does, and has
// the cluster's own words masked and in the marks of fields.Quote. It takes up to three lists, in the object's namespace.
func Explain(ctx context.Context, client *kube.Client, live fields.Object) string {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r := reader{client: client, namespace: resource.Text(live, "metadata", "namespace")}
	var line string
	var pods []corev1.Pod
	switch kind := schema.FromAPIVersionAndKind(resource.Text(live, "apiVersion"), resource.Text(live, "kind")).GroupKind(); {
	case r.namespace == "":
	case kind == resource.PersistentVolumeClaim:
		line = claimTrouble(r.eventsOf(ctx, types.UID(resource.UID(live))))
	case kind == podKind.GroupKind():
		if pod, ok := decode[corev1.Pod](resource.Encode(live)); ok {
			line = r.explainPods(ctx, []corev1.Pod{pod}, nil)
		}
	case slices.Contains(podOwners, kind):
		if w, ok := decode[workload](resource.Encode(live)); ok {
			line, pods = r.explainWorkload(ctx, w)
		}
	}
	if line == "" {
		return ""
	}
	sensitive := []fields.Object{live}
	for _, pod := range pods {
		pod.APIVersion, pod.Kind = "v1", "Pod"
		data, _ := json.Marshal(pod) // What was decoded encodes.
		obj, _ := resource.Decode(data)
		sensitive = append(sensitive, obj)
	}
	return fields.MaskText(line, sensitive...)
}

type reader struct {
	client    *kube.Client
	namespace string
}

// explainWorkload also returns the pods that it looked at.
func (r reader) explainWorkload(ctx context.Context, w workload) (string, []corev1.Pod) {
	if line := replicaFailure(w); line != "" {
		return line, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil || selector.String() == "" {
		return "", nil
	}
	revisions := map[types.UID]int{w.UID: 0}
	if w.Kind == resource.Deployment.Kind {
		for _, set := range list[appsv1.ReplicaSet](ctx, r, replicaSetKind, selector.String()) {
			if metav1.IsControlledBy(&set, &w) {
				revisions[set.UID], _ = strconv.Atoi(set.Annotations["deployment.kubernetes.io/revision"])
			}
		}
	}
	pods := suspects(w, revisions, list[corev1.Pod](ctx, r, podKind, selector.String()))
	if w.Kind == resource.Deployment.Kind || w.Kind == replicaSetKind.Kind {
		return r.explainPods(ctx, pods, nil), pods // Their conditions already say what their Events would.
	}
	return r.explainPods(ctx, pods, []types.UID{w.UID}), pods
}

// explainPods reads Events only if the pods do not say enough. creators are the objects whose Events may tell of refused pods.
func (r reader) explainPods(ctx context.Context, pods []corev1.Pod, creators []types.UID) string {
	if line := podsTrouble(pods); line != "" {
		return line
	}
	subjects := creators
	for _, pod := range pods {
		subjects = append(subjects, pod.UID)
	}
	return eventsTrouble(pods, r.eventsOf(ctx, subjects...))
}

func (r reader) eventsOf(ctx context.Context, subjects ...types.UID) (events []corev1.Event) {
	if len(subjects) == 0 {
		return nil
	}
	items, _ := r.client.List(ctx, kube.Scope{Kind: eventKind, Namespace: r.namespace}) // What cannot be read explains nothing.
	for _, item := range items {
		// Most are about other objects, and are not worth decoding.
		if data := item.JSON(); slices.ContainsFunc(subjects, func(uid types.UID) bool { return bytes.Contains(data, []byte(uid)) }) {
			if event, ok := decode[corev1.Event](data); ok && slices.Contains(subjects, event.InvolvedObject.UID) {
				events = append(events, event)
			}
		}
	}
	return events
}

func list[T any](ctx context.Context, r reader, kind kube.Kind, selector string) (objects []T) {
	items, _ := r.client.List(ctx, kube.Scope{Kind: kind, Namespace: r.namespace, Selector: selector}) // As for Events.
	for _, item := range items {
		if obj, ok := decode[T](item.JSON()); ok {
			objects = append(objects, obj)
		}
	}
	return objects
}

func decode[T any](data []byte) (obj T, ok bool) {
	err := json.Unmarshal(data, &obj)
	return obj, err == nil
}
