package forge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/testbed/forges"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitlabserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

// suite is a host with one commit on main, and a client for it.
type suite struct {
	forges.Host
	client forge.Client
	repo   *gitserver.Repo
	first  string
}

// hostile has lines that GitLab would run, and text that an escape must not damage.
const hostile = "/close\n```\n/merge\n```\n  /label ~x\n\u2060/assign @writer\na / b ✓\n<!-- a marker -->"

// TestEveryHost runs the contract of forge.Client against each host. Its parts share one server and run in order.
func TestEveryHost(t *testing.T) {
	if !gitlabserver.Validates() {
		t.Log("HOLDFAST_TESTDATA has no gitlab/openapi.json, so nothing is checked against GitLab's API description")
	}
	for _, kind := range forges.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newSuite(t, kind)
			t.Run("repository", s.repository)
			t.Run("statuses", s.statuses)
			t.Run("issues", s.issues)
			t.Run("pull requests and comments", s.pulls)
			t.Run("proposals", s.proposals)
			t.Run("failures", s.failures)
			t.Run("redirects", s.redirects)
			switch people := s.People.(type) {
			case *forges.OnGitea:
				t.Run("rights", func(t *testing.T) { s.rightsOnGitea(t, people.Repo) })
			case *forges.OnGitLab:
				t.Run("pipelines", func(t *testing.T) { s.pipelinesOnGitLab(t, people.Server) })
			}
			t.Run("disabled issues", s.disabledIssues)
		})
	}
}

