package remedy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

var web = resource.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}

func commands(steps []Step) (lines []string) {
	for _, step := range steps {
		lines = append(lines, step.Command[len("holdfast "):])
	}
	return lines
}

func TestSteps(t *testing.T) {
	failing := func(reason status.Reason, edit func(*status.Path)) status.Path {
		path := status.Path{AttemptedRevision: "bbbbbbbbbb", Conditions: []status.Condition{status.Failing(reason, "")}}
		path.LastHealthyRevision = "aaaaaaaaaa"
		if edit != nil {
			edit(&path)
		}
		return path
	}
	const back, follow = "rollback p --to aaaaaaa", "status p --watch"
	edited := []status.Drift{{ID: web, Cause: status.Manual}}
	for name, c := range map[string]struct {
		path status.Path
		want []string
	}{
		"fine":          {status.Path{}, nil},
		"a bad commit":  {failing(status.Unhealthy, nil), []string{back, back + " --pr", follow}},
		"a bad file":    {failing(status.RenderFailed, nil), []string{back, back + " --pr", "validate", follow}},
		"a failed hook": {failing(status.HookFailed, nil), []string{"revert p", back, back + " --pr", follow}},
		"never healthy": {failing(status.Unhealthy, func(p *status.Path) { p.LastHealthyRevision = "" }), []string{follow}},
		"not the commit's fault": {
			failing(status.Unhealthy, func(p *status.Path) { p.Failure = &status.Trouble{WasHealthy: true} }), []string{follow},
		},
		"suspended": {
			failing(status.Unhealthy, func(p *status.Path) { p.Overrides = []status.Override{{Kind: status.Suspended}} }),
			[]string{follow, "resume p"},
		},
		"a dependency": {
			failing(status.WaitingForDependency, func(p *status.Path) { p.DependsOn = []string{"db"} }), []string{"status db"},
		},
		"held": {
			failing(status.PruneHeld, func(p *status.Path) { p.Held = []status.Hold{{Reason: status.HoldsData}} }), []string{"approve p"},
		},
		"drifted":   {status.Path{Drifted: edited}, []string{"revert p", "accept p"}},
		"observed":  {status.Path{Drifted: edited, Comparison: status.Comparison{Observed: true}}, []string{"accept p"}},
		"unmanaged": {status.Path{Drifted: []status.Drift{{Cause: status.Unmanaged}}}, []string{"accept p"}},
		"unlocked":  {status.Path{Overrides: []status.Override{{Kind: status.Unlocked}}}, []string{"lock p"}},
	} {
		c.path.Path = "p"
		assert.Equal(t, c.want, commands(For(resource.Instance{}, c.path)), name)
	}
}

func TestStepsNameTheInstallationAndTheObject(t *testing.T) {
	path := status.Path{Path: "a b", Drifted: []status.Drift{{ID: web, Cause: status.Manual}}}
	assert.Equal(t,
		[]string{
			"revert deployment.apps/shop/web --namespace ops --cluster eu",
			"accept 'a b' deployment.apps/shop/web --namespace ops --cluster eu",
		},
		commands(ForObject(resource.Instance{Namespace: "ops", Cluster: "eu"}, path, web)))
	assert.Empty(t, ForObject(resource.Instance{}, path, resource.ID{Kind: "Service"}))
}

func TestAnObjectsApprovalLeavesThePathsOtherHoldsAlone(t *testing.T) {
	path := status.Path{Path: "p", Held: []status.Hold{
		{ID: resource.ID{Kind: "PersistentVolumeClaim", Name: "data"}, Reason: status.HoldsData},
		{ID: web, Reason: status.WaitingForHealth},
	}}
	assert.Equal(t, []Step{{"Stop waiting, and let its deletion go ahead now", "holdfast approve deployment.apps/shop/web"}},
		ForObject(resource.Instance{}, path, web))
	assert.Contains(t, For(resource.Instance{}, path)[0].Purpose, "with any data in it")
}
