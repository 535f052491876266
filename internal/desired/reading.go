package desired

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/common"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// reading is all that a declaration takes from one rendered object, whatever the others are. It never changes, so declarations share it.
type reading struct {
	origin
	declared  *plan.Declared
	dependsOn []resource.ID
	wave      int
	// defines has the kind of a CRD.
	defines        CRDs
	ofHelm, ofArgo *helm.Hook
	// mark is that of another tool, which keeps it from being applied.
	mark    string
	unnamed bool
}

// origin is what a reading depends on, besides the object's ID, its file and the reader's basis.
type origin struct {
	sum             [sha256.Size]byte
	ofChart, isKept bool
}

// reader reads the objects of one render.
type reader struct {
	Declarer
	settings config.Path
	taint    fields.Taint
	private  bool
	// basis is a keyed digest of what goes into every reading. Whatever plan.Declare takes from the settings belongs in it.
	basis string
}

func (dr Declarer) newReader(settings config.Path, details build.Details) reader {
	sensitive := slices.Sorted(slices.Values(details.Sensitive))
	basis := dr.Sealer.Digest(fmt.Appendf(nil, "%q %q %t %t %t %q",
		dr.Instance, settings.Path, settings.Type == config.TypeHelm, settings.Drift == config.DriftBlock, details.Private, sensitive))
	if dr.Earlier != nil && dr.Earlier.basis != basis {
		dr.Earlier = nil
	}
	return reader{dr, settings, fields.NewTaint(details.Sensitive), details.Private, basis}
}

// read decodes the object unless the earlier declaration has it. IsKept is for a CRD that is never pruned.
func (rd reader) read(object renderedObject, id resource.ID, isKept bool) (*reading, error) {
	from := origin{sha256.Sum256(object.JSON), object.release != "", isKept}
	if m := rd.Earlier.Find(id); m != nil && m.reading.origin == from && m.File == object.File {
		return m.reading, nil
	}
	r := &reading{origin: from}
	content, err := resource.Decode(object.JSON)
	if err == nil {
		r.defines = definedBy(id, content)
		r.dependsOn, err = dependsOn(content)
	}
	if err == nil {
		r.wave, err = waveOf(content)
	}
	if err == nil && isKept {
		err = unstructured.SetNestedField(content, common.OnRemoveKeep, "metadata", "annotations", common.OnRemoveAnnotation)
	}
	if err == nil {
		r.declared, err = plan.Declare(content, id, rd.Instance, object.under(rd.settings), object.File, rd.Sealer, rd.taint)
	}
	if err != nil {
		return nil, err
	}
	r.declared.Literal = !rd.private
	r.ofHelm, r.ofArgo, r.mark = helm.HookOf(content), argoHookOf(content, r.wave), resource.NotDeployedBy(content)
	r.unnamed = resource.Text(content, "metadata", "name") == ""
	return r, nil
}
