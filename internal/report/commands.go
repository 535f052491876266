package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Command is a comment that starts with /holdfast.
type Command struct {
	// Issue is the number of the issue, or with OnPull of the pull request.
	Issue  int
	OnPull bool
	ID     int64
	Author string
	// Line is the command, with single spaces.
	Line string
	// IssueBody and IssueClosed are from the delivery, and so from when the comment was made.
	IssueBody   string
	IssueClosed bool
}

// Authorization says whether, and on what, a command may act.
type Authorization struct {
	// Ours says that it stands on a drift issue of this cluster, has no answer yet, and has not been edited away.
	Ours bool
	// Path is empty on the issue that covers many paths, or for one that is gone.
	Path     string
	MayWrite bool
	// Closed says that the issue is closed, or was when the comment was made.
	Closed bool

	// seen is the body that the author had before them, as far as that is known.
	seen    string
	private bool
}

// Seen returns the drift and the holds of the path that the issue showed the author in full, and as they still are.
func (w Authorization) Seen(path status.Path) status.Path {
	return listedIn(w.seen, path, path.ShowValues.Exposure(w.private))
}

func (c Command) thread() forge.Thread { return forge.Thread{Number: c.Issue, Pull: c.OnPull} }

func (c Command) marker() string { return fmt.Sprintf("<!-- holdfast:reply comment=%d -->", c.ID) }

// Authorize asks the forge about a command.
func (r *Reporter) Authorize(ctx context.Context, command Command) (Authorization, error) {
	t := task{name: fmt.Sprintf("examine comment %d", command.ID), needs: issuePermission}
	return submitFor(ctx, r, t, func(ctx context.Context, w *worker) (Authorization, error) {
		cluster := *r.latest.Load()
		if !w.known.issuesRead {
			if err := w.readIssues(cluster).run(ctx); err != nil {
				return Authorization{}, err
			}
		}
		i := slices.IndexFunc(w.known.issues, func(known issue) bool { return known.Number == command.Issue })
		// The issue of a failure shows nothing that a command could cover.
		if command.OnPull || i < 0 || w.known.issues[i].marker.topic != driftTopic {
			return Authorization{}, nil
		}
		known := w.known.issues[i]
		auth, err := w.authorize(ctx, command, known)
		for _, path := range cluster.Paths {
			if shortDigest(path.Path) == known.marker.path {
				auth.Path = path.Path
			}
		}
		auth.private = w.known.repo.Private
		return auth, err
	})
}

// MayWrite reports whether a user may give commands.
func (r *Reporter) MayWrite(ctx context.Context, user string) (bool, error) {
	return submitFor(ctx, r, task{name: "look up the rights of " + user}, func(ctx context.Context, w *worker) (bool, error) {
		may, err := w.client.MayWrite(ctx, user)
		if forge.ReasonFor(err).DeniesAccess() {
			return false, nil
		}
		return may, err
	})
}

func (w *worker) authorize(ctx context.Context, command Command, known issue) (Authorization, error) {
	now, err := w.client.Issue(ctx, command.Issue)
	if err != nil {
		return Authorization{}, err
	}
	now.Body = tidyBody(now.Body)
	var made time.Time
	void := false
	err = w.client.EachComment(ctx, command.thread(), func(comment forge.Comment) bool {
		if comment.ID == command.ID && comment.Author == command.Author {
			line, _, _ := strings.Cut(strings.TrimSpace(comment.Body), "\n")
			made, void = comment.CreatedAt, strings.Join(strings.Fields(line), " ") != command.Line
		} else {
			// Holdfast wrote the issue, so its author tells Holdfast's answers from those of every other user and bot.
			void = strings.HasPrefix(comment.Body, command.marker()) && comment.Author == now.Author
		}
		return !void
	})
	if err != nil || void {
		return Authorization{}, err
	}
	auth := Authorization{Ours: true, seen: cmp.Or(tidyBody(command.IssueBody), now.Body)}
	auth.Closed = command.IssueClosed || !now.Open || !known.Open || strings.Contains(auth.seen, " -->\n"+closedPrefix)
	// GitHub fills a delivery in some time after the comment, and may put a later text into it.
	if auth.seen == now.Body && !made.IsZero() && known.WrittenAt.After(made) {
		auth.seen = ""
	}
	if auth.MayWrite, err = w.client.MayWrite(ctx, command.Author); forge.ReasonFor(err).DeniesAccess() {
		return auth, nil
	}
	return auth, err
}

// Reply answers a command. The text is ours; the details may be from a cluster, and are set as code.
func (r *Reporter) Reply(ctx context.Context, command Command, text string, details ...string) error {
	parts := appendList([]string{command.marker() + "\n" + text}, "", details, listBudget, code)
	body := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	t := task{name: fmt.Sprintf("answer comment %d", command.ID), needs: issuePermission, content: body}
	t.run = func(ctx context.Context) error {
		known, err := forge.OwnComment(ctx, r.worker.client, command.thread(), func(other string) bool { return tidyBody(other) == body })
		if err == nil && known.ID == 0 {
			_, err = r.worker.client.WriteComment(ctx, command.thread(), 0, body)
		}
		return err
	}
	return r.submit(ctx, t)
}
