package desired

import (
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// DependenciesOf returns what a live object, which may be nil, names in its depends-on annotation.
func DependenciesOf(live fields.Object) []resource.ID {
	ids, _ := dependsOn(live) // What cannot be read was refused when it was declared, or is someone's edit.
	return ids
}
