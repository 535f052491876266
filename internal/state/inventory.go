package state

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cli-utils/pkg/object"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/inventory"
)

// Notes is what an inventory says of its path besides the objects. Its JSON form is a stored format.
type Notes struct {
	// Settings stay in force while Git cannot be read, and once the path has left the configuration.
	Settings config.Path `json:"settings"`
	// FrozenAt is the commit that `apply: once` stopped at.
	FrozenAt string `json:"frozenAt,omitempty"`
	// Base is how many objects the path had before the deletions now pending.
	Base int `json:"base,omitempty"`
	// Lost lists the entries that were rebuilt from the cluster and that Git has not declared since.
	Lost []resource.ID `json:"lost,omitempty"`
	// Shared lists the objects of other paths that this one declared too when it was last deployed.
	Shared []resource.ID `json:"shared,omitempty"`
	// FailedJobs lists those that have failed since they were applied, and may be gone.
	FailedJobs []resource.ID `json:"failedJobs,omitempty"`
	// Generation is helm.generation as it was when generated values were last stored, or nil if none ever were.
	Generation *string `json:"generation,omitempty"`
	// Hooks is keyed by release, which for a chart is "namespace/name". Removals has the hooks of those that are being removed.
	Hooks    map[string]*Hooks `json:"hooks,omitempty"`
	Removals map[string]*Hooks `json:"removals,omitempty"`
	// Releases is keyed in the same way, and has each chart's from when its deployment begins.
	Releases map[string]helm.Standing `json:"releases,omitempty"`
	// Labels are those that the cluster had before the deletions now pending, as a selector writes them.
	Labels string `json:"labels,omitempty"`
	// Stale says that the path was only compared for a while, so that its records may be behind what others deployed.
	Stale bool `json:"stale,omitempty"`
}

// Hooks says how far the hooks of one release have got with one change.
type Hooks struct {
	// Change is a digest of all its objects, or empty since it has had no hooks.
	Change string `json:"change"`
	// Run counts changes and retries.
	Run      int  `json:"run"`
	Install  bool `json:"install,omitempty"`
	Rollback bool `json:"rollback,omitempty"`
	Complete bool `json:"complete,omitempty"`
	// Done lists the hooks that have succeeded, and the phases that are over.
	Done []string `json:"done,omitempty"`
	// Failure says which hook failed, and why.
	Failure string `json:"failure,omitempty"`
	// Started lists the last tasks with a generateName that were seen running, until a change is complete.
	Started []resource.ID `json:"started,omitempty"`
	// Nonce tells these runs from those of an earlier release with the same objects.
	Nonce string `json:"nonce,omitempty"`
	// FailedAt is the commit at which a hook of a removal failed.
	FailedAt string `json:"failedAt,omitempty"`
}

// Inventory writes one path's inventory. It is not safe for concurrent use.
type Inventory struct {
	store *Store
	path  string
	parts []*corev1.ConfigMap
}

// Inventory returns the writer for a path that has no inventory yet.
func (s *Store) Inventory(path string) *Inventory { return &Inventory{store: s, path: path} }

// Write stores the inventory. It makes no request for a part that is unchanged.
func (inv *Inventory) Write(ctx context.Context, ids []resource.ID, notes Notes) error {
	objects := make(object.ObjMetadataSet, len(ids))
	for i, id := range ids {
		objects[i] = id.Metadata()
	}
	parts, err := inventory.Encode(inv.store.Instance.InventoryID(inv.path), objects, inv.parts)
	if err != nil {
		return err
	}
	blob, err := pack(notes)
	if err != nil {
		return err
	}
	if parts[0].BinaryData == nil {
		parts[0].BinaryData = map[string][]byte{}
	}
	parts[0].BinaryData[blobKey] = blob
	// The first part counts the others, so it is written after new ones and before old ones go.
	for _, part := range slices.Backward(parts) {
		metav1.SetMetaDataAnnotation(&part.ObjectMeta, resource.PathAnnotation, inv.path)
		if err := inv.store.put(ctx, part, inventoryRecord); err != nil {
			return err
		}
	}
	if err := inv.removeFrom(ctx, len(parts)); err != nil {
		return err
	}
	inv.parts = parts
	return nil
}

// Delete removes the inventory.
func (inv *Inventory) Delete(ctx context.Context) error { return inv.removeFrom(ctx, 0) }

func (inv *Inventory) removeFrom(ctx context.Context, first int) error {
	for len(inv.parts) > first {
		last := len(inv.parts) - 1
		if err := inv.store.remove(ctx, inv.parts[last].Name); err != nil {
			return err
		}
		inv.parts = inv.parts[:last]
	}
	return nil
}
