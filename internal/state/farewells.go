package state

import (
	"context"
	"encoding/json"

	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Farewell is what it takes to run a release's delete hooks once Git no longer has them. Its JSON form is a stored format.
type Farewell struct {
	Release string         `json:"release"`
	Objects []resource.ID  `json:"objects"`
	Hooks   []FarewellHook `json:"hooks"`
}

// FarewellHook is a hook with its manifest, which has sensitive values in plain.
type FarewellHook struct {
	helm.Hook
	ID         resource.ID     `json:"id"`
	Unnamed    bool            `json:"unnamed,omitempty"`
	APIVersion string          `json:"apiVersion"`
	File       string          `json:"file"`
	Digest     string          `json:"digest"`
	Manifest   json.RawMessage `json:"manifest"`
	Hidden     []string        `json:"hidden,omitempty"`
}

// Farewells returns those of the path, or none if they are damaged. It makes no request.
func (c *chartSecrets) Farewells(path string) (farewells []Farewell) {
	c.mu.Lock()
	blob := c.data[c.store.GeneratedName(path)][farewellsField]
	c.mu.Unlock()
	if blob != nil {
		farewells, _ = decompress[[]Farewell](blob) // They are stored again while Git has them.
	}
	return farewells
}

// WriteFarewells makes no request if nothing has changed.
func (c *chartSecrets) WriteFarewells(ctx context.Context, path string, farewells []Farewell) error {
	if len(farewells)+len(c.Farewells(path)) == 0 {
		return nil
	}
	blob, err := pack(farewells)
	if err != nil {
		return err
	}
	return c.edit(ctx, path, func(data map[string][]byte) { data[farewellsField] = blob })
}
