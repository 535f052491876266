// Package unmanaged finds the objects that people have created, outside Git, in the namespaces that a path declares.
package unmanaged

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Origin is who created an object, as far as its metadata tells.
type Origin struct {
	// Writer is nil for an object without a field that anyone could own, such as a bare ServiceAccount.
	Writer *fields.Writer
	Class  drift.Class
	// Owned says that it has an owner, as most of what operators make has.
	Owned   bool
	UID     string
	Created time.Time
}

// creatingCommands are kubectl's managers that bring a whole object. Its others only edit one.
var creatingCommands = []string{
	"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-run", "kubectl-expose", "kubectl-autoscale", "kubectl-debug",
}

// deployers apply from a repository of their own.
var deployers = []string{"kustomize-controller", "helm-controller", "argocd-controller", "argocd-application-controller"}

// OriginOf needs only the object's metadata. An entry of managedFields has the time of its last write,
// so the creator is found by what each writer is, and a person's edit of a controller's object changes nothing.
func OriginOf(id resource.ID, live fields.Object) Origin {
	o := Origin{UID: resource.UID(live), Owned: fields.Has(live, fields.Keys("metadata", "ownerReferences")), Class: drift.Person}
	o.Created, _ = time.Parse(time.RFC3339, resource.Text(live, "metadata", "creationTimestamp")) // The server set it.
	if isFixture(id) || resource.IsTerminating(live) {
		return Origin{Class: drift.Controller}
	}
	ownership, best := fields.OwnershipOf(live), 0
	owners := ownership.Locate(live, fields.Keys("metadata", "ownerReferences")).Writers
	for _, w := range ownership.Writers() {
		class, evidence := drift.ClassOf(w, id, nil), 2
		if slices.Contains(deployers, w.Manager) {
			class = drift.Controller
		}
		switch {
		case w.Subresource != "":
			continue
		case class == drift.Nobody:
			evidence = 6
		case class == drift.Person && slices.Contains(creatingCommands, w.Manager) && (!o.Owned || slices.Contains(owners, w)):
			evidence = 5
		case class == drift.Person && !strings.HasPrefix(w.Manager, "kubectl") && w.Time.Equal(o.Created) && !o.Owned:
			evidence = 4
		case class == drift.Person:
			evidence = 1
		case class == drift.Controller:
			evidence = 3
		}
		if evidence > best {
			best, o.Writer, o.Class = evidence, w, class
		}
	}
	return o
}

// isFixture is true for what every namespace gets, and for Helm's record of a release.
func isFixture(id resource.ID) bool {
	return id.Group == "" && (id.Kind == "ServiceAccount" && id.Name == "default" ||
		id.Kind == "Secret" && strings.HasPrefix(id.Name, "sh.helm.release.v1."))
}

// IsPerson reports whether a person created the object. User is "" unless admission has told.
func (o Origin) IsPerson(id resource.ID, user string, rules drift.Rules) bool {
	switch {
	case o.Writer != nil && rules.IgnoresManager(o.Writer):
		return false
	case drift.IsHuman(user):
		// A controller may run with a person's credentials, so its name is good for what grants nothing.
		return o.Class != drift.Controller || o.Writer != nil && drift.Grants(id)
	}
	return o.Class == drift.Person
}

// Counts reports whether the object is drift. Nobody can tell an unknown writer's object from an
// operator's, so that counts only if it has no owner and says who may do what.
func (o Origin) Counts(id resource.ID, user string, rules drift.Rules) bool {
	return o.IsPerson(id, user, rules) || o.Class == drift.Unknown && !o.Owned && drift.Grants(id) && !rules.IgnoresManager(o.Writer)
}

// Drift reports the object for a path.
func (o Origin) Drift(v *managed.View, path string, id resource.ID, user string) status.Drift {
	found := status.Drift{
		ID: id, Cause: status.Unmanaged, User: fields.Printable(user), Time: o.Created, Reason: status.NotInGit,
		Message: "it is not in Git; delete it, or put it there with `" +
			v.Command("accept", path, id.Kind+"/"+id.Namespace+"/"+id.Name) + "`",
	}
	if o.Writer != nil {
		found.Manager = fields.Printable(o.Writer.Manager)
	}
	if o.Class == drift.Unknown && !drift.IsHuman(user) {
		found.Message += "; " + drift.Advice(o.Writer.Manager)
	}
	return found
}

// IsCovered reports whether people create objects of the kind, and those last.
func IsCovered(kind schema.GroupKind) bool {
	return kind.Kind != "Event" && kind != schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
}
