package forge_test

import (
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/testbed/forges"
	"github.com/holdfast-gitops/holdfast/internal/testbed/giteaserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitlabserver"
)

func (s *suite) rightsOnGitea(t *testing.T, repo *giteaserver.Repo) {
	ctx := t.Context()
	as := func(user string, scopes ...string) forge.Client {
		token, target := must(repo.NewToken(ctx, user, scopes...))(t), s.Target
		target.Token = func() string { return token }
		return must(target.Open(nil))(t)
	}
	code, comments := []forge.Permission{forge.Statuses, forge.Contents, forge.Pulls}, []forge.Permission{forge.Issues, forge.Pulls}
	assert.ElementsMatch(t, code, must(as(giteaserver.Bot, "read:repository", "write:issue", "read:user").Lacks(ctx))(t))
	assert.ElementsMatch(t, code, must(as(forges.Reader, "all").Lacks(ctx))(t))
	assert.ElementsMatch(t, comments, must(as(giteaserver.Bot, "write:repository", "read:issue", "read:user").Lacks(ctx))(t))

	// The form in the browser makes teams like these, whose rights Gitea's answer about a collaborator leaves out.
	addTeam := func(access string, members ...string) {
		var team struct{ ID int }
		require.NoError(t, repo.AddUser(ctx, members[0]))
		require.NoError(t, repo.Call(ctx, giteaserver.Admin, "POST", "/orgs/example/teams", giteaserver.Object{
			"name": members[0] + "s", "includes_all_repositories": true,
			"units_map": map[string]string{"repo.code": access, "repo.issues": "write", "repo.pulls": access, "repo.wiki": "read"},
		}, &team))
		for _, user := range members {
			require.NoError(t, repo.Call(ctx, giteaserver.Admin, "PUT", fmt.Sprint("/teams/", team.ID, "/members/", user), nil, nil))
		}
	}
	addTeam("write", "developer", giteaserver.Bot)
	assert.True(t, must(s.client.MayWrite(ctx, "developer"))(t))
	addTeam("read", "reviewer")
	may, err := s.client.MayWrite(ctx, "reviewer")
	assert.False(t, may)
	assert.ErrorContains(t, err, "administrator")
	assert.Equal(t, []forge.Permission{forge.Members}, must(s.client.Lacks(ctx))(t))
	require.NoError(t, repo.Allow(ctx, giteaserver.Bot, "admin"))
	assert.Equal(t, []forge.Permission{forge.Members}, must(s.client.Lacks(ctx))(t))
	advised := as(giteaserver.Bot, "write:repository", "write:issue", "read:user", "read:organization")
	assert.Empty(t, must(advised.Lacks(ctx))(t))
	writers := map[string]bool{"developer": true, "reviewer": false, forges.Writer: true, forges.Reader: false, "nobody": false}
	for user, want := range writers {
		assert.Equal(t, want, must(advised.MayWrite(ctx, user))(t), user)
	}
	require.NoError(t, repo.Allow(ctx, giteaserver.Bot, "write"))

	require.NoError(t, repo.Do(ctx, giteaserver.Admin, "PATCH", "", giteaserver.Object{"name": "renamed"}, nil))
	repo.Name = "example/renamed"
	s.assertFollowsRename(t, repo.Name)
}

// assertFollowsRename allows one failure of the sort that the reporter tries again.
func (s *suite) assertFollowsRename(t *testing.T, name string) {
	status := forge.Status{SHA: s.first, Context: "after the rename", State: forge.Success}
	if err := s.client.SetStatus(t.Context(), status); err != nil {
		assert.Equal(t, forge.Transient, forge.ReasonFor(err), err)
		require.NoError(t, s.client.SetStatus(t.Context(), status))
	}
	assert.Contains(t, must(s.client.Statuses(t.Context(), s.first))(t), status)
	must(s.client.Repository(t.Context()))(t)
	assert.Equal(t, name, s.client.Name())
}

func (s *suite) pipelinesOnGitLab(t *testing.T, server *gitlabserver.Server) {
	for _, ref := range []string{"head", "merge"} {
		head := s.branch(t, "with-ci-"+ref)
		number := s.OpenPull("with-ci-"+ref, false)
		ci := &gitlabserver.Pipeline{SHA: head, Ref: fmt.Sprint("refs/merge-requests/", number, "/", ref), Request: number}
		if ref == "merge" {
			ci.SHA = s.first
		}
		must(s.client.Pull(t.Context(), number))(t)
		status := forge.Status{SHA: head, Context: "preview", State: forge.Failure}
		require.NoError(t, s.client.SetStatus(t.Context(), status))
		server.With(func(state *gitlabserver.State) { ci.ID, state.Pipelines = state.NewID(), append(state.Pipelines, ci) })
		assert.Empty(t, must(s.client.Statuses(t.Context(), head))(t), "the new pipeline has yet to get it")
		require.NoError(t, s.client.SetStatus(t.Context(), status))
		assert.Equal(t, []forge.Status{status}, must(s.client.Statuses(t.Context(), head))(t))
		server.With(func(state *gitlabserver.State) {
			assert.Same(t, ci, state.HeadPipeline(number), "CI still decides on the merge")
			assert.Len(t, ci.Statuses, 1, "and so does the preview")
		})
	}

	blob := forge.Blob{Hash: must(s.repo.Git("rev-parse", s.first+":app/a.yaml"))(t), Mode: 0o755}
	commit := forge.Commit{Parent: s.first, Message: "Roll back", Blobs: map[string]forge.Blob{"run": blob}}
	require.NoError(t, s.client.PushSteps("modes", commit)[0].Run(t.Context()))
	assert.Contains(t, must(s.repo.Git("--git-dir", s.repo.BareDir(), "ls-tree", "modes", "run"))(t), "100755")
	commit.Blobs["link"] = forge.Blob{Hash: blob.Hash, Mode: fs.ModeSymlink}
	assert.ErrorContains(t, s.client.PushSteps("modes", commit)[0].Run(t.Context()), "link is a symbolic link")

	server.With(func(state *gitlabserver.State) { state.Users[0].Role = 20 })
	assert.ElementsMatch(t, []forge.Permission{forge.Statuses, forge.Contents, forge.Pulls}, must(s.client.Lacks(t.Context()))(t))
	server.With(func(state *gitlabserver.State) { state.Users[0].Role, state.Scopes = 30, []string{"read_api"} })
	assert.Len(t, must(s.client.Lacks(t.Context()))(t), 4)

	server.With(func(state *gitlabserver.State) {
		state.Former, state.Project, state.Scopes = []string{state.Project}, "other/group/renamed", []string{"api"}
	})
	s.assertFollowsRename(t, "other/group/renamed")
}
