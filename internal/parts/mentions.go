package parts

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// referrers are the kinds whose references kustomize follows.
var referrers = []string{
	"APIService", "ClusterRole", "ClusterRoleBinding", "CronJob", "DaemonSet", "Deployment", "HorizontalPodAutoscaler", "Ingress", "Job",
	"MutatingWebhookConfiguration", "Node", "PersistentVolume", "PersistentVolumeClaim", "Pod", "PodTemplate", "ReplicaSet",
	"ReplicationController", "Role", "RoleBinding", "Service", "ServiceAccount", "StatefulSet", "StorageClass",
	"ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
}

// referrals are the types to which it follows them, each with the last two keys of the fields that can name one.
var referrals = []struct {
	resid.Gvk
	fields string
}{
	{resid.Gvk{Kind: "Deployment"}, "scaleTargetRef/name"},
	{resid.Gvk{Kind: "ReplicaSet"}, "scaleTargetRef/name"},
	{resid.Gvk{Kind: "ReplicationController"}, "scaleTargetRef/name"},
	{resid.Gvk{Kind: "StatefulSet"}, "scaleTargetRef/name"},
	{resid.Gvk{Version: "v1", Kind: "ConfigMap"}, `configMap/name configMapKeyRef/name configMapRef/name configSource/configMap
		rules/resourceNames annotations/nginx.ingress.kubernetes.io/fastcgi-params-configmap`},
	{resid.Gvk{Version: "v1", Kind: "Secret"}, `secret/name secret/secretName secretKeyRef/name secretRef/name tls/secretName
		imagePullSecrets/name azureFile/secretName rules/resourceNames
		parameters/adminSecretName parameters/secretName parameters/secretRef parameters/userSecretName
		annotations/ingress.kubernetes.io/auth-secret annotations/nginx.ingress.kubernetes.io/auth-secret
		annotations/nginx.ingress.kubernetes.io/auth-tls-secret`},
	{resid.Gvk{Version: "v1", Kind: "Service"}, "service/name spec/serviceName backend/serviceName clientConfig/service"},
	{resid.Gvk{Version: "v1", Kind: "ServiceAccount"}, "spec/serviceAccountName /subjects"},
	{resid.Gvk{Version: "v1", Kind: "PersistentVolume"}, "spec/volumeName rules/resourceNames"},
	{resid.Gvk{Version: "v1", Kind: "PersistentVolumeClaim"}, "persistentVolumeClaim/claimName"},
	{resid.Gvk{Group: "rbac.authorization.k8s.io", Kind: "Role"}, "roleRef/name"},
	{resid.Gvk{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}, "roleRef/name"},
	{resid.Gvk{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass"}, "spec/storageClassName"},
	{resid.Gvk{Group: "scheduling.k8s.io", Version: "v1", Kind: "PriorityClass"}, "spec/priorityClassName"},
	{resid.Gvk{Group: "networking.k8s.io/v1", Version: "v1", Kind: "IngressClass"}, "spec/ingressClassName"}, // The group is kustomize's.
	{resid.Gvk{Group: "admissionregistration.k8s.io", Kind: "ValidatingAdmissionPolicy"}, "spec/policyName"},
}

type field struct{ parent, key string }

// referralsOf holds indexes of referrals.
var referralsOf = sync.OnceValue(func() map[field][]int {
	byField := map[field][]int{}
	for i, referral := range referrals {
		for name := range strings.FieldsSeq(referral.fields) {
			parent, key, _ := strings.Cut(name, "/")
			byField[field{parent, key}] = append(byField[field{parent, key}], i)
		}
	}
	return byField
})

// referral returns the object's index in referrals, or -1.
func (o *Object) referral() int {
	for i := range referrals {
		if referrals[i].Kind == o.Kind && o.gvk().IsSelected(&referrals[i].Gvk) {
			return i
		}
	}
	return -1
}

// Reference is a search that kustomize may have made for one of a part's objects.
type Reference struct {
	Referral int
	Name     string
	// Mapping says that the field also takes a namespace, and In is the one that it gives, if any.
	Mapping bool
	In      string
	// These are the referrer's.
	Scope, Prefixes, Suffixes string
	// Subjects lists with commas the other scopes that a RoleBinding may see.
	Subjects string
}

// mention is the value of a field that can name an object.
type mention struct {
	referrals []int
	name, in  string
	mapping   bool
}

func appendMentions(mentions []mention, kind, parent, key string, value *kyaml.Node) []mention {
	referrals := referralsOf()[field{parent, key}]
	if referrals == nil || !slices.Contains(referrers, kind) {
		return mentions
	}
	values := []*kyaml.Node{value}
	if value.Kind == kyaml.SequenceNode {
		values = value.Content
	}
	for _, value := range values {
		if value.Kind != kyaml.MappingNode {
			mentions = append(mentions, mention{referrals: referrals, name: value.Value})
			continue
		}
		name, namespace := kyaml.NewRNode(value).Field("name"), kyaml.NewRNode(value).Field("namespace")
		if name == nil {
			continue
		}
		m := mention{referrals: referrals, name: name.Value.YNode().Value, mapping: true}
		if namespace == nil || namespace.Value.IsTaggedNull() {
			mentions = append(mentions, m)
		}
		if namespace != nil {
			m.in = cmp.Or(namespace.Value.YNode().Value, resid.DefaultNamespace)
			mentions = append(mentions, m)
		}
	}
	return mentions
}

// finder gathers a part's references. It sees the fields only after kustomize has changed them, so it adds all that they may have held.
type finder struct {
	// renamed holds by their names the objects that can be referred to.
	renamed    map[string][]*Object
	references []Reference
	seen       map[Reference]bool
}

func newFinder(objects []Object) *finder {
	f := &finder{renamed: map[string][]*Object{}, seen: map[Reference]bool{}}
	for i := range objects {
		if o := &objects[i]; o.Names != "" && o.referral() >= 0 {
			f.renamed[o.Name] = append(f.renamed[o.Name], o)
		}
	}
	return f
}

func (f *finder) add(referrer *Object, mentions []mention) {
	var found []Reference
	var subjects []string
	for _, m := range mentions {
		names, namespaces := f.before(m)
		for _, in := range namespaces {
			if referrer.Kind == "RoleBinding" && in != "" && in != referrer.Scope && !slices.Contains(subjects, in) {
				subjects = append(subjects, in)
			}
			for _, name := range names {
				for _, referral := range m.referrals {
					found = append(found, Reference{Referral: referral, Name: name, Mapping: m.mapping, In: in})
				}
			}
		}
	}
	for _, r := range found {
		r.Scope, r.Prefixes, r.Suffixes, r.Subjects = referrer.Scope, referrer.Prefixes, referrer.Suffixes, strings.Join(subjects, ",")
		if !f.seen[r] {
			f.references, f.seen[r] = append(f.references, r), true
		}
	}
}

// before returns the names and namespaces that a field may have held. Kustomize can change one field several times.
func (f *finder) before(m mention) (names, namespaces []string) {
	names, namespaces = []string{m.name}, []string{m.in}
	for i := 0; i < len(names); i++ {
		for _, o := range f.renamed[names[i]] {
			if !slices.Contains(m.referrals, o.referral()) {
				continue
			}
			for _, name := range o.earlier() {
				names = withItem(names, name)
			}
			if m.mapping {
				namespaces = withItem(withItem(withItem(namespaces, ""), o.firstScope()), o.Scope)
			}
		}
	}
	return names, namespaces
}

func withItem[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
