package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/plan"
)

var previewMarker = lazy.MustCompile(`\A<!-- holdfast:preview cluster=(\w+) owner=(\w*) -->`)

// failureMarker is the second line of the comment on a head that fails.
func failureMarker(head string) string { return "\n<!-- holdfast:fails " + head + " -->" }

// previewComments are those of one cluster's name on a pull request.
type previewComments struct {
	listed bool
	// objection is that of another cluster of the name, on which the head fails. The two share one status, which must not be green then.
	own, objection forge.Comment
}

func (w *worker) findPreviews(ctx context.Context, cluster string, pull forge.Pull) (found previewComments, err error) {
	own := newMarker(driftTopic, cluster, "", w.known.clusterID)
	err = w.client.EachComment(ctx, forge.Thread{Number: pull.Number, Pull: true}, func(comment forge.Comment) bool {
		switch match := previewMarker.FindStringSubmatch(comment.Body); {
		case match == nil || !comment.Own || match[1] != own.cluster:
		case !sameOwner(match[2], own.owner):
			w.logOnce(zap.WarnLevel, fmt.Sprintf("another cluster named %q previews the same changes, "+
				"and the two share their statuses; give each its own --cluster", cluster))
			if strings.HasPrefix(comment.Body, match[0]+failureMarker(pull.Head)) {
				found.objection = comment
			}
		case found.own.ID == 0:
			found.own = comment
		}
		return true
	})
	found.listed = err == nil
	return found, err
}

// writePreview starts no comment for a change that means nothing to the cluster, and edits none for a new base alone.
func (w *worker) writePreview(ctx context.Context, cluster string, pull forge.Pull, preview plan.Preview) (previewComments, error) {
	found, err := w.findPreviews(ctx, cluster, pull)
	if err != nil || found.own.ID == 0 && len(preview.Steps)+len(preview.Policy)+len(preview.Uncovered)+len(preview.Caveats) == 0 {
		return found, err
	}
	private, err := w.isPrivate(ctx)
	if err != nil {
		return found, err
	}
	own := newMarker(driftTopic, cluster, "", w.known.clusterID)
	body := fmt.Sprintf("<!-- holdfast:preview cluster=%s owner=%s -->", own.cluster, own.owner)
	if slices.ContainsFunc(preview.Steps, isFailure) {
		body += failureMarker(pull.Head)
	}
	if body += "\n" + previewBody(cluster, pull, preview, private); withoutBase(found.own.Body) != withoutBase(body) {
		found.own, err = w.client.WriteComment(ctx, forge.Thread{Number: pull.Number, Pull: true}, found.own.ID, body)
	}
	return found, err
}
