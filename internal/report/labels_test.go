package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

func TestAnIssueGetsEachLabelAndAssigneeOnce(t *testing.T) {
	h := start(t, githubserver.Options{Permissions: map[string]string{"oncall": "write", "lead": "write"}})
	path := web()
	path.Labels, path.Assignees = []string{"drift", "shop"}, []string{"oncall"}
	h.report(c1, drifted(path, scaledTo(5)))
	assert.Equal(t, path.Labels, h.onlyIssue().Labels)
	assert.Equal(t, path.Assignees, h.onlyIssue().Assignees)

	h.ChangeIssue(1, func(issue *githubserver.Issue) {
		issue.Labels, issue.Assignees = []string{"shop", "triaged"}, []string{"lead"}
	})
	h.report(c1, drifted(path, scaledTo(6)))
	h.report(c1, path)
	h.restart()
	path.Labels = append(path.Labels, "urgent")
	h.report(c1, drifted(path, scaledTo(7)))
	assert.Equal(t, "open", h.onlyIssue().State)
	assert.Equal(t, []string{"shop", "triaged", "urgent"}, h.onlyIssue().Labels)
	assert.Equal(t, []string{"lead"}, h.onlyIssue().Assignees)

	h.restart()
	assert.Empty(t, writes(h.report(c1, drifted(path, scaledTo(7)))))
}

func TestABadLabelOrAssigneeCostsOnlyItself(t *testing.T) {
	h := start(t, githubserver.Options{Permissions: map[string]string{"oncall": "write"}})
	path, other := web(), applied("apps/other", c1)
	path.Labels, path.Assignees = []string{strings.Repeat("long", 20), "drift"}, []string{"stranger", "oncall"}
	other.Labels, other.Assignees = path.Labels, path.Assignees
	h.report(c1, drifted(path, scaledTo(5)), other)
	assert.Equal(t, []string{"drift"}, h.onlyIssue().Labels)
	assert.Equal(t, []string{"oncall"}, h.onlyIssue().Assignees)
	assert.Equal(t, 1, h.logs.FilterField(zap.Strings("assignees", []string{"stranger"})).Len())

	for _, request := range h.report(c1, drifted(path, scaledTo(5)), drifted(other, scaledTo(5))) {
		assert.Equal(t, 2, request.Code/100, "what was refused is not tried again for the next issue")
	}
	assert.Equal(t, []string{"oncall"}, h.Issues()[1].Assignees)
}
