package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/quickaction"
)

// EachComment leaves out the notes that GitLab writes in a user's name, such as "changed the description".
func (c *client) EachComment(ctx context.Context, on forge.Thread, visit func(forge.Comment) bool) error {
	self, err := c.user(ctx)
	if err != nil {
		return err
	}
	return each(func(page gitlab.ListOptions) ([]*gitlab.Note, *gitlab.Response, error) {
		number, by, order := int64(on.Number), new("created_at"), new("asc")
		if on.Pull {
			query := &gitlab.ListMergeRequestNotesOptions{ListOptions: page, OrderBy: by, Sort: order}
			return c.api.Notes.ListMergeRequestNotes(c.Name(), number, query, gitlab.WithContext(ctx))
		}
		query := &gitlab.ListIssueNotesOptions{ListOptions: page, OrderBy: by, Sort: order}
		return c.api.Notes.ListIssueNotes(c.Name(), number, query, gitlab.WithContext(ctx))
	}, func(note *gitlab.Note) bool {
		return note.System || visit(forge.Comment{
			ID: note.ID, Author: note.Author.Username, Body: quickaction.Unescape(note.Body), URL: c.noteURL(on, note.ID),
			CreatedAt: *cmp.Or(note.CreatedAt, &time.Time{}), Own: note.Author.Username == self.Username,
		})
	})
}

func (c *client) WriteComment(ctx context.Context, on forge.Thread, id int64, body string) (_ forge.Comment, err error) {
	var written *gitlab.Note
	notes, project, number, text, with := c.api.Notes, c.Name(), int64(on.Number), quickaction.Escape(body), gitlab.WithContext(ctx)
	switch {
	case on.Pull && id == 0:
		written, _, err = notes.CreateMergeRequestNote(project, number, &gitlab.CreateMergeRequestNoteOptions{Body: &text}, with)
	case on.Pull:
		written, _, err = notes.UpdateMergeRequestNote(project, number, id, &gitlab.UpdateMergeRequestNoteOptions{Body: &text}, with)
	case id == 0:
		written, _, err = notes.CreateIssueNote(project, number, &gitlab.CreateIssueNoteOptions{Body: &text}, with)
	default:
		written, _, err = notes.UpdateIssueNote(project, number, id, &gitlab.UpdateIssueNoteOptions{Body: &text}, with)
	}
	if err != nil {
		return forge.Comment{}, c.wrote(ctx, err)
	}
	return forge.Comment{ID: written.ID, Body: body, URL: c.noteURL(on, written.ID)}, nil
}

// noteURL is empty until the project has been read, since a note does not tell its own.
func (c *client) noteURL(on forge.Thread, id int64) string {
	section := "/-/issues/"
	if on.Pull {
		section = c.Host().PullPath
	}
	if c.url == "" {
		return ""
	}
	return fmt.Sprintf("%s%s%d#note_%d", c.url, section, on.Number, id)
}
