package state

import (
	"context"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

func (s *Store) terraformName(path string) string { return s.Instance.InventoryID(path) + "-terraform" }

// WriteTerraform stores what a path's Terraform state is known to hold, which is no attribute of any resource.
func (s *Store) WriteTerraform(ctx context.Context, path string, known terraform.State) error {
	blob, err := pack(known)
	if err != nil {
		return err
	}
	configMap := blobConfigMap(s.terraformName(path), blob)
	configMap.Annotations = map[string]string{resource.PathAnnotation: path}
	return s.put(ctx, configMap, terraformRecord)
}

// ForgetTerraform removes it. It makes no request where there is none.
func (s *Store) ForgetTerraform(ctx context.Context, path string) error {
	return s.remove(ctx, s.terraformName(path))
}
