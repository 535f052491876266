package review

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/preview"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/webhook"
)

// commandTimeout bounds a command's work, without the waits for GitHub before and after it.
const commandTimeout = 5 * time.Minute

// acceptTimeout ends before `holdfast accept` gives up by default.
const acceptTimeout = 110 * time.Second

var errFollowsTag = errors.New("the daemon follows a tag, which no pull request can change")

const needsAccess = "commands need write access to this repository."

const notSeen = "when you commented, the issue did not show it in full, or as it is now"

const usage = "The commands are `/holdfast accept [KIND/NAME] [--all-clusters]`, `/holdfast revert` and `/holdfast approve`."

// obey carries out a comment on one of this cluster's drift issues, and answers it. A command
// covers only what the issue showed its author, and runs at most once, however often it is delivered.
func (r *Reviewer) obey(ctx context.Context, e *engine.Engine, event webhook.Event) error {
	command := report.Command{
		Issue: event.Number, ID: event.CommentID, Author: event.Author, Line: event.Command,
		IssueBody: event.IssueBody, IssueClosed: event.IssueClosed, OnPull: event.OnPull,
	}
	if command.OnPull {
		return r.obeyOnPull(ctx, command)
	}
	auth, err := r.github.Authorize(ctx, command)
	switch {
	case err != nil || !auth.Ours:
		return err
	case !auth.MayWrite:
		return r.refuse(ctx, command, needsAccess)
	}
	if first, err := e.Store.TakeCommand(ctx, command.ID); !first {
		return err
	}
	text, details, err := r.carryOut(ctx, e, command, auth)
	if err != nil {
		text, details = "That did not finish.", []string{err.Error()}
	}
	return r.github.Reply(ctx, command, text, details...)
}

// refuse answers only now and then. Anyone can comment, and each answer costs some of what previews and statuses need.
func (r *Reviewer) refuse(ctx context.Context, command report.Command, why string) error {
	if !r.refusals.Allow() {
		return nil
	}
	return r.github.Reply(ctx, command, "Nothing was done: "+why)
}

// obeyOnPull lets the new status be the answer. A preview changes nothing, so it may run twice.
func (r *Reviewer) obeyOnPull(ctx context.Context, command report.Command) error {
	if !r.previews() {
		return nil // Another cluster's daemon may.
	}
	if !strings.EqualFold(command.Line, "/holdfast preview") {
		return r.refuse(ctx, command, "the only command here is `/holdfast preview`. The others go on a drift issue.")
	}
	if may, err := r.github.MayWrite(ctx, command.Author); err != nil {
		return err
	} else if !may {
		return r.refuse(ctx, command, needsAccess)
	}
	select {
	case r.asked <- command.Issue:
		return nil
	default:
		return errors.New("too many previews have been asked for")
	}
}

