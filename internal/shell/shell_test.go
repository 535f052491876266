package shell

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestCommandNamesItsPathAndInstallation(t *testing.T) {
	for path, want := range map[string]string{
		"apps/web":     `holdfast approve apps/web`,
		"x;echo $(id)": `holdfast approve 'x;echo $(id)'`,
		"it's":         `holdfast approve 'it'\''s'`,
		"--help":       `holdfast approve ./--help`,
		"a\x1b`b":      `holdfast approve $'a\033\140b'`,
	} {
		assert.Equal(t, want, Holdfast(resource.Instance{Cluster: resource.DefaultCluster}, "approve", path))
	}
	assert.Equal(t, "holdfast unlock a 'Role/a b' --namespace ops --cluster prod",
		Holdfast(resource.Instance{Namespace: "ops", Cluster: "prod"}, "unlock", "a", "Role/a b"))
}

func TestShellReadsBackEveryWord(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	pieces := strings.Split("a 7 é ' \" ` $ ( ) ; & | * ? ~ # ! = { , } \\ \n \t \x1b \u009b \u202e \xff", " ")
	pieces = append(pieces, " ", "")
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 1000)
	for i := range words {
		for range 1 + random.IntN(5) {
			words[i] += pieces[random.IntN(len(pieces))]
		}
	}
	line := Join(words...)
	assert.False(t, strings.ContainsFunc(line, needsOctal))
	command := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+line)
	command.Dir = t.TempDir()
	output, err := command.Output()
	require.NoError(t, err)
	assert.Equal(t, words, strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00"))
}
