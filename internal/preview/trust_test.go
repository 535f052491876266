package preview

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

func TestProposalGetsNoMoreRightsThanTheBaseGives(t *testing.T) {
	path := func(name, account, parent string) config.Path {
		p := config.Defaults(name)
		if p.Parent = parent; account != "" {
			p.ServiceAccount = config.ServiceAccount{Namespace: "ns", Name: account}
		}
		return p
	}
	team, infra, root := path("team", "team", ""), path("infra", "", ""), path("root", "", "")
	for name, c := range map[string]struct {
		base, proposed []config.Path
		account        string
		kind           limitKind
	}{
		"narrowed":               {[]config.Path{infra}, []config.Path{path("infra", "team", "")}, "team", 0},
		"account removed":        {[]config.Path{team, infra}, []config.Path{path("team", "", "")}, "team", kept},
		"account replaced":       {[]config.Path{team}, []config.Path{path("team", "admin", "")}, "team", kept},
		"new beside the daemon":  {[]config.Path{team, infra}, []config.Path{path("new", "", "")}, "", 0},
		"new with a known one":   {[]config.Path{team}, []config.Path{path("new", "team", "")}, "team", 0},
		"new with another":       {[]config.Path{team}, []config.Path{path("new", "admin", "")}, "admin", withheld},
		"new inside a confined":  {[]config.Path{path(".", "", ""), team}, []config.Path{path("team/new", "", "")}, "team", borrowed},
		"child of a freed root":  {[]config.Path{team}, []config.Path{path("team", "", ""), path("ks:a/b", "", "team")}, "team", borrowed},
		"child of a withheld":    {[]config.Path{team}, []config.Path{root, path("ks:a/b", "", "root")}, "", withheld},
		"child of an unconfined": {[]config.Path{root}, []config.Path{root, path("ks:a/b", "team", "root")}, "team", 0},
	} {
		last := len(c.proposed) - 1
		c.proposed[last].ShowValues = config.ShowAlways
		trusted, limits := withinRights(&config.Config{Paths: c.proposed}, &config.Config{Paths: c.base})
		got := trusted.Paths[last]
		assert.Equal(t, c.account, got.ServiceAccount.Name, name)
		assert.Equal(t, c.kind, limits[got.Path].kind, name)
		assert.Equal(t, config.ShowAuto, got.ShowValues, name)
	}
}
