package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Command is a comment that starts with /holdfast.
type Command struct {
	Issue  int
	ID     int64
	Author string
	// Line is the command, with single spaces.
	Line string
	// IssueBody and IssueClosed are from the delivery, and so from when the comment was made.
	IssueBody   string
	IssueClosed bool
}

// Warrant says whether, and on what, a command may act.
type Warrant struct {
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
func (w Warrant) Seen(path status.Path) status.Path {
	return listedIn(w.seen, path, path.ShowValues.Exposure(w.private))
}

func (c Command) marker() string { return fmt.Sprintf("<!-- holdfast:reply comment=%d -->", c.ID) }

// Examine asks GitHub about a command.
func (r *Reporter) Examine(ctx context.Context, command Command) (Warrant, error) {
	t := task{name: fmt.Sprintf("examine comment %d", command.ID), needs: issuePermission}
	return ask(ctx, r, t, func(ctx context.Context, w *worker) (Warrant, error) {
		cluster := *r.latest.Load()
		if !w.known.issuesRead {
			if err := w.readIssues(cluster).run(ctx); err != nil {
				return Warrant{}, err
			}
		}
		i := slices.IndexFunc(w.known.issues, func(known issue) bool { return known.number == command.Issue })
		if i < 0 {
			return Warrant{}, nil
		}
		known := w.known.issues[i]
		warrant, err := w.client.examine(ctx, command, known)
		for _, path := range cluster.Paths {
			if digest(path.Path) == known.marker.path {
				warrant.Path = path.Path
			}
		}
		warrant.private = w.known.repo.private
		return warrant, err
	})
}

func (c *client) examine(ctx context.Context, command Command, known issue) (Warrant, error) {
	item, _, err := c.api.Issues.Get(ctx, c.owner, c.name, command.Issue)
	if err != nil {
		return Warrant{}, err
	}
	now, _ := issueFrom(item)
	var made time.Time
	void := false
	err = c.eachComment(ctx, command.Issue, func(comment *github.IssueComment) bool {
		if comment.GetID() == command.ID && comment.GetUser().GetLogin() == command.Author {
			line, _, _ := strings.Cut(strings.TrimSpace(comment.GetBody()), "\n")
			made, void = comment.GetCreatedAt().Time, strings.Join(strings.Fields(line), " ") != command.Line
		} else {
			// Holdfast wrote the issue, so its author tells Holdfast's answers from those of every other user and bot.
			void = strings.HasPrefix(comment.GetBody(), command.marker()) && comment.GetUser().GetLogin() == item.GetUser().GetLogin()
		}
		return !void
	})
	if err != nil || void {
		return Warrant{}, err
	}
	warrant := Warrant{Ours: true, seen: cmp.Or(tidyBody(command.IssueBody), now.body)}
	warrant.Closed = command.IssueClosed || !now.open || !known.open || strings.Contains(warrant.seen, " -->\n"+closedPrefix)
	// GitHub fills a delivery in some time after the comment, and may put a later text into it.
	if warrant.seen == now.body && !made.IsZero() && known.editedAt.After(made) {
		warrant.seen = ""
	}
	level, _, err := c.api.Repositories.GetPermissionLevel(ctx, c.owner, c.name, command.Author)
	if err != nil && classify(err).deniesAccess() {
		return warrant, nil
	}
	warrant.MayWrite = slices.Contains([]string{"admin", "maintain", "write"}, level.GetPermission())
	return warrant, err
}

// Reply answers a command. The text is ours; the details may be from a cluster, and are set as code.
func (r *Reporter) Reply(ctx context.Context, command Command, text string, details ...string) error {
	parts := appendList([]string{command.marker() + "\n" + text}, "", details, listBudget, code)
	body := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	t := task{name: fmt.Sprintf("answer comment %d", command.ID), needs: issuePermission, content: body}
	t.run = func(ctx context.Context) error {
		known, err := r.worker.client.findComment(ctx, command.Issue, func(other string) bool { return tidyBody(other) == body })
		if err == nil && known.id == 0 {
			_, err = r.worker.client.writeComment(ctx, command.Issue, known, body)
		}
		return err
	}
	return r.do(ctx, t)
}
