package report_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

func TestACutStatusKeepsTheCauseAndLinksToTheWhole(t *testing.T) {
	deep := "apps/web/overlays/production/europe-west/cluster-seven/patches/resources/limits.yaml"
	for cause, message := range map[string]string{
		".spec.replikas: field not declared in schema": "Deployment.apps shop/checkout-frontend: failed to create typed patch object " +
			"(shop/checkout-frontend; apps/v1, Kind=Deployment): .spec.replikas: field not declared in schema",
		"spec.replicas: Invalid value: -1: must be greater than or equal to 0": `Deployment.apps shop/checkout-frontend: Deployment.apps ` +
			`"checkout-frontend" is invalid: spec.replicas: Invalid value: -1: must be greater than or equal to 0`,
		"the folder does not exist": deep + ": the folder does not exist; correct the path, or remove it from the configuration, " +
			"and then push the commit again so that the path is rendered anew",
		"mapping values are not allowed here … and 2 more": deep + ":7: mapping values are not allowed here\n" +
			deep + ":9: other\n" + deep + ":11: another",
		"no such file or directory": strings.Repeat("accumulating resources from "+deep+": ", 5) + "no such file or directory",
		"nil pointer evaluating interface {}.tag": deep + ":12:20\n  executing \"" + deep + "\" at <.Values.image.tag>:\n" +
			"    nil pointer evaluating interface {}.tag",
		"denied the request": "Pod shop/web: denied the request " + strings.Repeat("for many reasons ", 20) + "in all",
	} {
		t.Run(cause, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			path := ready(web(), metav1.ConditionFalse, status.ApplyFailed, message)
			path.Failure = &status.Trouble{Reason: status.ApplyFailed, Message: message, Since: noon, Revision: c1}
			h.report(c1, path)
			shown := h.LatestStatus(c1, webSync)
			t.Log(shown.Description)
			assert.Contains(t, shown.Description, "ApplyFailed: "+message[:12])
			assert.Contains(t, shown.Description, cause)
			assert.Equal(t, h.URL()+"/acme/deploy/issues/1", shown.TargetURL)
			assert.Contains(t, h.onlyIssue().Body, message[len(message)-12:])

			h.restart()
			assert.Empty(t, writes(h.report(c1, path)))
		})
	}
}

func TestACutErrorInTheConfigurationLinksToItsIssue(t *testing.T) {
	h := start(t, githubserver.Options{})
	cluster := at(c1, web())
	cluster.ConfigError = "holdfast.yaml:4: " + strings.Repeat("in a section: ", 12) + "no key is called drfit; write drift"
	cluster.Failure = &status.Trouble{Reason: status.ConfigInvalid, Message: cluster.ConfigError, Since: noon, Revision: c1}
	assert.NoError(t, h.flush(cluster))
	shown := h.LatestStatus(c1, summary)
	assert.Regexp(t, `^ConfigInvalid: holdfast.yaml:4.*no key is called drfit`, shown.Description)
	assert.Equal(t, h.URL()+"/acme/deploy/issues/1", shown.TargetURL)
	assert.Contains(t, h.onlyIssue().Body, cluster.ConfigError)
}

func TestACutStatusWithoutAnIssueLinksToTheWhole(t *testing.T) {
	message := "Deployment.apps shop/web: " + strings.Repeat("and `@everyone` ", 20) + "the middle " +
		strings.Repeat("and so on ", 20) + "end"
	failed, unchecked, misconfigured := ready(web(), metav1.ConditionFalse, status.ApplyFailed, message), web(), at(c1, web())
	failed.Notify = []config.Channel{config.ChannelStatus}
	unchecked.Checked, unchecked.Unchecked = false, &status.Trouble{Reason: status.DriftUnknown, Message: message, Since: noon}
	misconfigured.ConfigError = message
	for name, c := range map[string]struct {
		cluster status.Cluster
		context string
	}{
		"failed": {at(c1, failed), webSync}, "unchecked": {at(c1, unchecked), webSync}, "misconfigured": {misconfigured, summary},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			require.NoError(t, h.flush(c.cluster))
			link, err := url.Parse(h.LatestStatus(c1, c.context).TargetURL)
			require.NoError(t, err)
			assert.Equal(t, "/acme/deploy/issues/new", link.Path)
			assert.Regexp(t, "^```\n[^`\n]*"+strings.ReplaceAll(message, "`", "'")+"\n```$", link.Query().Get("body"))
			assert.Empty(t, h.Issues())

			h.restart()
			before := len(h.Requests())
			require.NoError(t, h.flush(c.cluster))
			assert.Empty(t, writes(h.Requests()[before:]))
		})
	}
}

func TestAMergeGroupsCutStatusLinksToTheWholeButNoLiveText(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, web())
	h.run()
	var preview plan.Preview
	cause := fields.Quote("CANARY") + strings.Repeat(" and so on", 30) + " in the middle" + strings.Repeat(" of 漢字 and more", 400)
	preview.Add(plan.Step{Action: plan.Fail, File: "apps/web/a.yaml", Reason: cause})
	require.NoError(t, h.reporter.PostPreview(t.Context(), forge.Pull{Head: c2}, preview, false))
	link := h.LatestStatus(c2, "holdfast/prod/preview").TargetURL
	assert.Contains(t, link, "in+the+middle")
	assert.NotContains(t, link, "CANARY")
	assert.LessOrEqual(t, len(link), 4000)
}

func TestAPreviewsCommentHasTheEndOfALongFailure(t *testing.T) {
	h := start(t, githubserver.Options{})
	number := h.AddIssue(githubserver.Issue{PullRequest: true})
	h.report(c1, web())
	h.run()
	var preview plan.Preview
	preview.Add(plan.Step{Action: plan.Fail, Reason: strings.Repeat("accumulating resources: ", 30) + "no such file"})
	require.NoError(t, h.reporter.PostPreview(t.Context(), forge.Pull{Number: number, Head: c2}, preview, false))
	assert.Contains(t, h.Issues()[number-1].Comments[0].Body, "no such file")
}