func (r *Reviewer) carryOut(
	ctx context.Context, e *engine.Engine, command report.Command, auth report.Authorization,
) (string, []string, error) {
	switch {
	case auth.Closed:
		return "Nothing was done: this issue is closed, or was when you commented. Use the `holdfast` program.", nil, nil
	case auth.Path == "":
		return "Nothing was done: this issue is not that of one path. Use the `holdfast` program, which takes a path.", nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	now, err := e.CheckedStatus(ctx, auth.Path)
	if err != nil {
		return "", nil, err
	}
	seen := auth.Seen(now)
	request := state.Request{Path: auth.Path, User: string(r.github.Host().Kind) + ":" + command.Author, Covers: state.CoverageOf(seen)}
	words := strings.Fields(command.Line)[1:]
	if i := slices.Index(words, "--all-clusters"); i > 0 {
		request.AllClusters, words = true, slices.Delete(words, i, i+1)
	}
	switch words = append(words, ""); {
	case strings.EqualFold(words[0], "accept") && len(words) <= 3:
		request.Only = words[1]
		text, details := describeAnswer(r.Accept(ctx, e, request), r.github.Host().PullName)
		return text, details, nil
	case strings.EqualFold(words[0], "revert") && len(words) == 2:
		return revert(ctx, e, request)
	case strings.EqualFold(words[0], "approve") && len(words) == 2:
		return approve(ctx, e, request, now.Held)
	}
	return usage, nil, nil
}

// Accept opens a pull request with the drift that the request names.
func (r *Reviewer) Accept(ctx context.Context, e *engine.Engine, request state.Request) state.Answer {
	// Values that are old by the time GitHub answers must not be proposed.
	ctx, cancel := context.WithTimeout(ctx, acceptTimeout)
	defer cancel()
	proposal, err := preview.Accept(ctx, e.Cluster, r.Renderer, request, r.github.IsPrivateNow(ctx))
	answer := state.Answer{Refusals: proposal.Refusals}
	if r.followsTag() {
		err = errFollowsTag
	}
	if err == nil && len(proposal.Accepted) > 0 {
		var branch string
		if branch, err = r.branch(ctx); err == nil {
			answer.URL, err = r.github.Propose(ctx, branch, proposal, request.User)
		}
	}
	if err != nil {
		answer.Refusals = append(answer.Refusals, err.Error())
		return answer
	}
	showValues := pathOf(e, request.Path).ShowValues
	for _, found := range proposal.Accepted {
		e.Journal.Record(audit.Entry{
			Type: audit.Accept, Path: request.Path, Object: found.ID, Revision: proposal.Base, User: request.User,
			Message: "proposed in " + answer.URL, Changes: found.Changes, ShowValues: showValues,
		})
	}
	return answer
}

func describeAnswer(answer state.Answer, pullName string) (string, []string) {
	switch {
	case answer.URL == "":
		return "No " + pullName + " was opened.", answer.Refusals
	case len(answer.Refusals) > 0:
		return answer.URL + " puts some of the drift into Git. This is left out:", answer.Refusals
	}
	return answer.URL + " puts the drift into Git. Once it is merged and deployed, this issue closes.", nil
}

func pathOf(e *engine.Engine, name string) status.Path {
	paths := e.Status().Paths
	if i := slices.IndexFunc(paths, func(path status.Path) bool { return path.Path == name }); i >= 0 {
		return paths[i]
	}
	return status.Path{}
}

func revert(ctx context.Context, e *engine.Engine, request state.Request) (text string, details []string, err error) {
	err = e.Revert(ctx, request)
	after := pathOf(e, request.Path)
	for _, found := range after.Drifted {
		why := fields.NoValues.Text(found.Message, found.Changes...)
		if !request.Covers.HasDrift(found) {
			why = notSeen
		}
		details = append(details, fmt.Sprintf("%s: %s", found.ID, why))
	}
	for _, unknown := range after.Unknown {
		details = append(details, fmt.Sprintf("%s: %s", unknown.ID, unknown.Message))
	}
	switch {
	case after.Drift == config.DriftOff:
		return "Nothing was done: the path has `drift: off`.", nil, err
	case len(details) > 0:
		return "This was not reverted:", details, err
	}
	return "Reverted: the path has no drift now.", nil, err
}

func approve(ctx context.Context, e *engine.Engine, request state.Request, held []status.Hold) (text string, details []string, err error) {
	for _, hold := range held {
		if request.Covers.HasHold(hold) {
			request.Objects, details = append(request.Objects, hold.ID), append(details, hold.String())
		}
	}
	const rest = "`holdfast status` lists what is held, and `holdfast approve` releases it."
	switch {
	case len(held) == 0:
		return "Nothing was done: the path has no held deletion.", nil, nil
	case len(details) == 0:
		return "Nothing was done: when you commented, the issue listed none of the deletions as they are held now. " + rest, nil, nil
	case len(details) < len(held):
		text = "Some deletions stay held, since the issue did not list them when you commented. " + rest + "\n\n"
	}
	return text + "Approved these deletions:", details, e.Approve(ctx, request)
}
