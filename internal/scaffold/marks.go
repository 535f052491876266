package scaffold

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
)

// mark is an annotation or label by which the other tool treats one object differently, and Holdfast does not.
type mark struct {
	key, value string
	// note has a place for the objects.
	note string
}

const argoSyncOptions = "argocd.argoproj.io/sync-options"

var marks = []mark{
	{argoSyncOptions, "Replace=true",
		"Replace=true is not read (%s), and they are applied like the rest; for immutable fields, set recreate"},
	{argoSyncOptions, "Force=true", "Force=true is not read (%s); for immutable fields, set recreate"},
	{fluxKustomizeGroup + "/force", "enabled", "Flux's force: enabled is not read (%s); for immutable fields, set recreate"},
}

func (m mark) isOn(o render.Object) bool {
	if !bytes.Contains(o.JSON, []byte(strconv.Quote(m.key))) {
		return false
	}
	content, _ := resource.Decode(o.JSON) // The renderer encoded it.
	if resource.NotDeployedBy(content) != "" {
		return false
	}
	values := resource.Annotation(content, m.key) + "," + resource.Text(content, "metadata", "labels", m.key)
	return slices.ContainsFunc(strings.Split(values, ","), func(value string) bool {
		return strings.EqualFold(strings.TrimSpace(value), m.value)
	})
}
