package plan

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Declared is an object as Git wants it, ready to send.
type Declared struct {
	ID         resource.ID
	APIVersion string
	Path, File string
	// JSON has Holdfast's marks, and sensitive values in plain.
	JSON []byte
	// Digest is keyed, and leaves out the marks, so that a move is not a change.
	Digest string
	// Blocked says that the marks include the label for admission.
	Blocked bool
	// Hidden holds the seals of the values that are sensitive for where they came from.
	Hidden []string
	// Literal says that the repository's readers know every text in JSON: none was decrypted, generated or looked up.
	Literal bool
	// Unset lists the fields that are null in Git, and so are not in JSON.
	Unset []fields.Path
}

// Record is what is remembered of an object's last apply. Its JSON form is a stored format.
type Record struct {
	ID         resource.ID `json:"id"`
	APIVersion string      `json:"apiVersion"`
	Path       string      `json:"path"`
	File       string      `json:"file"`
	// Revision is the commit that the object was rendered from.
	Revision string `json:"revision"`
	Digest   string `json:"digest"`
	// Declared is what Git said, sealed.
	Declared json.RawMessage `json:"declared"`
	// Baseline is what the server made of it, sealed, without hand edits.
	Baseline json.RawMessage `json:"baseline"`
	Blocked  bool            `json:"blocked,omitempty"`
	// Hidden is that of Declared.
	Hidden []string `json:"hidden,omitempty"`
	// Authors says who made the drift that stands, as far as admission has told.
	Authors Authors `json:"authors,omitempty"`
	// Pending lists the fields of a write that was announced and may have happened.
	Pending []string `json:"pending,omitempty"`
	// Next is the manifest of that write.
	Next *Announcement `json:"next,omitempty"`
	// Replaced lists the fields that the newest known commit changes.
	Replaced []string `json:"replaced,omitempty"`
}

// AsDeclared returns the object as it was last applied, without its JSON.
func (r *Record) AsDeclared() *Declared {
	return &Declared{ID: r.ID, APIVersion: r.APIVersion, Path: r.Path, File: r.File, Digest: r.Digest, Blocked: r.Blocked, Hidden: r.Hidden}
}

// IsMarkedAs reports whether the manifest has the same marks of Holdfast, and hides the same values.
func (r *Record) IsMarkedAs(d *Declared) bool {
	return r.Path == d.Path && r.Blocked == d.Blocked && slices.Equal(r.Hidden, d.Hidden)
}

// serverMetadata is what an exported manifest carries and an apply must not.
var serverMetadata = []string{
	"resourceVersion", "uid", "managedFields", "creationTimestamp", "generation", "selfLink",
	"deletionTimestamp", "deletionGracePeriodSeconds",
}

// Declare normalises and marks a rendered object, which it changes. The ID
// decides the namespace, so that of a cluster-scoped object is dropped.
func Declare(
	obj fields.Object, id resource.ID, instance resource.Instance, settings config.Path,
	file string, sealer fields.Sealer, taint fields.Taint,
) (*Declared, error) {
	path, blocked := settings.Path, settings.Drift == config.DriftBlock
	metadata := resource.Map(obj, "metadata")
	for _, key := range serverMetadata {
		delete(metadata, key)
	}
	delete(metadata, "namespace")
	if id.Namespace != "" {
		metadata["namespace"] = id.Namespace
	}
	labels, err := ensureMap(metadata, "labels")
	if err != nil {
		return nil, err
	}
	annotations, err := ensureMap(metadata, "annotations")
	if err != nil {
		return nil, err
	}
	delete(annotations, resource.LastApplied)
	unset := unsetFields(obj, id, settings.Type == config.TypeHelm)
	switch id.GroupKind() {
	case resource.Secret:
		if err := foldStringData(obj); err != nil {
			return nil, err
		}
	case resource.ClusterRole:
		// Sending them would empty the role until the controller fills it again.
		if obj["aggregationRule"] != nil {
			delete(obj, "rules")
		}
	}
	sealer = sealer.For(id.Key())
	// The digest is of what Git says, nulls included. Stored records hold it, so to compute it otherwise would rewrite their objects.
	digest := sealer.Digest(resource.Encode(obj))
	for _, path := range unset {
		fields.Remove(obj, path)
	}
	hidden := sealer.SealsOf(obj, taint)
	labels[resource.InstanceLabel] = instance.Label()
	if delete(labels, resource.BlockLabel); blocked {
		labels[resource.BlockLabel] = instance.Label()
	}
	annotations[resource.PathAnnotation] = path
	annotations[resource.IdentityAnnotation] = id.Key()
	annotations[resource.InventoryAnnotation] = instance.InventoryID(path)
	return &Declared{
		ID: id, APIVersion: resource.Text(obj, "apiVersion"), Path: path, File: file,
		JSON: resource.Encode(obj), Digest: digest, Blocked: blocked, Hidden: hidden, Unset: unset,
	}, nil
}

func ensureMap(parent fields.Object, key string) (fields.Object, error) {
	if parent[key] == nil {
		parent[key] = fields.Object{}
	}
	entries, isMap := parent[key].(fields.Object)
	if !isMap {
		return nil, fmt.Errorf("%s is not a map; write it as key: value lines", key)
	}
	return entries, nil
}

// foldStringData moves stringData into data. The server never stores stringData,
// so a key removed from it would otherwise stay for ever.
func foldStringData(secret fields.Object) error {
	plain, isMap := secret["stringData"].(fields.Object)
	if !isMap && secret["stringData"] != nil {
		return errors.New("stringData is not a map; write it as key: value lines")
	}
	delete(secret, "stringData")
	if len(plain) == 0 {
		return nil
	}
	data, err := ensureMap(secret, "data")
	if err != nil {
		return err
	}
	for key, value := range plain {
		text, isText := value.(string)
		if !isText && value != nil {
			return fmt.Errorf("%s is not a string; put the value in quotes", fields.Keys("stringData", key))
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return nil
}

const (
	// largeObject is the size from which a record must shrink to fit a ConfigMap.
	largeObject = 400 << 10
	// shortText is what is still stored in full of a large object.
	shortText = 128
)

func sealForRecord(sealer fields.Sealer, obj fields.Object) (fields.Object, []byte) {
	sealed := sealer.Seal(obj, fields.LongText)
	data := resource.Encode(sealed)
	if len(data) > largeObject {
		sealed = sealer.Seal(sealed, shortText)
		data = resource.Encode(sealed)
	}
	return sealed, data
}