func newSuite(t *testing.T, kind forge.Kind) *suite {
	git := must(gitserver.Start(t.TempDir()))(t)
	t.Cleanup(git.Close)
	s := &suite{repo: must(git.NewRepo("clusters"))(t)}
	s.Host = forges.Start(t, kind, s.repo)
	s.first = must(s.repo.Commit("Start", map[string]string{"app/a.yaml": "a\n", "app/b.yaml": "b\n", "app/c d#.yaml": "c\n"}))(t)
	s.client = must(s.Open(nil))(t)
	s.AwaitFirstCommit(t, s.first)
	return s
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func (s *suite) branch(t *testing.T, name string) (head string) {
	must(s.repo.Git("checkout", "-B", name, s.first))(t)
	return must(s.repo.Commit("Change "+name, map[string]string{name: name}))(t)
}

func (s *suite) repository(t *testing.T) {
	repo := must(s.client.Repository(t.Context()))(t)
	assert.True(t, repo.Private)
	assert.Equal(t, "main", repo.DefaultBranch)
	assert.True(t, strings.HasSuffix(repo.URL, "/"+s.Repo), repo.URL)
	assert.Equal(t, s.Repo, s.client.Name())
	assert.Equal(t, s.Kind, s.client.Host().Kind)
	assert.Empty(t, must(s.client.Lacks(t.Context()))(t))
	for user, want := range map[string]bool{forges.Writer: true, forges.Reader: false, "nobody": false} {
		may, err := s.client.MayWrite(t.Context(), user)
		assert.Equal(t, want, may, user)
		assert.True(t, err == nil || user == "nobody" && forge.ReasonFor(err).DeniesAccess(), err)
	}

	other := s.Target
	other.Repo = "example/other"
	assert.Equal(t, []forge.Permission{forge.Metadata}, must(must(other.Open(nil))(t).Lacks(t.Context()))(t))
}

func (s *suite) statuses(t *testing.T) {
	sha := s.branch(t, "statuses")
	assert.Empty(t, must(s.client.Statuses(t.Context(), sha))(t))
	var want []forge.Status
	for i := range 3 {
		want = append(want, forge.Status{SHA: sha, Context: fmt.Sprint("holdfast/", i), State: forge.Success, Description: "ready"})
		require.NoError(t, s.client.SetStatus(t.Context(), want[i]))
	}
	const p, ok, failed, cut = forge.Pending, forge.Success, forge.Failure, forge.Errored
	// Each state follows each.
	for i, state := range []forge.State{p, p, ok, ok, p, failed, failed, p, cut, cut, ok, failed, ok, cut, failed, cut, p} {
		want[1].State, want[1].Description = state, fmt.Sprint("step ", i, " …")
		want[1].Link = fmt.Sprint(s.API, "/x#holdfast-previous-", i)
		require.NoError(t, s.client.SetStatus(t.Context(), want[1]))
		require.ElementsMatch(t, want, must(s.client.Statuses(t.Context(), sha))(t))
	}
}

func (s *suite) issues(t *testing.T) {
	s.OpenIssue("not ours")
	var numbers []int
	for range 3 {
		issue := must(s.client.WriteIssue(t.Context(), forge.Issue{Title: "Drift", Body: hostile, Open: true}))(t)
		assert.Equal(t, hostile, issue.Body)
		assert.True(t, strings.HasSuffix(issue.URL, fmt.Sprint("/issues/", issue.Number)), issue.URL)
		assert.NotZero(t, issue.WrittenAt)
		numbers = append(numbers, issue.Number)
	}
	must(s.client.WriteIssue(t.Context(), forge.Issue{Number: numbers[1], Body: "solved", Completed: true}))(t)
	var listed []string
	for i, issue := range must(s.client.OwnIssues(t.Context()))(t) {
		assert.Equal(t, numbers[i], issue.Number)
		assert.Equal(t, issue, must(s.client.Issue(t.Context(), issue.Number))(t))
		listed = append(listed, fmt.Sprint(issue.Open, " ", issue.Title, " ", issue.Body))
	}
	assert.Equal(t, []string{"true Drift " + hostile, "false Drift solved", "true Drift " + hostile}, listed)

	marked := forge.Issue{Title: "Drift", Body: "x", Open: true, Labels: []string{"drift"}, Assignees: []string{"nobody", forges.Writer}}
	marked = must(s.client.WriteIssue(t.Context(), marked))(t)
	assert.Equal(t, [][]string{{"drift"}, {forges.Writer}}, [][]string{marked.Labels, marked.Assignees})
	must(s.client.WriteIssue(t.Context(), forge.Issue{Number: marked.Number, Body: "y"}))(t)
	must(s.client.WriteIssue(t.Context(), forge.Issue{Number: marked.Number, Body: "z", Open: true, Labels: []string{"team a"}}))(t)
	assert.True(t, must(s.client.Issue(t.Context(), marked.Number))(t).Open)
	labels, assignees := s.Marks(marked.Number)
	assert.ElementsMatch(t, []string{"drift", "team a"}, labels)
	assert.Equal(t, []string{forges.Writer}, assignees)

	_, err := s.client.Issue(t.Context(), 999)
	assert.Equal(t, forge.NotFound, forge.ReasonFor(err))
}

func (s *suite) pulls(t *testing.T) {
	var want []forge.Pull
	for i, name := range []string{"one", "two", "forked"} {
		head := s.branch(t, name)
		want = append(want, forge.Pull{Number: s.OpenPull(name, i == 2), Base: "main", Head: head, Fork: i == 2})
		assert.Equal(t, &want[i], must(s.client.Pull(t.Context(), want[i].Number))(t))
	}
	assert.ElementsMatch(t, want, must(s.client.OpenPulls(t.Context(), "main"))(t))
	assert.Empty(t, must(s.client.OpenPulls(t.Context(), "one"))(t))
	require.NoError(t, s.client.SetStatus(t.Context(), forge.Status{SHA: want[2].Head, Context: "preview", State: forge.Errored}))

	// On GitLab, there is an issue and a merge request of each number.
	issue := must(s.client.OwnIssues(t.Context()))(t)[0]
	for _, on := range []forge.Thread{{Number: issue.Number}, {Number: want[1].Number, Pull: true}} {
		s.comments(t, on)
	}
	s.ClosePull(want[0].Number)
	assert.Nil(t, must(s.client.Pull(t.Context(), want[0].Number))(t))
	assert.ElementsMatch(t, want[1:], must(s.client.OpenPulls(t.Context(), "main"))(t))
}

func (s *suite) comments(t *testing.T, on forge.Thread) {
	s.Comment(on, forges.Reader, "mine")
	s.Comment(on, forges.Writer, "second")
	made := must(s.client.WriteComment(t.Context(), on, 0, "first draft"))(t)
	edited := must(s.client.WriteComment(t.Context(), on, made.ID, hostile))(t)
	assert.Equal(t, forge.Comment{ID: made.ID, Body: hostile, URL: made.URL}, edited)
	assert.Regexp(t, fmt.Sprintf("^%s/%s.*#.*%d$", s.API, s.Repo, made.ID), made.URL)
	var listed []string
	require.NoError(t, s.client.EachComment(t.Context(), on, func(comment forge.Comment) bool {
		assert.NotZero(t, comment.CreatedAt)
		listed = append(listed, map[bool]string{true: "own", false: comment.Author}[comment.Own]+" "+comment.Body)
		return true
	}))
	assert.Equal(t, []string{"reader mine", "writer second", "own " + hostile}, listed)
	assert.Equal(t, made.ID, must(forge.OwnComment(t.Context(), s.client, on, func(string) bool { return true }))(t).ID)
	_, err := s.client.WriteComment(t.Context(), on, 99999, "gone")
	assert.Equal(t, forge.NotFound, forge.ReasonFor(err))
}

func (s *suite) proposals(t *testing.T) {
	const branch = "holdfast/accept-app"
	git := func(args ...string) string { return must(s.repo.Git(args...))(t) }
	// The parent is no longer the tip.
	git("checkout", "main")
	must(s.repo.Commit("Move on", map[string]string{"app/a.yaml": "later\n"}))(t)
	commit := forge.Commit{
		Parent: s.first, ParentTree: git("rev-parse", s.first+"^{tree}"), Message: "Accept drift",
		Files: map[string][]byte{"app/a.yaml": []byte("ä\r\n"), "app/b.yaml": nil, "app/c d#.yaml": {}, "new/e.yaml": []byte("e\n")},
		Blobs: map[string]forge.Blob{"app/old.yaml": {Hash: git("rev-parse", s.first+":app/b.yaml"), Mode: 0o644}},
	}
	assert.Empty(t, must(s.client.FindPull(t.Context(), branch))(t))
	for range 2 { // The second round finds the branch of the first.
		for _, step := range s.client.PushSteps(branch, commit) {
			require.NoError(t, step.Run(t.Context()), step.Name)
		}
	}
	git("fetch", "origin", branch)
	assert.Equal(t, s.first+" Accept drift", git("log", "-1", "--format=%P %s", "FETCH_HEAD"))
	sizes := git("ls-tree", "-r", "--format=%(path) %(objectsize)", "FETCH_HEAD")
	assert.Equal(t, "app/a.yaml 4\napp/c d#.yaml 0\napp/old.yaml 2\nnew/e.yaml 2", sizes)
	assert.Equal(t, "b", git("show", "FETCH_HEAD:app/old.yaml"))
	url := must(s.client.CreatePull(t.Context(), "main", branch, "Accept drift", hostile))(t)
	assert.Contains(t, url, s.client.Host().PullPath)
	assert.Equal(t, url, must(s.client.FindPull(t.Context(), branch))(t))
	assert.Empty(t, must(s.client.FindPull(t.Context(), "holdfast/other"))(t))
}

func (s *suite) disabledIssues(t *testing.T) {
	s.DisableIssues()
	_, err := s.client.WriteIssue(t.Context(), forge.Issue{Title: "Drift", Body: "x", Open: true})
	assert.Equal(t, forge.Gone, forge.ReasonFor(err), err)
}
