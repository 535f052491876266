package dashboard

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWebAddress(t *testing.T) {
	for repo, want := range map[string]string{
		"https://user:secret@github.com/acme/shop.git": "https://github.com/acme/shop",
		"git@gitlab.com:acme/team/shop.git":            "https://gitlab.com/acme/team/shop",
		"ssh://git@ssh.github.com:443/acme/shop":       "https://github.com/acme/shop",
		"http://gitea.local:3000/acme/shop/":           "http://gitea.local:3000/acme/shop",
		"/srv/git/shop":                                "",
		"file:///srv/git/shop":                         "",
		"":                                             "",
	} {
		assert.Equal(t, want, webAddress(repo), repo)
	}
}

func TestPullNumber(t *testing.T) {
	for subject, want := range map[string]string{
		"Merge pull request #12 from acme/fix":             "12",
		"Fix the port (#7)":                                "7",
		`Revert "Fix the port (#7)" (#9)`:                  "9",
		`Revert "Fix the port (#7)"`:                       "",
		"Merge pull request 'Fix' (#3) from fix into main": "3",
		"Fix the port (!5)":                                "5",
		"Fix #7":                                           "",
		"Fix (#7/../x)":                                    "",
	} {
		assert.Equal(t, want, pullNumber(subject), subject)
	}
}
