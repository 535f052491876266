package drift

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Class says what kind of actor a writer is. Drift, adoption and admission all go by it.
type Class int

const (
	// Nobody is Holdfast itself, the server's defaults, or a writer that left no trace.
	Nobody Class = iota
	// Controller is a known one. What it adds is not drift.
	Controller
	// Unknown is neither of the others. What it adds is reported, and undone only if it is powerful.
	Unknown
	// Person uses a known client, or is a user whom admission names. What a person adds is drift.
	Person
)

// IsOwn reports whether the entry has Holdfast's name.
func IsOwn(w *fields.Writer) bool { return w.Manager == resource.Manager }

// ClassOf goes by the field manager's name. Field is what it wrote, or nil for the object as a whole.
func ClassOf(w *fields.Writer, id resource.ID, field fields.Path) Class {
	switch {
	case IsOwn(w):
		return Nobody
	case IsController(w, id), rancher.have(w.Manager) && strings.Contains(field.LastKey(), "cattle.io/"):
		return Controller
	case clients.have(w.Manager):
		return Person
	}
	return Unknown
}

// IsController reports whether the writer is a known controller of this object, whatever field it writes.
func IsController(w *fields.Writer, id resource.ID) bool {
	// MetalLB and the AWS load balancer controller write under their binary's name.
	if w.Manager == "controller" && (id.Kind == "Service" || id.Kind == "Ingress") {
		return true
	}
	return w.Subresource == "status" || controllers.have(w.Manager)
}

// IsHuman reports whether an authenticated user's name is one that people have. It is false for "".
func IsHuman(user string) bool {
	return user == Administrator || user != "" && !machines.have(user)
}

// IsPerson reports whether the writer may be one: it is not Holdfast, a known controller or an ignored manager.
func (r Rules) IsPerson(w *fields.Writer, id resource.ID) bool {
	return ClassOf(w, id, nil) >= Unknown && !r.IgnoresManager(w)
}

// Advice gives the line that makes the unknown field managers known, or "" for none.
func Advice(managers ...string) string {
	if len(managers) == 0 {
		return ""
	}
	quoted := make([]string, len(managers))
	for i, manager := range managers {
		quoted[i] = strconv.Quote(manager)
	}
	slices.Sort(quoted)
	return "an unknown writer added it; if that is a controller, add `ignoreManagers: [" + strings.Join(slices.Compact(quoted), ", ") +
		"]` to the path"
}

// steers reports whether the writer changes the field as its job, although manifests declare it too.
func steers(w *fields.Writer, id resource.ID, field fields.Path) bool {
	if w == nil || w.Manager != argoRollouts && w.Manager != flagger {
		return false
	}
	return field.Is(Replicas) || field.LastKey() == "weight" && !slices.Contains(field.Names(), "affinity") ||
		w.Manager == flagger && id.Kind == "Service" && field.Within(fields.Keys("spec", "selector"))
}

// IgnoresManager reports whether ignoreManagers names the writer.
func (r Rules) IgnoresManager(w *fields.Writer) bool {
	return !IsOwn(w) && slices.ContainsFunc(r.IgnoreManagers, func(pattern string) bool { return matches(pattern, w.Manager) })
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // A malformed pattern can still be equal.
	return matched || pattern == name
}
