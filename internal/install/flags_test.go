package install

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACloneURLMayNameAUserButHoldNoToken(t *testing.T) {
	for repo, taken := range map[string]bool{
		"https://acme@dev.azure.com/acme/shop/_git/deploy":                                   true,
		"https://Acme-Europe-Engineering-2@dev.azure.com/Acme-Europe-Engineering-2/a/_git/b": true,
		"https://Deployer1@bitbucket.org/acme/deploy.git":                                    true,
		"https://the-deployment-account@bitbucket.org/acme/deploy.git":                       true,
		"https://acme:word@dev.azure.com/acme/shop/_git/deploy":                              false,
		"https://ghp_" + strings.Repeat("aB3", 12) + "@github.com/acme/deploy":               false,
		"https://glpat-" + strings.Repeat("aB", 10) + "@gitlab.com/acme/deploy":              false,
		"https://" + strings.Repeat("0f", 20) + "@git.example.com/acme/deploy":               false,
		"https://" + strings.Repeat("xz", 26) + "@dev.azure.com/acme/shop/_git/deploy":       false,
	} {
		assert.Equal(t, taken, checkRepo(repo) == nil, repo)
	}
}
