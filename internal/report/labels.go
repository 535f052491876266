package report

import (
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	// maxAssignees is GitHub's limit for one issue.
	maxAssignees = 10
	// maxGiven bounds the labels and assignees that an issue gets in its life, and so the length of its marker.
	maxGiven = 100
)

// name gives the issue those labels and assignees of the paths that it has not been given before.
// Its marker remembers them, so what someone takes off an issue stays off, also after a restart.
func (i *issue) name(paths []status.Path) {
	given := strings.Fields(i.marker.given)
	isNew := func(kind, name string) bool {
		sum := digest.Of(kind + strings.ToLower(name))[:8]
		if slices.Contains(given, sum) || len(given) >= maxGiven {
			return false
		}
		given = append(given, sum)
		return true
	}
	for _, path := range paths {
		for _, label := range path.Labels {
			if isNew("label ", label) {
				i.Labels = append(i.Labels, label)
			}
		}
		for _, user := range path.Assignees {
			if len(i.Assignees) < maxAssignees && isNew("assignee ", user) {
				i.Assignees = append(i.Assignees, user)
			}
		}
	}
	i.marker.given = strings.Join(given, " ")
}

// warnOfUntaken says which names the forge left out.
func (w *worker) warnOfUntaken(sent, written forge.Issue) {
	untaken := func(sent, taken []string) []string {
		return slices.DeleteFunc(slices.Clone(sent), func(name string) bool {
			return slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) })
		})
	}
	if labels, users := untaken(sent.Labels, written.Labels), untaken(sent.Assignees, written.Assignees); len(labels)+len(users) > 0 {
		w.log.Warn(w.client.Host().Name+" left labels or assignees out of an issue; correct them in the configuration, "+
			"or give those users access to the repository", zap.Int("issue", written.Number),
			zap.Strings("labels", labels), zap.Strings("assignees", users))
	}
}
