package state

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/helm"
)

// What a path's charts and hooks depend on besides the repository is in one Secret, under these keys.
const (
	generatedField = "generated.json"
	answersField   = "answers.json.zst"
	farewellsField = "farewells.json.zst"
	// maxAnswers leaves room in that Secret for the generated values.
	maxAnswers = 600 << 10
)

// Generated holds the random values of one path's charts. Its JSON form is a stored format.
type Generated struct {
	Path string `json:"path"`
	// Account is the user that the path acts as.
	Account string       `json:"account,omitempty"`
	Values  []helm.Value `json:"values"`
}

// Answers is what the cluster told one path's charts when a commit last changed them. Its JSON form is a stored format.
type Answers struct {
	// Inputs is a digest of all that the render took from the repository and the settings.
	Inputs  string   `json:"inputs"`
	Version string   `json:"version"`
	APIs    []string `json:"apis"`
	Lookups []Lookup `json:"lookups,omitempty"`
	// Releases stands in for those of the inventory, should that be lost.
	Releases map[string]helm.Standing `json:"releases,omitempty"`
}

// Lookup is one call of a template's lookup function.
type Lookup struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	// Found is empty for what did not exist.
	Found json.RawMessage `json:"found,omitempty"`
	// Declared is the manifest that the render gave for the same object, if that is a Secret or ConfigMap.
	Declared json.RawMessage `json:"declared,omitempty"`
}

// chartSecrets is the part of a Store that keeps those Secrets.
type chartSecrets struct {
	store *Store

	mu sync.Mutex
	// data holds that of the Secrets that we read or wrote, by name.
	data map[string]map[string][]byte
}

func newChartSecrets(s *Store) *chartSecrets {
	return &chartSecrets{store: s, data: map[string]map[string][]byte{}}
}

// GeneratedName names the Secret that holds them.
func (s *Store) GeneratedName(path string) string { return s.Instance.InventoryID(path) + "-generated" }

func (s *Store) listGenerated(ctx context.Context) ([]corev1.Secret, error) {
	selector := s.Selector() + "," + recordLabel + "=" + string(generatedRecord)
	list, err := s.secrets().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("list the Secrets in namespace %s: %w", s.Instance.Namespace, err)
	}
	for _, secret := range list.Items {
		if err := checkFormat(secret.ObjectMeta); err != nil {
			return nil, err
		}
	}
	return list.Items, nil
}

// loadGenerated reads the Secrets of the paths afresh, since another process may have been the writer meanwhile.
func (c *chartSecrets) loadGenerated(ctx context.Context, paths map[string]*Path) error {
	secrets, err := c.store.listGenerated(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	inUse := map[string]bool{}
	for path := range paths {
		inUse[c.store.GeneratedName(path)] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.data)
	for _, secret := range secrets {
		if inUse[secret.Name] {
			c.data[secret.Name] = secret.Data
		}
	}
	return nil
}

// ReadGenerated returns nil where the path has none, or they are damaged.
func (c *chartSecrets) ReadGenerated(ctx context.Context, path string) (*Generated, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := c.store.GeneratedName(path)
	var stored Generated
	if json.Unmarshal(c.data[name][generatedField], &stored) == nil {
		return &stored, nil
	}
	// Someone may have restored it.
	data, err := c.store.readSecret(ctx, name)
	if err != nil || json.Unmarshal(data[generatedField], &stored) != nil {
		return nil, err
	}
	c.data[name] = data
	return &stored, nil
}

// Answers returns nil where the path has none, or they are damaged. It makes no request.
func (c *chartSecrets) Answers(path string) *Answers {
	c.mu.Lock()
	blob := c.data[c.store.GeneratedName(path)][answersField]
	c.mu.Unlock()
	if blob == nil {
		return nil
	}
	answers, _ := decompress[*Answers](blob) // The next render has to do without.
	return answers
}

// AllGenerated returns those of every path, also of those that are gone.
func (s *Store) AllGenerated(ctx context.Context) (all []Generated, err error) {
	secrets, err := s.listGenerated(ctx)
	for _, secret := range secrets {
		var stored Generated
		if json.Unmarshal(secret.Data[generatedField], &stored) == nil {
			all = append(all, stored)
		}
	}
	return all, err
}

// WriteGenerated stores the answers, unless they are too large, and the values if there are any.
// It makes no request if nothing has changed.
func (c *chartSecrets) WriteGenerated(ctx context.Context, generated Generated, answers Answers) error {
	values, valuesErr := json.Marshal(generated)
	blob, err := pack(answers)
	if err = cmp.Or(valuesErr, err); err != nil {
		return err
	}
	return c.edit(ctx, generated.Path, func(data map[string][]byte) {
		if len(generated.Values) > 0 {
			data[generatedField] = values
		}
		if data[answersField] = blob; len(blob) > maxAnswers {
			delete(data, answersField)
		}
	})
}

func (c *chartSecrets) edit(ctx context.Context, path string, change func(data map[string][]byte)) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := c.store.GeneratedName(path)
	before, known := c.data[name]
	if !known {
		// A path of the same name may have left values behind.
		if before, err = c.store.readSecret(ctx, name); err != nil {
			return err
		}
	}
	data := map[string][]byte{}
	maps.Copy(data, before)
	if change(data); before == nil || !maps.EqualFunc(data, before, bytes.Equal) {
		if err := c.store.writeSecret(ctx, name, generatedRecord, data, before != nil); err != nil {
			return err
		}
	}
	c.data[name] = data
	return nil
}

// RepairGenerated writes such a Secret again if it is one in use, and someone deleted or changed it. It reports whether it had to.
func (c *chartSecrets) RepairGenerated(ctx context.Context, name string, watched *corev1.Secret) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ours := c.data[name]
	isWhole := func(live map[string][]byte) bool {
		return !slices.ContainsFunc([]string{generatedField, answersField, farewellsField}, func(key string) bool {
			return ours[key] != nil && !bytes.Equal(ours[key], live[key])
		})
	}
	if isWhole(watched.Data) {
		return false, nil
	}
	// The watch may lag behind our own write.
	live, err := c.store.readSecret(ctx, name)
	if err != nil || isWhole(live) {
		return false, err
	}
	repaired := map[string][]byte{}
	maps.Copy(repaired, live)
	maps.Copy(repaired, ours)
	return true, c.store.writeSecret(ctx, name, generatedRecord, repaired, live != nil)
}

// ReleaseGenerated leaves a path's Secret where it is if it has generated values, and no longer repairs it.
func (c *chartSecrets) ReleaseGenerated(ctx context.Context, path string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := c.store.GeneratedName(path)
	if data, known := c.data[name]; known && data[generatedField] == nil {
		if err := c.store.secrets().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete Secret %s/%s: %w", c.store.Instance.Namespace, name, err)
		}
	}
	delete(c.data, name)
	return nil
}
