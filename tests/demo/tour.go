package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	patience = time.Minute
	image    = "{.spec.template.spec.containers[0].image}"
	oldImage = "registry.k8s.io/pause:3.9"
	newImage = "registry.k8s.io/pause:3.10"
)

// tour checks each thing that it shows.
func (d *demo) tour(ctx context.Context, first string) error {
	type step struct {
		title string
		run   func(context.Context) error
	}
	steps := []step{
		{"Holdfast deploys the repository.", func(ctx context.Context) error { return d.showStatusAt(ctx, first) }},
		{"A commit changes one line, and one object is sent.", d.deployCommit},
		{"apps/web has `drift: revert`, so an edit is undone.", d.revertEdit},
		{"apps/reports has `drift: notify`, so an edit is reported and left.", d.reportEdit},
		{"apps/sandbox has `drift: off`, so an edit is left alone.", d.leaveEdit},
		{"infra has `drift: block`, so an edit is denied.", d.denyEdit},
		{"To break the glass lets it through, until the path is locked again.", d.breakGlass},
		{"apps/web has `onFailure: rollback`, so a bad commit is rolled back, until Git is mended.", d.rollBack},
		{"The history has all of it.", d.showHistory},
		{"So has the dashboard.", d.showDashboard},
	}
	if d.host != nil {
		steps = append(steps,
			step{"On Gitea, a pull request is previewed, and a branch rule requires that check.", d.previewPull},
			step{"The edit in apps/reports has an issue. A comment makes it a pull request, whose merge closes it.", d.acceptDrift},
		)
	}
	for i, step := range steps {
		fmt.Printf("\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d failed: %w", i+1, err)
		}
	}
	return nil
}

// show prints a command line and runs it.
func (d *demo) show(ctx context.Context, program string, args ...string) error {
	words := []string{filepath.Base(program)}
	for _, arg := range args {
		if strings.ContainsAny(arg, `{" `) {
			arg = "'" + arg + "'"
		}
		words = append(words, arg)
	}
	fmt.Println("   $", strings.Join(words, " "))
	output, err := d.command(ctx, program, args...).CombinedOutput()
	for line := range strings.Lines(string(output)) {
		fmt.Println(strings.TrimRight("   "+line, " \n"))
	}
	return err
}

func (d *demo) showStatusAt(ctx context.Context, revision string) error {
	wait := d.command(ctx, d.holdfast, "status", "--wait", "--revision", revision, "--timeout", patience.String())
	if output, err := wait.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return d.show(ctx, d.holdfast, "status")
}

// showField waits until the field has the value, and then shows that.
func (d *demo) showField(ctx context.Context, object, field, want string) error {
	args := []string{"-n", "shop", "get", object, "-o", "jsonpath=" + field}
	var have []byte
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		have, _ = d.command(ctx, d.kubectl, args...).Output() // The value tells.
		return string(have) == want, nil
	})
	if err != nil {
		return fmt.Errorf("%s has %q and not %q: %w", object, have, want, err)
	}
	return d.show(ctx, d.kubectl, args...)
}

func (d *demo) deployCommit(ctx context.Context) error {
	const file = "apps/web/deployment.yaml"
	before, err := os.ReadFile(filepath.Join(d.repo.Dir(), file))
	if err != nil {
		return err
	}
	fmt.Printf("   $ git commit -am 'Update the image' && git push   # %s: %s\n", file, newImage)
	updated := strings.Replace(string(before), oldImage, newImage, 1)
	if _, err := d.repo.Commit("Update the image", map[string]string{file: updated}); err != nil {
		return err
	}
	return d.showField(ctx, "deployment/web", image, newImage)
}

func (d *demo) revertEdit(ctx context.Context) error {
	if err := d.show(ctx, d.kubectl, "-n", "shop", "set", "image", "deployment/web", "app=example.com/hotfix"); err != nil {
		return err
	}
	return d.showField(ctx, "deployment/web", image, newImage)
}

func (d *demo) drifted(ctx context.Context, path string) ([]status.Drift, error) {
	output, err := d.command(ctx, d.holdfast, "status", "-o", "json").Output()
	var cluster status.Cluster
	if err == nil {
		err = json.Unmarshal(output, &cluster)
	}
	i := slices.IndexFunc(cluster.Paths, func(p status.Path) bool { return p.Path == path })
	if err != nil || i < 0 {
		return nil, fmt.Errorf("no status of %s: %w", path, err)
	}
	return cluster.Paths[i].Drifted, nil
}

func (d *demo) reportEdit(ctx context.Context) error {
	if err := d.show(ctx, d.kubectl, "-n", "shop", "patch", "cronjob/report", "-p", `{"spec":{"suspend":true}}`); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		drifted, err := d.drifted(ctx, "apps/reports")
		return len(drifted) > 0, err
	})
	if err == nil {
		err = d.show(ctx, d.holdfast, "status", "apps/reports")
	}
	if err != nil {
		return fmt.Errorf("the edit was not reported: %w", err)
	}
	return d.showField(ctx, "cronjob/report", "{.spec.suspend}", "true")
}

func (d *demo) leaveEdit(ctx context.Context) error {
	if err := d.show(ctx, d.kubectl, "-n", "shop", "patch", "configmap/flags", "-p", `{"data":{"banner":"on"}}`); err != nil {
		return err
	}
	fmt.Println("   $ git commit --allow-empty -m 'Change nothing' && git push")
	revision, err := d.repo.Commit("Change nothing", nil)
	if err == nil {
		err = d.showStatusAt(ctx, revision)
	}
	if err != nil {
		return err
	}
	if drifted, err := d.drifted(ctx, "apps/sandbox"); err != nil || len(drifted) > 0 {
		return fmt.Errorf("the edit was reported (%v): %w", drifted, err)
	}
	return d.showField(ctx, "configmap/flags", "{.data.banner}", "on")
}

func (d *demo) suggest() {
	fmt.Printf(`
The cluster and the daemon stay up. Open http://%s/ and, in another terminal, try:

  export KUBECONFIG=%q PATH=%q:%q:"$PATH"
  cd %q

  kubectl -n shop scale deployment/web --replicas 5    # reverted
  kubectl -n shop get events --field-selector source=holdfast
  holdfast revert apps/reports                         # undo the reported edit
  kubectl delete namespace shop                        # denied

  git rm apps/web/service.yaml && sed -i.bak /service.yaml/d apps/web/kustomization.yaml
  holdfast diff                                        # the plan, before the commit
  git commit -am 'Remove the Service' && git push
  holdfast status --wait --revision "$(git rev-parse HEAD)"

  tail -f %q

%s

Ctrl-C here stops and removes everything.
`, d.dashboard, d.kubeconfig, filepath.Dir(d.holdfast), filepath.Dir(d.kubectl), d.repo.Dir(), d.logFile(), d.pullsHint())
}
