package state

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/inventory"
)

// Listings holds what the command line tells of each path's objects, by path. Its JSON form is a stored format.
type Listings map[string]Listing

// Listing is a path's objects, and the rules that judge them.
type Listing struct {
	Health  []config.HealthRule `json:"health,omitempty"`
	Objects []Listed            `json:"objects"`
}

// Listed is an object as Git declares it. It holds no sensitive value.
type Listed struct {
	resource.ID
	APIVersion string `json:"apiVersion,omitempty"`
	File       string `json:"file,omitempty"`
	// Revision is the commit that it was last applied from.
	Revision string   `json:"revision,omitempty"`
	Images   []string `json:"images,omitempty"`
	// Sensitive says that it has values which were decrypted or generated, so that nothing of the live object is shown.
	Sensitive bool `json:"sensitive,omitempty"`
}

// ReadListings reads every path's objects. Those of an inventory have only their IDs. It needs no key.
func (s *Store) ReadListings(ctx context.Context) (Listings, error) {
	compared, err := s.readCompared(ctx)
	if err != nil {
		return nil, err
	}
	parts, err := s.listRecords(ctx, inventoryRecord)
	listings := Listings{}
	for i := range parts {
		name := parts[i].Annotations[resource.PathAnnotation]
		listing := listings[name]
		if notes, err := unpack[Notes](&parts[i]); err == nil { // Only the first part has them.
			listing.Health = notes.Settings.Health
		}
		for _, id := range listedIn(&parts[i]) {
			listing.Objects = append(listing.Objects, Listed{ID: id})
		}
		listings[name] = listing
	}
	maps.Copy(listings, compared)
	return listings, err
}

func listedIn(part *corev1.ConfigMap) (ids []resource.ID) {
	objects, _ := inventory.Decode([]*corev1.ConfigMap{part}) // The status tells of damage.
	for _, object := range objects {
		ids = append(ids, resource.FromMetadata(object))
	}
	return ids
}

// ReadApplied reads what is known of the last apply of a path's objects. It needs no key.
func (s *Store) ReadApplied(ctx context.Context, path string) (map[resource.ID]Listed, error) {
	shards, err := s.listRecords(ctx, appliedRecord)
	applied := map[resource.ID]Listed{}
	for i := range shards {
		if shards[i].Annotations[resource.PathAnnotation] != path {
			continue
		}
		records, _ := unpack[[]plan.Record](&shards[i]) // The status tells of damage.
		for _, r := range records {
			baseline, _ := resource.Decode(r.Baseline)
			applied[r.ID] = Listed{
				ID: r.ID, APIVersion: r.APIVersion, File: r.File, Revision: r.Revision,
				Images: health.Images(baseline), Sensitive: len(r.Hidden) > 0,
			}
		}
	}
	return applied, err
}

// Deployers returns the namespaces of the installations that have objects in this store's namespace. It looks for them in
// one namespace, or for "" in all. One of another format is passed over, so that it hides no other.
func (s *Store) Deployers(ctx context.Context, in string) ([]string, error) {
	list, err := s.core.ConfigMaps(in).List(ctx, metav1.ListOptions{LabelSelector: recordLabel + "=" + string(inventoryRecord)})
	if err != nil {
		return nil, err
	}
	found, isHere := map[string]bool{}, func(id resource.ID) bool { return id.Namespace == s.Instance.Namespace }
	for _, part := range list.Items {
		if checkFormat(part.ObjectMeta) == nil && slices.ContainsFunc(listedIn(&part), isHere) {
			found[part.Namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}

func (s *Store) listRecords(ctx context.Context, ofType recordType) ([]corev1.ConfigMap, error) {
	namespace, selector := s.Instance.Namespace, s.Selector()+","+recordLabel+"="+string(ofType)
	list, err := s.core.ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("read the state in namespace %s: %w", namespace, err)
	}
	for _, item := range list.Items {
		if err := checkFormat(item.ObjectMeta); err != nil {
			return nil, err
		}
	}
	return list.Items, nil
}
