package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	"github.com/holdfast-gitops/holdfast/internal/testbed/giteaserver"
)

const previewCheck = "holdfast/default/preview"

// host is the Gitea that has the repository.
type host struct {
	*giteaserver.Repo
	// The daemon takes deliveries at listen.
	listen, secret string
}

// thread is an issue, a pull request or a comment, as Gitea shows it.
type thread struct {
	Number      int
	Body, State string
	URL         string `json:"html_url"`
	Head        struct{ SHA string }
}

// startGitea has the work tree push there from now on.
func (d *demo) startGitea(ctx context.Context) (stop func(), err error) {
	fmt.Println("Starting Gitea.")
	dir := filepath.Join(d.dir, "gitea")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	port, err := controlplane.FreePort()
	if err != nil {
		return nil, err
	}
	server, err := giteaserver.Start(ctx, dir)
	if err != nil {
		return nil, err
	}
	d.host = &host{listen: fmt.Sprint("127.0.0.1:", port), secret: rand.Text()}
	if d.host.Repo, err = server.NewRepo(ctx, "example", "clusters"); err == nil {
		_, err = d.repo.Git("remote", "set-url", "origin", d.host.PushURL(giteaserver.Writer))
	}
	if err == nil {
		err = errors.Join(d.host.AddWebhook(ctx, "http://"+d.host.listen+"/webhook", d.host.secret), d.host.Require(ctx, previewCheck))
	}
	if err != nil {
		server.Close()
		return nil, err
	}
	return server.Close, nil
}

// settings returns what the daemon needs to report to the host. The arguments replace earlier ones.
func (h *host) settings() (args, variables []string) {
	return []string{"--forge", "gitea", "--repo", h.CloneURL(), "--listen", h.listen},
		[]string{"GITEA_TOKEN=" + h.Token, "HOLDFAST_WEBHOOK_SECRET=" + h.secret}
}

// read asks Gitea until done is content with what it put into reply.
func (h *host) read(ctx context.Context, path string, reply any, done func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		err := h.Do(ctx, giteaserver.Writer, "GET", path, nil, reply)
		return err == nil && done(), err
	})
	if err != nil {
		return fmt.Errorf("wait for %s on Gitea: %w", path, err)
	}
	return nil
}

// showFirst waits for an item of a list that has the text, and prints it.
func (h *host) showFirst(ctx context.Context, path, text string) (found thread, err error) {
	var items []thread
	err = h.read(ctx, path, &items, func() bool {
		for _, item := range items {
			if strings.Contains(item.Body, text) {
				found = item
				return true
			}
		}
		return false
	})
	fmt.Println("  ", found.URL)
	for line := range strings.Lines(found.Body) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "<") {
			fmt.Println("   |", strings.TrimRight(line, "\n"))
		}
	}
	return found, err
}

// mergeWhenChecked waits for the check that the branch rule requires.
func (d *demo) mergeWhenChecked(ctx context.Context, number int, head string) error {
	var combined struct {
		Statuses []struct{ Context, Status, Description string }
	}
	err := d.host.read(ctx, "/commits/"+head+"/status", &combined, func() bool {
		for _, s := range combined.Statuses {
			if s.Context == previewCheck && s.Status == "success" {
				fmt.Printf("   %s: %s. Merging.\n", s.Context, s.Description)
				return true
			}
		}
		return false
	})
	if err == nil {
		err = d.host.Merge(ctx, number)
	}
	if err != nil {
		return err
	}
	_, checkoutErr := d.repo.Git("checkout", "main")
	_, pullErr := d.repo.Git("pull", "--ff-only")
	merged, err := d.repo.Git("rev-parse", "HEAD")
	if err := errors.Join(checkoutErr, pullErr, err); err != nil {
		return err
	}
	return d.showStatusAt(ctx, merged)
}

func (d *demo) previewPull(ctx context.Context) error {
	const branch, title = "banner", "Add a banner"
	if _, err := d.repo.Git("checkout", "-b", branch); err != nil {
		return err
	}
	manifest := "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: banner\ndata:\n  text: Welcome\n"
	head, err := d.repo.Commit(title, map[string]string{"apps/sandbox/banner.yaml": manifest})
	if err != nil {
		return err
	}
	number, err := d.host.OpenPull(ctx, branch, title)
	if err != nil {
		return err
	}
	if _, err := d.host.showFirst(ctx, fmt.Sprintf("/issues/%d/comments", number), "banner"); err != nil {
		return err
	}
	return d.mergeWhenChecked(ctx, number, head)
}

func (d *demo) acceptDrift(ctx context.Context) error {
	issue, err := d.host.showFirst(ctx, "/issues?type=issues", "suspend")
	if err != nil {
		return err
	}
	fmt.Println("   A comment: /holdfast accept")
	if err := d.host.Comment(ctx, giteaserver.Writer, issue.Number, "/holdfast accept"); err != nil {
		return err
	}
	pull, err := d.host.showFirst(ctx, "/pulls?state=open", "apps/reports")
	if err != nil {
		return err
	}
	if err := d.mergeWhenChecked(ctx, pull.Number, pull.Head.SHA); err != nil {
		return err
	}
	if err := d.host.read(ctx, fmt.Sprint("/issues/", issue.Number), &issue, func() bool { return issue.State == "closed" }); err != nil {
		return err
	}
	fmt.Println("   The issue is closed.")
	return nil
}

// pullsHint ends the suggestions.
func (d *demo) pullsHint() string {
	if d.host == nil {
		return "To see pull requests too, on a Gitea that runs on this machine, start again with: make demo FORGE=gitea"
	}
	return fmt.Sprintf("Gitea is at %s/%s; sign in as %s with the password %s.\n"+
		"Push a branch and open a pull request there, or edit cronjob/report and answer the issue with /holdfast revert.",
		d.host.URL, d.host.Name, giteaserver.Writer, d.host.Password)
}
