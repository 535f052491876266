package main

import (
	"fmt"
	"regexp"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

const (
	githubRepo  = "example/clusters"
	githubToken = "benchmark-token"
)

// addGitHub has the site's next daemon report to a stand-in for GitHub.
func (s *site) addGitHub() (stop func()) {
	s.github = must(githubserver.Start(githubserver.Options{Repo: githubRepo, Token: githubToken, Private: true, GitDir: s.repo.BareDir()}))
	return s.github.Close
}

// propose pushes a branch with one commit on top of main, and returns that commit.
func (s *site) propose(branch, file, content string) string {
	must(s.repo.Git("checkout", "-q", "-b", branch))
	head := must(s.repo.Commit("Update an image", map[string]string{file: content}))
	must(s.repo.Git("checkout", "-q", "main"))
	return head
}

const pullOpened = `{"action":"opened","repository":{"full_name":%[1]q},` +
	`"pull_request":{"number":%d,"base":{"ref":"main"},"head":{"sha":%q,"repo":{"full_name":%[1]q}}}}`

// oneLinePreviews times pull requests from the delivery until the log has their plans. It leaves out the posting, which is paced.
func (d *daemon) oneLinePreviews(w workload, manifests func(path int, tag string) string) (times samples) {
	const count = 8
	for i := range count {
		path, branch := i*w.paths/count, fmt.Sprint("proposal-", i)
		head := d.propose(branch, w.setFile(path, 0), manifests(path, branch))
		number := d.github.AddIssue(githubserver.Issue{Title: branch, PullRequest: true, Head: branch, Base: "main"})
		deliver := d.delivery("pull_request", fmt.Appendf(nil, pullOpened, githubRepo, number, head))
		previewed, logged := regexp.MustCompile(`"previewed".*`+head+`.*1 to update`), len(d.log())
		times = append(times, timed(func() {
			deliver()
			d.until("the preview of "+branch, 5*time.Millisecond, func() bool { return previewed.MatchString(d.log()[logged:]) })
		}))
		d.github.CloseIssue(number)
		d.awaitQuiet()
	}
	return times
}
