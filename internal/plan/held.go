package plan

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// HeldError says that a write waits for an approval.
type HeldError struct {
	Reason status.Reason
	// Loss says what the write would do, and Instead what else can be done. The latter may be empty.
	Loss, Instead string
	// Approve is the command that releases it.
	Approve string
}

func (e *HeldError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s; it waits for `%s`; %s", e.Loss, e.Approve, e.Instead), "; ")
}

// guardWrite holds the write of a commit that would cost what Git cannot bring back.
func (d *decider) guardWrite(w *Write) error {
	inUse := d.valuesInUse(w.Payload)
	for _, path := range inUse {
		if d.Rules.Ignores(d.id, path) && fields.Carry(w.Payload, d.Live, path) {
			w.controlled = append(w.controlled, path)
		}
	}
	inUse = slices.DeleteFunc(inUse, func(path fields.Path) bool { return d.Rules.Ignores(d.id, path) })
	if d.Approved {
		return nil
	}
	if len(inUse) > 0 {
		return &HeldError{
			Reason:  status.ValueInUse,
			Loss:    "it would replace " + EnumerateFields(inUse) + ", whose live value Holdfast did not write" + hintFor(w.Payload, inUse),
			Instead: "to keep the live value, put it into Git, take the field or the file out, or list the field in ignoreFields",
		}
	}
	if volumes := volumesLostByWrite(d.id, d.Live, w.Payload); volumes != "" && !d.MayLoseData {
		return &HeldError{
			Reason: status.DeletesData, Loss: "to apply it would delete " + volumes,
			Instead: "to keep that, set the policy to Retain first",
		}
	}
	return nil
}

// valuesInUse lists the fields in which the payload would, for the first time, replace a secret that someone else has put
// there. A secret in use is never replaced unasked, and only a commit that changes a value which Git had before asks for that.
func (d *decider) valuesInUse(payload fields.Object) (inUse []fields.Path) {
	adopting, isSecret := d.Record == nil && !d.isOurs(), d.id.GroupKind() == resource.Secret
	if !adopting && !isSecret {
		return nil
	}
	sealedLive := sync.OnceValue(func() fields.Object { return d.sealed(d.Live) })
	for _, difference := range d.differ.Diff(drift.Content(d.Live), drift.Content(payload)) {
		path := difference.Path
		old, _ := difference.Old.(string)
		if difference.Op != fields.Changed || old == "" || drift.IsOwnMark(path) || d.Record != nil && fields.Has(d.before, path) {
			continue
		}
		var precious bool
		if isSecret && drift.IsData(d.id, path) {
			writers := d.differ.Ownership.Locate(d.Live, path).Writers
			precious = len(writers) == 0 || slices.ContainsFunc(writers, func(w *fields.Writer) bool { return !drift.IsOwn(w) })
		} else if adopting {
			sealed, _ := fields.Get(sealedLive(), path)
			variable := variableIn(difference.New)
			precious = fields.HasSealed(sealed) && !strings.Contains(old, "\n") && !isLabelOrAnnotation(path) ||
				variable != "" && !strings.Contains(old, variable) && flux.manages(d.Live, d.differ.Ownership)
		}
		if precious {
			inUse = append(inUse, path)
		}
	}
	return inUse
}

var fluxVariable = lazy.MustCompile(`\$\{[A-Za-z_]\w*`)

// variableIn returns the start of the first of Flux's variables in a value, or "". It also looks into base64.
func variableIn(value any) string {
	text, _ := value.(string)
	decoded, _ := base64.StdEncoding.DecodeString(text) // Most texts are none.
	return fluxVariable.FindString(text + " " + string(decoded))
}

func hintFor(payload fields.Object, paths []fields.Path) string {
	if slices.ContainsFunc(paths, func(path fields.Path) bool { value, _ := fields.Get(payload, path); return variableIn(value) != "" }) {
		return ", with the text of a ${variable}, which Holdfast does not fill in"
	}
	return ""
}

// EnumerateFields names the first few fields, and counts the rest.
func EnumerateFields(paths []fields.Path) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = path.String()
	}
	return firstFew(names)
}
