package github

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// refusalLasts is how long a name that GitHub refused is left out, so that it does not cost every issue several writes.
const refusalLasts = time.Hour

// names are the labels and the assignees of an issue. GitHub ignores their case.
type names struct{ labels, assignees []string }

// name is one of either kind.
type name struct{ label, assignee string }

type namedIssue struct {
	issueReply
	Labels    []struct{ Name string }
	Assignees []userReply
}

func (i namedIssue) names() (has names) {
	for _, label := range i.Labels {
		has.labels = append(has.labels, label.Name)
	}
	for _, user := range i.Assignees {
		has.assignees = append(has.assignees, user.Login)
	}
	return has
}

// adding returns the request with more names than the issue has. GitHub replaces a list that is sent, so that has the old ones too.
func (i namedIssue) adding(body github.IssueRequest, more ...name) github.IssueRequest {
	has := i.names()
	for _, n := range more {
		if n.label != "" && !hasName(has.labels, n.label) {
			has.labels, body.Labels = append(has.labels, n.label), &has.labels
		} else if n.assignee != "" && !hasName(has.assignees, n.assignee) {
			has.assignees, body.Assignees = append(has.assignees, n.assignee), &has.assignees
		}
	}
	return body
}

// writeNamed writes the issue and adds the names. GitHub refuses the whole request for one
// name that it does not take. The issue is then written without any, and gets them one by one.
func (c *client) writeNamed(ctx context.Context, number int, body github.IssueRequest, add names) (issue namedIssue, err error) {
	wanted := c.unrefused(add)
	if len(wanted) == 0 {
		return c.putIssue(ctx, number, body)
	}
	if number != 0 {
		if err := c.get(ctx, issuePath(number), &issue); err != nil {
			return issue, err
		}
	}
	if issue, err = c.putIssue(ctx, number, issue.adding(body, wanted...)); !mayRefuseName(err) {
		return issue, err
	}
	if issue, err = c.putIssue(ctx, number, body); err != nil {
		return issue, err
	}
	for _, n := range wanted {
		request := issue.adding(github.IssueRequest{}, n)
		if request.Labels == nil && request.Assignees == nil {
			continue
		}
		switch named, err := c.putIssue(ctx, issue.Number, request); {
		case err == nil:
			issue = named
		case mayRefuseName(err):
			c.refused[n] = time.Now()
		default:
			return issue, nil // The issue is written, and the result says which names it lacks.
		}
	}
	return issue, nil
}

func mayRefuseName(err error) bool {
	return forge.ReasonFor(err) == forge.Invalid || forge.ReasonFor(err) == forge.Forbidden
}

func (c *client) unrefused(add names) (wanted []name) {
	for _, label := range add.labels {
		wanted = append(wanted, name{label: label})
	}
	for _, assignee := range add.assignees {
		wanted = append(wanted, name{assignee: assignee})
	}
	return slices.DeleteFunc(wanted, func(n name) bool { return time.Since(c.refused[n]) < refusalLasts })
}

func hasName(list []string, name string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(other, name) })
}

// among returns those of wanted that the list has.
func among(wanted, list []string) (found []string) {
	for _, name := range wanted {
		if hasName(list, name) {
			found = append(found, name)
		}
	}
	return found
}
