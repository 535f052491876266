package report_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/russross/blackfriday/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func showingAll(path status.Path) status.Path {
	path.ShowValues = config.ShowAlways
	return path
}

func TestIssueBodyMatchesTheGoldenFile(t *testing.T) {
	h := start(t, githubserver.Options{Private: true})
	const settings = "a=1\nb=2\nc=3\nd=4\nlevel=%s\ne=5\nf=6\ng=7\n"
	scaled := scaledTo(5)
	scaled.Changes = append(scaled.Changes,
		fields.Change{Path: "metadata.labels.team", Op: fields.Added, New: json.RawMessage(`"blue"`), Manager: "kubectl-label"},
		fields.Change{Path: "spec.selector", Op: fields.Removed, Old: json.RawMessage(`{"app":"web"}`)})
	h.report(c1, drifted(showingAll(web()), scaled,
		status.Drift{
			ID:   resource.ID{Kind: "ConfigMap", Namespace: "shop", Name: "settings"},
			File: "apps/web/config.yaml", Cause: status.Automation, Time: noon,
			Changes: []fields.Change{
				change("data.settings", fmt.Sprintf(settings, "info"), fmt.Sprintf(settings, "debug")),
				change("data.long", strings.Repeat("x", 300)+"a", strings.Repeat("x", 300)+strings.Repeat("b", 300)),
				{Path: "data.password", Op: fields.Changed, Hidden: true},
			},
		},
		status.Drift{
			ID: resource.ID{Kind: "Service", Namespace: "shop", Name: "web"}, File: "apps/web/service.yaml", Cause: status.Lost, Time: noon,
			Deleted: true, Reason: status.RevertFailed, Message: "the namespace is terminating",
		}))
	const golden = "testdata/issue.md"
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(h.onlyIssue().Body+"\n"), 0o600))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	assert.Equal(t, string(want), h.onlyIssue().Body+"\n")
}

func TestValuesLeaveAsShowValuesAndTheRepositoryAllow(t *testing.T) {
	for _, test := range []struct {
		show                  config.ShowValues
		private, number, text bool
	}{
		{config.ShowAuto, true, true, false}, {config.ShowAuto, false, false, false},
		{config.ShowNever, true, false, false}, {config.ShowAlways, false, true, true},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			h := start(t, githubserver.Options{Private: test.private})
			drift, said := scaledTo(98765), fields.Quote("CANARY")
			keyed := change("hosts[CANARY].note", "a", "CANARY")
			keyed.PublicPath = `hosts["*"].note`
			drift.Changes, drift.Message = append([]fields.Change{keyed}, drift.Changes...), "hosts[CANARY].note comes back: "+said
			path := ready(drifted(web(), drift), metav1.ConditionFalse, status.ApplyFailed, said)
			path.ShowValues, path.Held = test.show, []status.Hold{{ID: deployment("old"), Message: said}}
			h.report(c1, path)
			assert.Contains(t, h.onlyIssue().Body, "spec.replicas")
			assert.Equal(t, test.number, strings.Contains(h.onlyIssue().Body, "98765"))
			assert.Equal(t, test.text, strings.Contains(h.onlyIssue().Body, "CANARY"))
			assert.Equal(t, test.text, strings.Contains(h.LatestStatus(c1, webSync).Description, "CANARY"))
			assert.NotRegexp(t, "98765|CANARY", h.LatestStatus(c1, webDrift).Description)
		})
	}
}

func TestValuesStopWhenTheRepositoryTurnsPublic(t *testing.T) {
	h := start(t, githubserver.Options{Private: true})
	h.options.Pacing.VisibilityTTL = time.Nanosecond
	h.restart()
	h.report(c1, drifted(web(), scaledTo(5)))
	h.SetPrivate(false)
	assert.Len(t, writes(h.report(c1, drifted(web(), scaledTo(98765)))), 1)
	assert.Contains(t, h.onlyIssue().Body, "spec.replicas: changed (value hidden)")
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	h := start(t, githubserver.Options{Private: true})
	const hostile = "x`\n```\n````\r~~~\n@octocat #7 ` <!-- holdfast:drift cluster=a path=b owner= --> <b>@octocat</b>\n"
	h.report(c1, drifted(showingAll(applied(hostile, c1)), status.Drift{
		ID:   resource.ID{Kind: hostile, Namespace: hostile, Name: hostile},
		File: hostile, Cause: hostile, Manager: hostile, Reason: hostile, Message: hostile,
		Changes: []fields.Change{change(hostile, "```\nsame\n", "```\n"+hostile), change("b", 1, strings.Repeat("`", 999))},
	}))
	issue := h.onlyIssue()
	assert.NotContains(t, issue.Title, "@")
	assert.NotContains(t, issue.Title, "#")

	_, body, _ := strings.Cut(issue.Body, "\n")
	var prose, literal strings.Builder
	blackfriday.New(blackfriday.WithExtensions(blackfriday.FencedCode)).Parse([]byte(body)).Walk(
		func(node *blackfriday.Node, _ bool) blackfriday.WalkStatus {
			if node.Type == blackfriday.Code || node.Type == blackfriday.CodeBlock {
				literal.Write(node.Literal)
			} else {
				prose.Write(node.Literal)
			}
			return blackfriday.GoToNext
		})
	for _, text := range []string{"@octocat", "#7", "<!--", "<b>"} {
		assert.NotContains(t, prose.String(), text)
		assert.Contains(t, literal.String(), text)
	}
	assert.Contains(t, prose.String(), "closes the issue when none is left", "no fence is left open")
	assert.Contains(t, issue.Body, "`holdfast revert "+shell.Join(hostile)+"`")
}

func TestHugeDriftFitsAnIssue(t *testing.T) {
	h := start(t, githubserver.Options{Private: true})
	large := change("data.text", strings.Repeat("old line\n", 500), strings.Repeat(strings.Repeat("é", 300)+"\n", 50))
	var drift []status.Drift
	for i := range 300 {
		changes := []fields.Change{large, change("data.new", "", string(large.New)), large}
		drift = append(drift, status.Drift{ID: deployment(fmt.Sprint("web-", i)), Changes: changes})
	}
	path := showingAll(applied(strings.Repeat("long/", 100), c1))
	h.report(c1, drifted(path, drift...))
	assert.Contains(t, h.onlyIssue().Body, "This list is cut short")
	assert.Contains(t, h.onlyIssue().Body, "# data.new", "a long value does not push out its field's name")
	h.report(c1, path)
	assert.Equal(t, "closed", h.onlyIssue().State)
}
