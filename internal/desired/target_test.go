package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

func TestChildIsNotPinnedToValuesThatWereReadWithOtherRights(t *testing.T) {
	child := func(account string) config.Path {
		settings := config.Defaults("hr:shop/web")
		settings.Parent, settings.Expansion = "clusters/prod", &config.Expansion{}
		if account != "" {
			settings.ServiceAccount = config.ServiceAccount{Namespace: "shop", Name: account}
		}
		return settings
	}
	for _, c := range []struct {
		before, now string
		refused     bool
	}{{"", "", false}, {"team", "team", false}, {"team", "", false}, {"", "team", true}, {"admin", "team", true}} {
		target := &Target{Settings: child(c.now), Pin: "abc"}
		pinned := target.AsOf(&config.Config{Paths: []config.Path{child(c.before)}}, "")
		assert.Equal(t, c.refused, pinned.Settings.Found().Error != "", "%+v", c)
	}
}
