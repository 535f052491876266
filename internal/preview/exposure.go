package preview

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

var quoted = lazy.MustCompile(` "[^"]*"`)

// withoutLiveValues is for an object that exists and is not ours, about which a proposal may learn nothing.
func withoutLiveValues(step plan.Step, err error) (plan.Step, error) {
	hidden := plan.Step{Action: plan.Update, Reason: "adopts an object that exists; its fields are not shown"}
	if strings.HasPrefix(step.Reason, plan.NotChecked) {
		hidden.Reason = plan.NotChecked + "; it " + hidden.Reason
	}
	refusal, byServer := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return hidden, nil
	case !byServer:
		return hidden, fields.Reword(err, quoted.ReplaceAllString(err.Error(), ""))
	}
	reason := cmp.Or(string(refusal.Status().Reason), "no reason given")
	text := fmt.Sprintf("it exists and is not managed, and the server refuses to change it (%s)", reason)
	if details := refusal.Status().Details; details != nil && len(details.Causes) > 0 && details.Causes[0].Field != "" {
		field, _, _ := strings.Cut(details.Causes[0].Field, "[") // A key may follow.
		text += " at " + field
	}
	return hidden, fields.Reword(err, text+"; `holdfast diff` shows why")
}

// addExposure says what may be shown of each step, given the views without the change and with it.
func (c *proposal) addExposure(preview *plan.Preview, before, after *managed.View) {
	preview.InGit, preview.ShowValues = map[resource.ID][]fields.Change{}, map[resource.ID]config.ShowValues{}
	isPrivate := func(declared *desired.Declaration) bool { return declared != nil && declared.Private }
	for i, step := range preview.Steps {
		if step.Action == plan.Revert || step.Action == plan.Drift {
			before.MaskSteps(preview.Steps[i : i+1]) // The change has no say in these values, and so learns nothing by what is masked.
		}
		to := after.Path(step.Path)
		from := cmp.Or(after.Path(before.Object(step.ID).Path), to)
		// What is made from a stand-in, such as a checksum, differs from the live value for no reason.
		if step.Kind != "" && !isPrivate(to.Declaration) && !isPrivate(c.base[from.Name]) {
			// An object that moves is shown only as far as both paths allow.
			preview.ShowValues[step.ID] = slices.MinFunc([]config.ShowValues{from.Settings.ShowValues, to.Settings.ShowValues},
				func(a, b config.ShowValues) int { return cmp.Compare(a.Exposure(true), b.Exposure(true)) })
		}
		if old, next := c.publicBase(from.Name).Find(step.ID), to.Declaration.Find(step.ID); old != nil && next != nil {
			preview.InGit[step.ID] = before.Secrets.MaskChanges(plan.ChangesBetween(old.Declared, next.Declared, before.Sealer))
		}
	}
}
