package plan

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// A deletion, and a write that leads to one, is judged by all that goes with it. This file says what
// is data that Git cannot bring back.

const snapshots = "snapshot.storage.k8s.io"

// HoldsData reports whether to delete the object is to delete a volume, or a snapshot of one.
func HoldsData(id resource.ID) bool {
	return id.GroupKind() == resource.PersistentVolumeClaim || id.GroupKind() == resource.PersistentVolume ||
		id.Group == snapshots && (id.Kind == "VolumeSnapshot" || id.Kind == "VolumeSnapshotContent")
}

// IsContainer reports whether the object is a Namespace or CRD, whose deletion is that of all in it.
func IsContainer(id resource.ID) bool {
	return id.GroupKind() == resource.Namespace || id.GroupKind() == resource.CRD
}

// IsCustom reports whether the object is of a kind that Kubernetes does not come with.
func IsCustom(id resource.ID) bool {
	return !scheme.Scheme.IsGroupRegistered(id.Group) && id.Group != resource.CRD.Group && id.Group != "apiregistration.k8s.io"
}

// secretMakers are the kinds whose Secrets come back when they do, from Git or from a store of their own.
var secretMakers = []string{"ServiceAccount", "SealedSecret", "SopsSecret", "ExternalSecret", "Certificate"}

// IsOwnedData reports whether an object that goes with its owners is a loss of its own.
func IsOwnedData(id resource.ID, owners []metav1.OwnerReference) bool {
	ownedBy := func(matches func(metav1.OwnerReference) bool) bool { return slices.ContainsFunc(owners, matches) }
	switch id.GroupKind() {
	case resource.Secret:
		return !ownedBy(func(owner metav1.OwnerReference) bool { return slices.Contains(secretMakers, owner.Kind) })
	case resource.PersistentVolumeClaim:
		// An ephemeral volume is named after its Pod, and is lost with any restart.
		return !ownedBy(func(owner metav1.OwnerReference) bool {
			return owner.Kind == "Pod" && strings.HasPrefix(id.Name, owner.Name+"-")
		})
	}
	return HoldsData(id) || IsContainer(id)
}

// cascadeOf says what another tool's finalizer would delete with the object, or returns "".
func cascadeOf(id resource.ID, live fields.Object) string {
	spec := resource.Map(live, "spec")
	for _, finalizer := range (&unstructured.Unstructured{Object: live}).GetFinalizers() {
		switch isFlux := finalizer == "finalizers.fluxcd.io" && spec["suspend"] != true; {
		case strings.HasPrefix(finalizer, "resources-finalizer.argocd.argoproj.io"):
			return "all that Argo CD deployed for it"
		case isFlux && id.Kind == "HelmRelease":
			return "its Helm release"
		case isFlux && id.Kind == "Kustomization" && spec["deletionPolicy"] != "Orphan" &&
			(spec["prune"] == true || spec["deletionPolicy"] == "Delete"):
			return "all that Flux deployed for it"
		case finalizer == "finalizer.managedresource.crossplane.io" && spec["deletionPolicy"] != "Orphan":
			return "the resource that Crossplane made for it"
		}
	}
	return ""
}

// UnrestorableKeys lists the keys of a Secret, or of a ConfigMap that Git declares empty, whose live value Git never had.
// The record may be nil, and so may next, which is a manifest that is to take the object's place.
func UnrestorableKeys(id resource.ID, live, next fields.Object, record *Record, sealer fields.Sealer) (keys []string) {
	if id.GroupKind() != resource.Secret && id.GroupKind() != resource.ConfigMap ||
		live["type"] == string(corev1.SecretTypeServiceAccountToken) {
		return nil
	}
	var before fields.Object
	if record != nil {
		before, _ = resource.Decode(record.Declared) // Without it, more keys count.
	}
	differ := fields.Differ{Ownership: fields.OwnershipOf(live), Sealer: sealer.For(id.Key())}
	for _, field := range []string{"data", "binaryData"} {
		for key, value := range resource.Map(live, field) {
			path := fields.Keys(field, key)
			holdsIt := func(manifest fields.Object) bool {
				declared, found := fields.Get(manifest, path)
				return found && differ.Same(path, declared, value)
			}
			// A record is dropped just before its object is deleted, so a crash can leave only managedFields to tell.
			applied := holdsIt(before) || record == nil && slices.ContainsFunc(differ.Ownership.Locate(live, path).Writers, drift.IsOwn)
			if value != "" && !applied && !holdsIt(next) && slices.ContainsFunc(drift.Irreplaceable(id, before), path.Within) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys
}

var (
	whenScaled    = fields.Keys("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
	reclaimPolicy = fields.Keys("spec", "persistentVolumeReclaimPolicy")
	firstOrdinal  = fields.Keys("spec", "ordinals", "start")
)

// volumesLostByWrite names the volumes that Kubernetes deletes when the object goes from live to next, or returns "".
func volumesLostByWrite(id resource.ID, live, next fields.Object) string {
	switch id.GroupKind() {
	case resource.StatefulSet:
		return claimsLostByScaling(id, live, next)
	case resource.PersistentVolume:
		deletes := func(obj fields.Object) bool {
			policy, _ := fields.Get(obj, reclaimPolicy)
			return policy == "Delete" || policy == "Recycle"
		}
		if resource.Text(live, "status", "phase") == "Released" && deletes(next) && !deletes(live) {
			return "the data of " + id.String() + ", whose claim is gone"
		}
	}
	return ""
}

func claimsLostByScaling(id resource.ID, live, next fields.Object) string {
	deletes := func(obj fields.Object) bool { policy, _ := fields.Get(obj, whenScaled); return policy == "Delete" }
	if !deletes(next) && !deletes(live) {
		return ""
	}
	number := func(obj fields.Object, path fields.Path, otherwise int64) int64 {
		value, _ := fields.Get(obj, path)
		if n, isNumber := value.(int64); isNumber {
			return n
		}
		return otherwise
	}
	start, count := number(live, firstOrdinal, 0), number(live, drift.Replicas, 1)
	nextStart, nextCount := number(next, firstOrdinal, 0), number(next, drift.Replicas, count)
	templates, _ := resource.Map(live, "spec")["volumeClaimTemplates"].([]any)
	var lost []resource.ID
	// The ordinals that go lie below those that stay, or above them.
	for _, span := range [][2]int64{{start, min(start+count, nextStart)}, {max(start, nextStart+nextCount), start + count}} {
		for ordinal := span[0]; ordinal < min(span[1], span[0]+maxNamedOrdinals); ordinal++ {
			for _, item := range templates {
				template, _ := item.(fields.Object)
				name := fmt.Sprintf("%s-%s-%d", resource.Text(template, "metadata", "name"), id.Name, ordinal)
				lost = append(lost, resource.ID{Kind: resource.PersistentVolumeClaim.Kind, Namespace: id.Namespace, Name: name})
			}
		}
	}
	return Enumerate(lost)
}

// maxNamedOrdinals bounds the work that a count of billions would cause.
const maxNamedOrdinals = 10_000

// volumesLostByRevert names the volumes that would go if the difference were undone, or returns "".
func (d *decider) volumesLostByRevert(f drift.Finding) string {
	if d.Approved || !f.Path.Is(drift.Replicas) && !f.Path.Within(firstOrdinal[:2]) && !f.Path.Is(reclaimPolicy) {
		return ""
	}
	return volumesLostByWrite(d.id, d.Live, d.baseline)
}
