package apply

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
)

// maxTrials bounds the dry runs that one invalid manifest costs.
const maxTrials = 24

// inTheWay finds the leftovers without which the server takes a write that it calls invalid. The server is the judge, so
// no list of the fields that exclude each other is needed: a leftover goes only if its absence ends one of the complaints.
func (j *job) inTheWay(ctx context.Context, w *plan.Write) (without []fields.Path) {
	complaintsAbout := func(without []fields.Path) (count int, judged bool) {
		_, err := j.account.Replace(ctx, j.kind, j.id, w.Merged(without...), true, j.input.ObjectSealer().HiddenIn(w.Payload))
		refusal, answered := errors.AsType[*apierrors.StatusError](err)
		if answered && apierrors.IsInvalid(err) && refusal.Status().Details != nil {
			return len(refusal.Status().Details.Causes), len(refusal.Status().Details.Causes) > 0
		}
		return 0, err == nil
	}
	leftovers := w.Leftovers()
	if len(leftovers) == 0 {
		return nil
	}
	complaints, _ := complaintsAbout(nil)
	for i := 0; i < min(len(leftovers), maxTrials) && complaints > 0; i++ {
		trial := append(slices.Clone(without), leftovers[i])
		if left, judged := complaintsAbout(trial); judged && left < complaints {
			without, complaints = trial, left
		}
	}
	if complaints > 0 {
		return nil
	}
	return without
}
