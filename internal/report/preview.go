package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/plan"
)

const skippedFork = "Skipped: forks are not previewed. Push the branch to this repository, or run Holdfast with --preview-forks"

const namesakeFails = "It fails on another cluster of this name. Give each its own --cluster, or delete the comment of one that is gone"

func (r *Reporter) cluster() string { return r.latest.Load().Cluster }

// HasPreview reports whether the pull request's head shows a result. With skipping, that of a skipped fork is one.
func (r *Reporter) HasPreview(ctx context.Context, pull forge.Pull, skipping bool) (bool, error) {
	shown, err := r.readPreview(ctx, pull)
	return shown.state == forge.Success || shown.state == forge.Failure || skipping && shown.description == skippedFork, err
}

func (r *Reporter) readPreview(ctx context.Context, pull forge.Pull) (commitStatus, error) {
	return r.readStatus(ctx, task{name: "read the preview of " + pull.Head, minor: true}, pull.Head, contextsOf(r.cluster()).preview())
}

// SkipFork gives no success, which would let a change that nobody checked pass a required check.
func (r *Reporter) SkipFork(ctx context.Context, pull forge.Pull) error {
	return r.setPreviewStatus(ctx, pull, commitStatus{state: forge.Errored}.saying(skippedFork))
}

// DelayPreview says that a result is to come.
func (r *Reporter) DelayPreview(ctx context.Context, pull forge.Pull, why string) error {
	return r.setPreviewStatus(ctx, pull, commitStatus{state: forge.Pending}.saying(why))
}

// PostPreview writes the comment and then the status, which a comment that is refused does not hold up.
// With again, the head has a result already, and the status is written only if that differs.
func (r *Reporter) PostPreview(ctx context.Context, pull forge.Pull, preview plan.Preview, again bool) error {
	want := verdictOn(preview)
	var found previewComments
	if pull.Number != 0 {
		name := fmt.Sprintf("comment on pull request %d at %s", pull.Number, pull.Head)
		t := task{name: name, needs: pullPermission, content: "a preview", minor: true}
		found, _ = submitFor(ctx, r, t, func(ctx context.Context, w *worker) (previewComments, error) { // The worker logs a refusal.
			return w.writePreview(ctx, r.cluster(), pull, preview)
		})
	}
	if want.link = found.own.URL; want.state == forge.Success && found.objection.ID != 0 {
		want = commitStatus{state: forge.Failure, link: found.objection.URL}.saying(namesakeFails)
	}
	if again {
		shown, err := r.readPreview(ctx, pull)
		if err != nil || shown.state == want.state && shown.description == want.description {
			return err
		}
	}
	if err := r.setPreviewStatus(ctx, pull, want); err != nil || want.state != forge.Success || !found.listed {
		return err
	}
	// A namesake writes its comment before its status. So either this sees its objection, or its status comes after ours.
	t := task{name: fmt.Sprintf("read the comments on pull request %d", pull.Number), needs: pullPermission, minor: true}
	found, _ = submitFor(ctx, r, t, func(ctx context.Context, w *worker) (previewComments, error) {
		return w.findPreviews(ctx, r.cluster(), pull)
	})
	if found.objection.ID != 0 {
		return r.setPreviewStatus(ctx, pull, commitStatus{state: forge.Failure, link: found.objection.URL}.saying(namesakeFails))
	}
	return nil
}

// PreviewDigest is the same for two previews of a head that read the same, whatever their bases.
func PreviewDigest(preview plan.Preview) string {
	text := verdictOn(preview).description
	preview.Base = ""
	return digest.Of(text + previewBody("", forge.Pull{}, preview, true) + previewBody("", forge.Pull{}, preview, false))
}

func verdictOn(preview plan.Preview) commitStatus {
	if i := slices.IndexFunc(preview.Steps, isFailure); i >= 0 {
		place, cause := preview.Steps[i], preview.Steps[i].Reason
		place.Reason = ""
		heading := describeFailure(place)
		return commitStatus{state: forge.Failure, description: describeCause(heading, cause, maxDescription), whole: heading + cause}
	}
	return commitStatus{state: forge.Success}.saying(previewSummary(preview))
}

func (r *Reporter) setPreviewStatus(ctx context.Context, pull forge.Pull, want commitStatus) error {
	want.sha, want.context = pull.Head, contextsOf(r.cluster()).preview()
	return r.setStatus(ctx, task{name: "set the preview status on " + pull.Head, content: want.whole, minor: true}, want)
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
	if len(preview.Lifted) > 0 {
		summary += "; widens rights or lifts a guard"
	}
	if len(preview.Uncovered) > 0 {
		summary += "; no path covers " + strings.Join(preview.Uncovered, ", ")
	}
	if len(preview.Unreached) > 0 {
		summary += "; unreachable: " + strings.Join(preview.Unreached, ", ")
	}
	// The reason says until when a freeze keeps the commit back.
	if i := slices.IndexFunc(preview.Steps, func(step plan.Step) bool { return step.Action == plan.Skip }); i >= 0 {
		summary += "; " + fields.NoValues.Text(preview.Steps[i].Reason)
	}
	if len(preview.Caveats) > 0 {
		summary += "; not checked: " + preview.Caveats[0]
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
