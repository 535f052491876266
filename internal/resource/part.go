package resource

import "strings"

// shortKinds holds those of kubectl's short names that are not the start of their kind.
var shortKinds = [...][2]string{
	{"cj", "CronJob"}, {"cm", "ConfigMap"}, {"crd", "CustomResourceDefinition"}, {"ds", "DaemonSet"}, {"ep", "Endpoints"},
	{"hpa", "HorizontalPodAutoscaler"}, {"netpol", "NetworkPolicy"}, {"ns", "Namespace"}, {"pc", "PriorityClass"},
	{"pdb", "PodDisruptionBudget"}, {"pv", "PersistentVolume"}, {"pvc", "PersistentVolumeClaim"}, {"quota", "ResourceQuota"},
	{"rs", "ReplicaSet"}, {"sa", "ServiceAccount"}, {"sc", "StorageClass"}, {"sts", "StatefulSet"}, {"svc", "Service"},
}

// HasPart reports whether each word of a text that someone is typing fits the object, in either case.
// A word is a part of its name, namespace or kind, or has the form KIND/NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME.
func (id ID) HasPart(text string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		if !id.hasWord(word) {
			return false
		}
	}
	return id.Kind != ""
}

func (id ID) hasWord(word string) bool {
	has := func(name, part string) bool { return strings.Contains(strings.ToLower(name), part) }
	first, rest, isPair := strings.Cut(word, "/")
	if !isPair {
		return has(id.Name, word) || has(id.Namespace, word) || id.isKind(word) || has(id.Kind, word)
	}
	if namespace, name, isTriple := strings.Cut(rest, "/"); isTriple {
		return id.isKind(first) && has(id.Namespace, namespace) && has(id.Name, name)
	}
	return id.isKind(first) && (has(id.Name, rest) || id.Namespace == rest) || id.Namespace == first && has(id.Name, rest)
}

// isKind takes a short name, a plural, or the start of the kind, each with or without a group.
func (id ID) isKind(word string) bool {
	word, _, _ = strings.Cut(word, ".")
	for _, short := range shortKinds {
		if short[0] == word {
			return short[1] == id.Kind
		}
	}
	kind := strings.ToLower(id.Kind)
	return word != "" && strings.HasPrefix(kind, word) || word == kind+"s" || word == kind+"es" || word == strings.TrimSuffix(kind, "y")+"ies"
}
