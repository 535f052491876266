package gitea

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

// labelColor is that of the labels that Holdfast has to create.
const labelColor = "#ededed"

func (c *client) OwnIssues(ctx context.Context) (issues []forge.Issue, err error) {
	self, err := c.user(ctx)
	if err != nil {
		return nil, err
	}
	items, err := all(func(page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		query := gitea.ListIssueOption{ListOptions: page, State: gitea.StateAll, Type: gitea.IssueTypeIssue, CreatedBy: self.UserName}
		return c.api(ctx).ListRepoIssues(c.owner, c.name, query)
	})
	for _, item := range items {
		if item.PullRequest == nil && login(item.Poster) == self.UserName {
			issues = append(issues, issueFrom(item))
		}
	}
	slices.SortFunc(issues, func(a, b forge.Issue) int { return cmp.Compare(a.Number, b.Number) })
	return issues, c.explain(ctx, err)
}

// explain tells issues that are disabled, or kept in another tracker, from a permission that is missing.
func (c *client) explain(ctx context.Context, err error) error {
	if reason := forge.ReasonFor(err); reason == forge.NotFound || reason == forge.Forbidden {
		if repo, readErr := c.repository(ctx); readErr == nil && (!repo.HasIssues || repo.ExternalTracker != nil) {
			return &forge.Error{Reason: forge.Gone, Message: "issues are disabled in " + c.Name()}
		}
	}
	return rest.Translate(err)
}

func (c *client) Issue(ctx context.Context, number int) (forge.Issue, error) {
	item, _, err := c.api(ctx).GetIssue(c.owner, c.name, int64(number))
	if err != nil {
		return forge.Issue{}, rest.Translate(err)
	}
	return issueFrom(item), nil
}

func issueFrom(item *gitea.Issue) forge.Issue {
	return forge.Issue{
		Number: int(item.Index), Title: item.Title, Body: item.Body, Author: login(item.Poster), URL: item.HTMLURL,
		Open: item.State == gitea.StateOpen,
	}
}

func (c *client) WriteIssue(ctx context.Context, want forge.Issue) (_ forge.Issue, err error) {
	var written *gitea.Issue
	if want.Number == 0 {
		written, _, err = c.api(ctx).CreateIssue(c.owner, c.name, gitea.CreateIssueOption{Title: want.Title, Body: want.Body})
		err = c.explain(ctx, err)
	} else {
		state := gitea.StateClosed
		if want.Open {
			state = gitea.StateOpen
		}
		edit := gitea.EditIssueOption{Title: want.Title, Body: &want.Body, State: &state}
		written, _, err = c.api(ctx).EditIssue(c.owner, c.name, int64(want.Number), edit)
	}
	if err != nil {
		return want, rest.Translate(err)
	}
	want.Number, want.URL, want.WrittenAt = int(written.Index), written.HTMLURL, written.Updated
	want.Labels, want.Assignees = c.addLabels(ctx, written, want.Labels), c.addAssignees(ctx, written, want.Assignees)
	return want, nil
}

// addLabels creates those that neither the repository nor its organisation has, as the other hosts do. It returns those that took.
func (c *client) addLabels(ctx context.Context, issue *gitea.Issue, names []string) (taken []string) {
	for _, name := range names {
		add := func() bool {
			var labels []gitea.Label
			_ = c.send(ctx, http.MethodPost, fmt.Sprintf("/issues/%d/labels", issue.Index), map[string][]string{"labels": {name}}, &labels)
			return slices.ContainsFunc(labels, func(label gitea.Label) bool { return label.Name == name })
		}
		if add() || c.createLabel(ctx, name) && add() {
			taken = append(taken, name)
		}
	}
	return taken
}

// createLabel looks first, since Gitea would make a second one of the same name.
func (c *client) createLabel(ctx context.Context, name string) bool {
	labels, err := all(func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return c.api(ctx).ListRepoLabels(c.owner, c.name, gitea.ListLabelsOptions{ListOptions: page})
	})
	if err == nil && !slices.ContainsFunc(labels, func(label *gitea.Label) bool { return label.Name == name }) {
		_, _, err = c.api(ctx).CreateLabel(c.owner, c.name, gitea.CreateLabelOption{Name: name, Color: labelColor})
	}
	return err == nil
}

// addAssignees returns those that took. Gitea replaces the list, and refuses all of it for one name that cannot be assigned.
func (c *client) addAssignees(ctx context.Context, issue *gitea.Issue, names []string) (taken []string) {
	if len(names) == 0 {
		return nil
	}
	possible, _, err := c.api(ctx).GetAssignees(c.owner, c.name)
	var list []string
	for _, user := range possible {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, login(user)) })
		if i >= 0 {
			taken = append(taken, names[i])
		}
		if i >= 0 || slices.ContainsFunc(issue.Assignees, func(other *gitea.User) bool { return login(other) == login(user) }) {
			list = append(list, login(user))
		}
	}
	if err != nil || taken == nil {
		return nil
	}
	if _, _, err := c.api(ctx).EditIssue(c.owner, c.name, issue.Index, gitea.EditIssueOption{Assignees: list}); err != nil {
		return nil
	}
	return taken
}

func (c *client) EachComment(ctx context.Context, on forge.Thread, visit func(forge.Comment) bool) error {
	self, err := c.user(ctx)
	if err != nil {
		return err
	}
	items, err := all(func(page gitea.ListOptions) ([]*gitea.Comment, *gitea.Response, error) {
		return c.api(ctx).ListIssueComments(c.owner, c.name, int64(on.Number), gitea.ListIssueCommentOptions{ListOptions: page})
	})
	for _, item := range items {
		author := login(item.Poster)
		if !visit(forge.Comment{
			ID: item.ID, Author: author, Body: item.Body, URL: item.HTMLURL, CreatedAt: item.Created, Own: author == self.UserName,
		}) {
			break
		}
	}
	return err
}

func (c *client) WriteComment(ctx context.Context, on forge.Thread, id int64, body string) (_ forge.Comment, err error) {
	var written *gitea.Comment
	if id == 0 {
		written, _, err = c.api(ctx).CreateIssueComment(c.owner, c.name, int64(on.Number), gitea.CreateIssueCommentOption{Body: body})
	} else {
		written, _, err = c.api(ctx).EditIssueComment(c.owner, c.name, id, gitea.EditIssueCommentOption{Body: body})
	}
	if err != nil {
		return forge.Comment{}, rest.Translate(err)
	}
	return forge.Comment{ID: written.ID, Body: body, URL: written.HTMLURL}, nil
}
