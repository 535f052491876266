package doctor

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

type lackingClient struct {
	forge.Client
	lacking []forge.Permission
}

func (c lackingClient) Lacks(context.Context) ([]forge.Permission, error) { return c.lacking, nil }

func (lackingClient) Host() forge.Host { return forge.Host{Kind: forge.GitHub} }

func TestEachMissingPermissionHasItsStep(t *testing.T) {
	for _, c := range []struct {
		lacking []forge.Permission
		result  status.Verdict
		next    string
	}{
		{nil, status.Passed, "^$"},
		{[]forge.Permission{forge.Contents}, status.Warning, `: grant it "Contents"`},
		{[]forge.Permission{forge.Issues, forge.Contents}, status.Failed, `grant it "Issues".*; grant it "Contents"`},
	} {
		target := &forge.Target{New: func(forge.Access) (forge.Client, error) { return lackingClient{lacking: c.lacking}, nil }}
		check := Daemon{Forge: target}.forge(t.Context())
		assert.Equal(t, c.result, check.Result, check.Message)
		assert.Regexp(t, c.next, check.Next)
	}
}
