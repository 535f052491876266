package desired

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Declaration is what a path declares at one commit. The methods take nil for one that declares nothing.
type Declaration struct {
	Objects map[resource.ID]*Manifest
	CRDs    CRDs
	// Autoscaled lists the targets of its autoscalers.
	Autoscaled map[resource.ID]bool
	// Undeployed holds the objects that another tool's mark keeps from being applied or makes a hook, with that mark.
	Undeployed map[resource.ID]string
	// APIs are those that its charts were told of.
	APIs []string
	// Provisional says that they are to be rendered again, once the path's dependencies are ready.
	Provisional bool
	// Unresolved says that the scope of some kind is unknown, so that some IDs are guesses.
	Unresolved bool
	Notes      []string
	// Releases lists those that have hooks for a change, and Farewells those that have hooks for their removal, each with these alone.
	Releases, Farewells []*Release
	// Charts holds the release of each chart, and Standings how far that has got once this is deployed.
	Charts    map[string]*Release
	Standings map[string]helm.Standing
	// Waves lists the sync waves of its objects and Sync hooks, in order.
	Waves []int
	// Expiring is the object with the generated certificate that ends first, at Expiry. Both are zero if there is none.
	Expiring resource.ID
	Expiry   time.Time
	// Charted says that a chart was rendered, and Private that the objects depend on more than the repository's readers know.
	Charted, Private bool
	// HelmRelease is set, in place of objects, for the type helm-release.
	HelmRelease *helm.Expected
	// basis is that of its readings.
	basis string
}

// Manifest is a declared object with its place in the order.
type Manifest struct {
	*plan.Declared
	// After lists what must be applied first, and AfterHealthy what must also be healthy.
	After, AfterHealthy []resource.ID
	// Wave is its sync wave, or that of the first object which needs it.
	Wave int
	// UnknownKind is set where neither the cluster nor the path defines the kind.
	UnknownKind error
	reading     *reading
}

// GVK is the kind in the version that Git declares.
func (m *Manifest) GVK() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(m.APIVersion, m.ID.Kind)
}

// Content decodes the manifest anew at each call.
func (m *Manifest) Content() fields.Object {
	content, _ := resource.Decode(m.JSON) // Declare encoded it.
	return content
}

// Find returns nil for an object that is not declared.
func (d *Declaration) Find(id resource.ID) *Manifest {
	if d == nil {
		return nil
	}
	return d.Objects[id]
}

// UndeployedBy returns the mark that keeps a declared object from being applied, or "".
func (d *Declaration) UndeployedBy(id resource.ID) string {
	if d == nil {
		return ""
	}
	return d.Undeployed[id]
}

// HasNamesake reports whether an object of the same kind and name is declared in another namespace.
func (d *Declaration) HasNamesake(id resource.ID) bool {
	for other := range d.Objects {
		if other != id && other.GroupKind() == id.GroupKind() && other.Name == id.Name {
			return true
		}
	}
	return false
}

// generatedName is one with the hash of its content that kustomize appends.
var generatedName = lazy.MustCompile(`^(.+-)[a-z0-9]{10}$`)

// Renames reports whether the declaration has a generated ConfigMap or Secret under a new name.
func (d *Declaration) Renames(old resource.ID) bool {
	stem := generatedName.FindStringSubmatch(old.Name)
	if stem == nil || old.GroupKind() != resource.ConfigMap && old.GroupKind() != resource.Secret {
		return false
	}
	for id := range d.Objects {
		if id.Kind == old.Kind && id.Namespace == old.Namespace && len(id.Name) == len(old.Name) && strings.HasPrefix(id.Name, stem[1]) {
			return true
		}
	}
	return false
}

// ScaleTarget returns the object that an autoscaler of the namespace scales.
func ScaleTarget(autoscaler []byte, namespace string) resource.ID {
	var content struct {
		Spec struct {
			ScaleTargetRef struct{ APIVersion, Kind, Name string }
		}
	}
	_ = json.Unmarshal(autoscaler, &content) // What is malformed targets nothing.
	ref := content.Spec.ScaleTargetRef
	return resource.ID{
		Group: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, Kind: ref.Kind, Namespace: namespace, Name: ref.Name,
	}
}

// ConflictError says that another path declares an object too.
type ConflictError struct{ Holder, File string }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("path %s declares it too, in %s, and differently; make them alike, or remove one", e.Holder, e.File)
}

// IsScaledBy reports whether one of the autoscalers, which are of the object's namespace, targets it.
func IsScaledBy(autoscalers []*kube.Item, id resource.ID) bool {
	return slices.ContainsFunc(autoscalers, func(item *kube.Item) bool { return ScaleTarget(item.JSON(), id.Namespace) == id })
}
