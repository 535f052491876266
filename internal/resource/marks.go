package resource

import (
	"cmp"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// The marks on managed objects. They are a stored format: later releases must read them.
const (
	// Manager is Holdfast's field manager.
	Manager = "holdfast"
	// Prefix starts all of Holdfast's labels and annotations.
	Prefix = "holdfast.dev/"
	// InstanceLabel names the installation that manages an object. Watches select by it.
	InstanceLabel = Prefix + "instance"
	// BlockLabel repeats it on the objects of paths with `drift: block`, so that admission can select those.
	BlockLabel = Prefix + "block"
	// PathAnnotation names the path that declares an object.
	PathAnnotation = Prefix + "path"
	// IdentityAnnotation repeats the object's own ID. A copy or a child that
	// inherits the marks has another ID, and so is not taken for the original.
	IdentityAnnotation = Prefix + "object"
	// StateLabel marks the objects that hold an instance's state.
	StateLabel = Prefix + "state"
	// InventoryAnnotation is cli-utils' mark of ownership.
	InventoryAnnotation = "config.k8s.io/owning-inventory"
	// LastApplied is where client-side kubectl keeps a copy of the object.
	LastApplied = "kubectl.kubernetes.io/last-applied-configuration"
)

// The instance that is meant where none is named.
const (
	DefaultNamespace = "holdfast-system"
	DefaultCluster   = "default"
)

// Instance is one installation's view of one cluster.
type Instance struct {
	// Namespace holds the state.
	Namespace string
	Cluster   string
}

// Label is the value of InstanceLabel.
func (i Instance) Label() string {
	return shortName(i.Cluster, i.Namespace, i.Cluster)
}

// Selector selects the objects that the instance manages, and their copies.
func (i Instance) Selector() string { return InstanceLabel + "=" + i.Label() }

// InventoryID names a path's inventory, both as an ID and as a ConfigMap.
func (i Instance) InventoryID(path string) string {
	return "holdfast-" + shortName(path, i.Namespace, i.Cluster, path)
}

// Name names one of the instance's own objects, such as its status or lease.
func (i Instance) Name(purpose string) string { return "holdfast-" + purpose + "-" + i.Label() }

var notInName = lazy.MustCompile(`[^a-z0-9]+`)

// shortName is readable by its first part and unique by its digest.
func shortName(readable string, unique ...string) string {
	slug := strings.Trim(notInName.ReplaceAllString(strings.ToLower(readable), "-"), "-")
	slug = strings.Trim(slug[:min(len(slug), 30)], "-")
	return cmp.Or(slug, "root") + "-" + digest.Of(strings.Join(unique, "\x00"))[:10]
}
