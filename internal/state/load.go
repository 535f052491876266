package state

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/inventory"
)

// maxShards bounds what the name of a damaged ConfigMap can make us allocate.
const maxShards = 10000

// Contents is all the stored state of an instance.
type Contents struct {
	// Status is nil where it is missing or damaged.
	Status *status.Cluster
	Paths  map[string]*Path
	// Overrides is nil where it is missing or damaged.
	Overrides Overrides
	// Terraform holds each path's state as it was last known to be in order.
	Terraform map[string]terraform.State
	// Requests is in the order of filing.
	Requests []*corev1.ConfigMap
}

// Path is the stored state of one path.
type Path struct {
	Inventory *Inventory
	Records   *Records
	Listed    []resource.ID
	// Notes is nil where the inventory is missing or damaged.
	Notes   *Notes
	Applied []*plan.Record
	// InventoryDamage and RecordDamage say what could not be read.
	InventoryDamage, RecordDamage error
}

// Load reads the state with two requests. Damage is reported per path, but a
// newer format is an error, since to rebuild it would be to destroy it.
func (s *Store) Load(ctx context.Context, sealer fields.Sealer) (Contents, error) {
	list, err := s.configMaps().List(ctx, metav1.ListOptions{LabelSelector: s.Selector()})
	if err != nil {
		return Contents{}, fmt.Errorf("read the state in namespace %s: %w", s.Instance.Namespace, err)
	}
	// Numbered parts must come in their order.
	slices.SortFunc(list.Items, func(a, b corev1.ConfigMap) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	contents := Contents{Paths: map[string]*Path{}, Terraform: map[string]terraform.State{}}
	for i := range list.Items {
		configMap := &list.Items[i]
		kind := recordType(configMap.Labels[recordLabel])
		if kind == requestRecord {
			contents.Requests = append(contents.Requests, configMap)
			continue
		}
		if err := checkFormat(configMap.ObjectMeta); err != nil {
			return Contents{}, err
		}
		s.noteLoaded(configMap)
		name := configMap.Annotations[resource.PathAnnotation]
		switch {
		case configMap.Name == s.Instance.Name("status"):
			contents.Status, _ = unpack[*status.Cluster](configMap) // The next sync rebuilds it.
		case configMap.Name == s.Instance.Name("overrides"):
			contents.Overrides, _ = unpack[Overrides](configMap) // The status has a copy.
		case !strings.HasPrefix(configMap.Name, s.Instance.InventoryID(name)):
		case kind == terraformRecord:
			contents.Terraform[name], _ = unpack[terraform.State](configMap) // The next plan starts anew.
		case kind == inventoryRecord:
			path := contents.path(s, name, sealer)
			path.Inventory.parts = append(path.Inventory.parts, configMap)
		case kind == appliedRecord:
			contents.path(s, name, sealer).loadShard(configMap)
		}
	}
	slices.SortStableFunc(contents.Requests, func(a, b *corev1.ConfigMap) int {
		order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // What has no order keeps its place.
		return order
	})
	for _, path := range contents.Paths {
		path.loadInventory()
		for _, placed := range path.Records.placed {
			path.Applied = append(path.Applied, placed.record)
		}
	}
	return contents, s.loadGenerated(ctx, contents.Paths)
}

func (c Contents) path(s *Store, name string, sealer fields.Sealer) *Path {
	if c.Paths[name] == nil {
		c.Paths[name] = &Path{Inventory: s.Inventory(name), Records: s.Records(name, sealer)}
	}
	return c.Paths[name]
}

func (p *Path) loadInventory() {
	parts := p.Inventory.parts
	if len(parts) == 0 {
		p.InventoryDamage = fmt.Errorf("ConfigMap %s is missing", p.Inventory.store.Instance.InventoryID(p.Inventory.path))
		return
	}
	objects, err := inventory.Decode(parts)
	for _, object := range objects {
		p.Listed = append(p.Listed, resource.FromMetadata(object))
	}
	notes, notesErr := unpack[*Notes](parts[0])
	p.Notes, p.InventoryDamage = notes, cmp.Or(err, notesErr)
}

func (p *Path) loadShard(configMap *corev1.ConfigMap) {
	number, err := strconv.Atoi(configMap.Name[strings.LastIndexByte(configMap.Name, '-')+1:])
	if err != nil || number > maxShards {
		return
	}
	shard := p.Records.shard(number)
	records, err := unpack[[]*plan.Record](configMap)
	if err == nil && configMap.Annotations[keyAnnotation] != p.Records.keyID {
		err = fmt.Errorf("ConfigMap %s/%s was sealed with a key that cannot be read", configMap.Namespace, configMap.Name)
	}
	if err != nil {
		p.RecordDamage, shard.dirty = err, true
		return
	}
	for _, record := range records {
		if record != nil {
			p.Records.place(record, shard)
		}
	}
}
