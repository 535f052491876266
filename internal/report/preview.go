package report

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/plan"
)

const skippedFork = "Skipped: forks are not previewed. Push the branch to this repository, or run Holdfast with --preview-forks"

func (r *Reporter) cluster() string { return r.latest.Load().Cluster }

// HasPreview reports whether the pull request's head shows a result. With skipping, that of a skipped fork is one.
func (r *Reporter) HasPreview(ctx context.Context, pull forge.Pull, skipping bool) (bool, error) {
	t := task{name: "read the preview of " + pull.Head, minor: true}
	shown, err := r.readStatus(ctx, t, pull.Head, contextsOf(r.cluster()).preview())
	return shown.state == forge.Success || shown.state == forge.Failure || skipping && shown.description == skippedFork, err
}

// SkipFork gives no success, which would let a change that nobody checked pass a required check.
func (r *Reporter) SkipFork(ctx context.Context, pull forge.Pull) error {
	return r.setPreviewStatus(ctx, pull, forge.Errored, skippedFork, "")
}

// DelayPreview says that a result is to come.
func (r *Reporter) DelayPreview(ctx context.Context, pull forge.Pull, why string) error {
	return r.setPreviewStatus(ctx, pull, forge.Pending, why, "")
}

// PostPreview writes the comment and then the status, which a comment that is refused does not hold up.
func (r *Reporter) PostPreview(ctx context.Context, pull forge.Pull, preview plan.Preview) error {
	var link string
	if pull.Number != 0 {
		name := fmt.Sprintf("comment on pull request %d at %s", pull.Number, pull.Head)
		t := task{name: name, needs: pullPermission, content: "a preview", minor: true}
		link, _ = submitFor(ctx, r, t, func(ctx context.Context, w *worker) (string, error) { // The worker logs a refusal.
			return w.writePreview(ctx, r.cluster(), pull, preview)
		})
	}
	result, text := forge.Success, previewSummary(preview)
	if i := slices.IndexFunc(preview.Steps, isFailure); i >= 0 {
		result, text = forge.Failure, describeFailure(preview.Steps[i])
	}
	return r.setPreviewStatus(ctx, pull, result, text, link)
}

func (r *Reporter) setPreviewStatus(ctx context.Context, pull forge.Pull, result forge.State, text, link string) error {
	want := commitStatus{sha: pull.Head, context: contextsOf(r.cluster()).preview(), state: result, description: describe(text), link: link}
	return r.setStatus(ctx, task{name: "set the preview status on " + pull.Head, content: text, minor: true}, want)
}

var previewMarker = regexp.MustCompile(`\A<!-- holdfast:preview cluster=(\w+) owner=(\w*) -->`)

// writePreview starts no comment for a change that means nothing to the cluster.
func (w *worker) writePreview(ctx context.Context, cluster string, pull forge.Pull, preview plan.Preview) (url string, err error) {
	own := newMarker(driftTopic, cluster, "", w.known.clusterID)
	thread := forge.Thread{Number: pull.Number, Pull: true}
	known, looked := w.previews[pull.Number]
	delete(w.previews, pull.Number)
	if !looked {
		known, err = forge.OwnComment(ctx, w.client, thread, func(body string) bool {
			match := previewMarker.FindStringSubmatch(body)
			if match != nil && match[1] == own.cluster && !sameOwner(match[2], own.owner) {
				w.logOnce(zap.WarnLevel, fmt.Sprintf("another cluster named %q previews pull requests too, "+
					"and their statuses replace each other; give each its own --cluster", cluster))
			}
			return match != nil && match[1] == own.cluster && sameOwner(match[2], own.owner)
		})
		if err != nil {
			return "", err
		}
	}
	if known.ID != 0 || len(preview.Steps)+len(preview.Policy) > 0 {
		private, err := w.isPrivate(ctx)
		if err != nil {
			return "", err
		}
		body := fmt.Sprintf("<!-- holdfast:preview cluster=%s owner=%s -->\n", own.cluster, own.owner) +
			previewBody(cluster, pull, preview, private)
		if id := known.ID; known.Body != body {
			known, err = w.client.WriteComment(ctx, thread, id, body)
			if id != 0 && forge.ReasonFor(err) == forge.NotFound {
				known, err = w.client.WriteComment(ctx, thread, 0, body) // Someone deleted it.
			}
		}
		if err != nil {
			return "", err
		}
	}
	w.previews[pull.Number] = known
	return known.URL, nil
}

func isFailure(step plan.Step) bool { return step.Action == plan.Fail }

func describeFailure(step plan.Step) string {
	var parts []string
	if step.File != "" {
		parts = append(parts, step.File)
	}
	if step.Kind != "" {
		parts = append(parts, step.String())
	}
	return strings.Join(append(parts, step.Reason), ": ")
}

func previewSummary(preview plan.Preview) string {
	summary := previewedSummary(preview)
	if len(preview.Unreached) > 0 {
		summary += "; unreachable: " + strings.Join(preview.Unreached, ", ")
	}
	// The reason says until when a freeze keeps the commit back.
	if i := slices.IndexFunc(preview.Steps, func(step plan.Step) bool { return step.Action == plan.Skip }); i >= 0 {
		summary += "; " + fields.NoValues.Text(preview.Steps[i].Reason)
	}
	return summary
}

func previewedSummary(preview plan.Preview) string {
	summary, _, _ := strings.Cut(preview.Summary(false), fmt.Sprintf(", %d unchanged", preview.Unchanged))
	switch {
	case preview.Unchecked() > 0:
		return fmt.Sprintf("%s; the server could not check %d", summary, preview.Unchecked())
	case len(preview.Steps) > 0:
		return summary
	case len(preview.Policy) > 0:
		return "No object changes, but the configuration does"
	case len(preview.Affected) > 0:
		return "No object changes"
	}
	return "No path is affected"
}
