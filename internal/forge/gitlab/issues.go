package gitlab

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/quickaction"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

func (c *client) OwnIssues(ctx context.Context) (issues []forge.Issue, err error) {
	self, err := c.user(ctx)
	if err != nil {
		return nil, err
	}
	err = each(func(page gitlab.ListOptions) ([]*gitlab.Issue, *gitlab.Response, error) {
		query := &gitlab.ListProjectIssuesOptions{ListOptions: page, AuthorID: &self.ID, OrderBy: new("created_at"), Sort: new("asc")}
		return c.api.Issues.ListProjectIssues(c.Name(), query, gitlab.WithContext(ctx))
	}, func(item *gitlab.Issue) bool {
		if issue := issueFrom(item); issue.Author == self.Username {
			issues = append(issues, issue)
		}
		return true
	})
	return issues, c.explain(ctx, err)
}

// explain tells issues that are disabled from a permission that is missing.
func (c *client) explain(ctx context.Context, err error) error {
	if reason := forge.ReasonFor(err); reason == forge.NotFound || reason == forge.Forbidden {
		if project, readErr := c.project(ctx); readErr == nil && project.IssuesAccessLevel == gitlab.DisabledAccessControl {
			return &forge.Error{Reason: forge.Gone, Message: "issues are disabled in " + c.Name()}
		}
	}
	return err
}

func (c *client) Issue(ctx context.Context, number int) (forge.Issue, error) {
	item, _, err := c.api.Issues.GetIssue(c.Name(), int64(number), gitlab.WithContext(ctx))
	if err != nil {
		return forge.Issue{}, rest.Translate(err)
	}
	return issueFrom(item), nil
}

func issueFrom(item *gitlab.Issue) forge.Issue {
	return forge.Issue{
		Number: int(item.IID), Title: item.Title, Body: quickaction.Unescape(item.Description), URL: item.WebURL,
		Author: cmp.Or(item.Author, &gitlab.IssueAuthor{}).Username, Open: item.State == "opened",
	}
}

func (c *client) WriteIssue(ctx context.Context, want forge.Issue) (_ forge.Issue, err error) {
	var labels *gitlab.LabelOptions
	// GitLab would make two labels of a name with a comma.
	names := slices.DeleteFunc(slices.Clone(want.Labels), func(name string) bool { return strings.Contains(name, ",") })
	if len(names) > 0 {
		labels = new(gitlab.LabelOptions(names))
	}
	var written *gitlab.Issue
	if body := quickaction.Escape(want.Body); want.Number == 0 {
		options := &gitlab.CreateIssueOptions{Title: &want.Title, Description: &body, Labels: labels}
		written, _, err = c.api.Issues.CreateIssue(c.Name(), options, gitlab.WithContext(ctx))
		err = c.explain(ctx, err)
	} else {
		options := &gitlab.UpdateIssueOptions{Title: optional(want.Title), Description: &body, AddLabels: labels, StateEvent: new("close")}
		if want.Open {
			options.StateEvent = new("reopen")
		}
		written, _, err = c.api.Issues.UpdateIssue(c.Name(), int64(want.Number), options, gitlab.WithContext(ctx))
	}
	if err != nil {
		return want, c.wrote(ctx, err)
	}
	want.Number, want.URL, want.WrittenAt = int(written.IID), written.WebURL, *cmp.Or(written.UpdatedAt, &time.Time{})
	want.Labels, want.Assignees = among(written.Labels, want.Labels), c.addAssignees(ctx, written, want.Assignees)
	return want, nil
}

// addAssignees returns those that took. GitLab replaces the list, and its free tier keeps only the first.
func (c *client) addAssignees(ctx context.Context, issue *gitlab.Issue, names []string) []string {
	var ids []int64
	for _, assignee := range issue.Assignees {
		ids = append(ids, assignee.ID)
	}
	for _, name := range names {
		if id, err := c.userID(ctx, name); err == nil && id != 0 && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) > len(issue.Assignees) {
		options := &gitlab.UpdateIssueOptions{AssigneeIDs: &ids}
		if updated, _, err := c.api.Issues.UpdateIssue(c.Name(), issue.IID, options, gitlab.WithContext(ctx)); err == nil {
			issue = updated
		}
	}
	var assigned []string
	for _, assignee := range issue.Assignees {
		assigned = append(assigned, assignee.Username)
	}
	return among(assigned, names)
}

// among returns the wanted names that the host has, in whatever case.
func among(present, wanted []string) (found []string) {
	for _, name := range wanted {
		if slices.ContainsFunc(present, func(other string) bool { return strings.EqualFold(other, name) }) {
			found = append(found, name)
		}
	}
	return found
}
