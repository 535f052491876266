// Package unit is the contract between package expand and the readers of each tool's objects.
// A reader is a pure function of one object and of a World, and may be asked about the same object many times.
package unit

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// Reader reads the objects of one tool.
type Reader interface {
	// Owns reports whether objects of the kind are the tool's, and so are read and never applied.
	Owns(kind schema.GroupKind) bool
	// Read is given each object that the reader owns. For one that only serves others, such as a source, it returns nothing.
	Read(object Object, world World) Reading
}

// Object is one object of a render.
type Object struct {
	APIVersion, Kind string
	// Namespace is that of the declaring path where the object names none. JSON is as it was rendered.
	Namespace, Name string
	JSON            []byte
	File            string
	Line            int
	// Path names the path that declares it, and is empty for an object from the cluster.
	Path string
}

// GroupKind leaves out the version.
func (o Object) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()
}

// Reading is what one object means.
type Reading struct {
	Units []Unit
	// Notes and Needs go to the path that declares the object. The caller puts the object's place and name before a note or an error.
	Notes, Needs []string
}

// Unit is one child path. One that renders the root's own folder of this repository is folded into the root.
type Unit struct {
	// Name is such as "ks:flux-system/apps", and comes from Name.
	Name string
	// Settings start as World.Inherited, and then get what the object says. Their Helm only describes the chart, but for Wait.
	// The caller sets the name, the parent and the dependencies, adds the configuration's overrides, and keeps the parent's limits.
	Settings config.Path
	Recipe   recipe.Recipe
	// DependsOn names other units. One that nothing declares fails this unit.
	DependsOn []string
	// Whoever depends on this unit also waits for those of WaitsFor that exist, and with WaitsForChildren for all that it declares.
	WaitsFor         []string
	WaitsForChildren bool
	// Interval is how often what was read from the cluster for it is read again, besides at each poll. It may be zero.
	Interval time.Duration
	// Elsewhere says that it is for another cluster. It is shown with its notes, and is no path here.
	Elsewhere bool
	// Check, unless nil, may refuse all that the unit renders. The objects' Namespace is as they were rendered.
	Check func(objects []Object) error
	Notes []string
	// Needs lists the URLs that the reader could not do without. A unit with any is not rendered.
	Needs []string
	// Err fails this unit alone. Neither it nor a note may quote a value from a Secret.
	Err error
	// ErrIfApplied is for a safeguard that is not supported. It is a note where the unit is only compared or printed, and else as Err.
	ErrIfApplied error
	// Partial says that the unit, which has Err or Needs, stands for others that could not be listed.
	// Those that the same object gave before are then kept.
	Partial bool
}

// Name returns that of a child. The prefix is one of config's, such as config.Kustomization.
func Name(prefix config.ChildPrefix, namespace, name string) string {
	return string(prefix) + namespace + "/" + name
}
