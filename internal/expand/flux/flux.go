// Package flux reads Flux's objects. Each Kustomization and HelmRelease becomes a unit, with the meaning that Flux's controllers give it.
package flux

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	strictjson "sigs.k8s.io/json"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
)

const (
	toolkitDomain = ".toolkit.fluxcd.io"
	sourceGroup   = "source" + toolkitDomain
	operatorGroup = "fluxcd.controlplane.io"
)

var (
	kustomizationKind = schema.GroupKind{Group: "kustomize" + toolkitDomain, Kind: "Kustomization"}
	releaseKind       = schema.GroupKind{Group: "helm" + toolkitDomain, Kind: "HelmRelease"}
	generatorKind     = schema.GroupKind{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator"}

	prefixes = map[schema.GroupKind]config.ChildPrefix{kustomizationKind: config.Kustomization, releaseKind: config.HelmRelease}
)

// consequences say, by API group, what is lost when an object is neither read nor applied.
var consequences = map[string]string{
	"notification" + toolkitDomain: "Holdfast has its own notifications and webhook",
	"image" + toolkitDomain:        "Holdfast does not scan registries or update images",
	operatorGroup:                  "what Flux Operator makes of it is neither compared nor deployed",
}

// Reader is the unit.Reader for Flux.
type Reader struct{}

// Owns is true for the kinds of Flux's controllers, and for those of Flux Operator, which would install Flux again.
func (Reader) Owns(kind schema.GroupKind) bool {
	return strings.HasSuffix(kind.Group, toolkitDomain) || kind.Group == generatorKind.Group || kind.Group == operatorGroup
}

// Read returns one unit for a Kustomization or HelmRelease, and one note for an object that no unit can use.
func (Reader) Read(object unit.Object, world unit.World) unit.Reading {
	switch kind := object.GroupKind(); {
	case kind == kustomizationKind:
		return readChild(object, world, (*child).readKustomization)
	case kind == releaseKind:
		return readChild(object, world, (*child).readRelease)
	case kind.Group == sourceGroup || kind == generatorKind:
		return unit.Reading{Notes: sourceNotes(object, world)}
	default:
		return unit.Reading{Notes: []string{"it is not applied; " + cmp.Or(consequences[kind.Group], "Holdfast does not know this kind")}}
	}
}

// retiredFields are those of earlier API versions that had no effect on what is deployed.
var retiredFields = []string{"validation", "gitImplementation", "accessFrom"}

// specOf decodes an object's spec. It refuses a field that T lacks, and still returns the rest.
func specOf[T any](object unit.Object) (spec T, err error) {
	var whole struct {
		Spec json.RawMessage `json:"spec"`
	}
	if err := json.Unmarshal(object.JSON, &whole); err != nil {
		return spec, err
	}
	return decode[T](whole.Spec, "spec")
}

func decode[T any](data json.RawMessage, field string) (value T, err error) {
	if len(data) == 0 {
		return value, fmt.Errorf("%s is missing; add it", field)
	}
	problems, err := strictjson.UnmarshalStrict(data, &value, strictjson.DisallowUnknownFields)
	if err != nil {
		return value, fmt.Errorf("%s is not as Flux defines it: %s", field, strings.TrimPrefix(err.Error(), "json: "))
	}
	var unknown []string
	for _, problem := range problems {
		if at, ok := errors.AsType[strictjson.FieldError](problem); ok && !slices.Contains(retiredFields, at.FieldPath()) {
			unknown = append(unknown, field+"."+at.FieldPath())
		}
	}
	if len(unknown) > 0 {
		return value, unsupported(strings.Join(unknown, ", "), "correct its spelling, or remove it")
	}
	return value, nil
}

func unsupported(field, advice string) error {
	return fmt.Errorf("%s is not supported; %s", field, advice)
}
