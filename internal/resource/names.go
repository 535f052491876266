package resource

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
)

// shortNames are those of Kubernetes' own kinds. A custom kind's are known only to its cluster.
const shortNames = " cj=CronJob cm=ConfigMap crd=CustomResourceDefinition crds=CustomResourceDefinition csr=CertificateSigningRequest " +
	"deploy=Deployment ds=DaemonSet ep=Endpoints hpa=HorizontalPodAutoscaler ing=Ingress limits=LimitRange netpol=NetworkPolicy " +
	"no=Node ns=Namespace pc=PriorityClass pdb=PodDisruptionBudget po=Pod pv=PersistentVolume pvc=PersistentVolumeClaim " +
	"quota=ResourceQuota rc=ReplicationController rs=ReplicaSet sa=ServiceAccount sc=StorageClass sts=StatefulSet svc=Service " +
	"vac=VolumeAttributesClass "

// IsNamed reports whether KIND/NAME or KIND/NAMESPACE/NAME means the object.
func (id ID) IsNamed(text string) bool {
	kind, name, _ := strings.Cut(text, "/")
	return id.HasName(name) && id.HasKind(kind)
}

// HasName reports whether NAME or NAMESPACE/NAME is the object's.
func (id ID) HasName(text string) bool { return text == id.Name || text == id.Namespace+"/"+id.Name }

// HasKind reports whether kubectl would take the word for the object's kind: in any case, as a plural or a short name, and with
// or without a version and a group, as in deploy, Deployment.apps and deployments.v1.apps.
func (id ID) HasKind(word string) bool {
	word, group, hasGroup := strings.Cut(strings.ToLower(word), ".")
	if version, rest, _ := strings.Cut(group, "."); hasGroup && group != id.Group && (rest != id.Group || !isVersion(version)) {
		return false
	}
	plural, singular := meta.UnsafeGuessKindToResource(id.GroupKind().WithVersion(""))
	return word == singular.Resource || word == plural.Resource || strings.Contains(shortNames, " "+word+"="+id.Kind+" ")
}

func isVersion(text string) bool {
	return len(text) > 1 && text[0] == 'v' && '0' <= text[1] && text[1] <= '9'
}

// Spelling is a text that IsNamed takes for the object, and for none of another namespace or of another custom kind.
func (id ID) Spelling() string {
	kind := strings.ToLower(id.GroupKind().String())
	if id.Namespace == "" {
		return kind + "/" + id.Name
	}
	return kind + "/" + id.Namespace + "/" + id.Name
}
