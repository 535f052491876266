package pathplan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

func TestWaves(t *testing.T) {
	s, settings := memstate.New(t), config.Defaults("app")
	settings.Clusters, settings.Waves = "*", []string{"env=canary", "env=stage"}
	s.Commit(settings)
	target := s.Path("app").Target
	revision := target.Revision()

	cluster := func(env string) config.Cluster {
		return config.Cluster{Name: env, Labels: map[string]string{"env": env}}
	}
	at := func(applied string, ready status.Condition) status.Cluster {
		path := status.Path{Path: "app", Revision: applied, AttemptedRevision: revision, Conditions: []status.Condition{ready}}
		return status.Cluster{Revision: revision, Paths: []status.Path{path}}
	}
	cutOff := func(c status.Cluster) status.Cluster { c.Unreachable = "no answer"; return c }
	var (
		done     = at(revision, status.Succeeding(status.Applied, ""))
		behind   = status.Cluster{Revision: "earlier"}
		starting = at("earlier", status.Progressing(status.WaitingForHealth, ""))
		broken   = at("earlier", status.Failing(status.Unhealthy, ""))
		waits    = new(status.Progressing(status.WaitingForWave, "it waits for the wave env=canary: canary"))
	)
	stopped := func(reason string) *status.Condition {
		return new(status.Failing(status.WaitingForWave, "the rollout has stopped in the wave env=canary, at cluster canary ("+reason+")"))
	}
	for name, c := range map[string]struct {
		canaries []status.Cluster
		want     *status.Condition
	}{
		"all are done":                    {[]status.Cluster{done, done}, nil},
		"the wave has no cluster":         {nil, nil},
		"one is frozen":                   {[]status.Cluster{at("earlier", status.Succeeding(status.Frozen, ""))}, nil},
		"one has not fetched":             {[]status.Cluster{done, behind}, waits},
		"one is not healthy yet":          {[]status.Cluster{done, starting}, waits},
		"one is suspended":                {[]status.Cluster{at("earlier", status.Succeeding(status.Suspended, ""))}, waits},
		"one has failed":                  {[]status.Cluster{done, broken}, stopped("Unhealthy")},
		"one refuses the configuration":   {[]status.Cluster{{Revision: revision, ConfigError: "no"}}, stopped("ConfigInvalid")},
		"one was cut off before":          {[]status.Cluster{done, cutOff(behind)}, nil},
		"one was cut off with the commit": {[]status.Cluster{done, cutOff(starting)}, waits},
		"all are cut off": {
			[]status.Cluster{cutOff(behind)},
			new(status.Progressing(status.WaitingForWave, "it waits for the wave env=canary, none of whose clusters can be reached")),
		},
	} {
		fleet := &Fleet{Own: cluster("stage"), Peers: []Peer{{cluster("stage"), broken}, {cluster("prod"), broken}}}
		for _, canary := range c.canaries {
			fleet.Peers = append(fleet.Peers, Peer{cluster("canary"), canary})
		}
		assert.Equal(t, c.want, fleet.unmetWave(target), name)
		assert.Nil(t, fleet.unmetWave(target.PinnedAt(pin.Revision)), "%s: a pin waits for no wave", name)
		fleet.Own = cluster("canary")
		assert.Nil(t, fleet.unmetWave(target), "%s: nor does the first wave", name)
	}
	assert.Equal(t, new(status.Progressing(status.Applying, "it waits for the list of clusters")),
		(&Fleet{Own: cluster("prod")}).unmetWave(target))
}
