// Demo starts a cluster, a Git repository made from examples/ and the daemon,
// and shows each drift policy at work. `make demo` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

type demo struct {
	holdfast, kubectl, kubeconfig string
	dir                           string
	repo                          *gitserver.Repo
	// host is nil unless the repository is on Gitea.
	host *host
	// The API server reaches what listens on listenHost under the name reachedAs.
	listenHost, reachedAs string
	// dashboard is the address of the daemon's page.
	dashboard string
	// daemonExited is closed if the daemon ends.
	daemonExited chan struct{}
}

func main() {
	holdfast := flag.String("holdfast", "bin/holdfast", "the binary to show")
	examples := flag.String("examples", "examples", "the folder that the repository is made from")
	once := flag.Bool("once", false, "exit after the tour")
	forge := flag.String("forge", "", "gitea: keep the repository on a Gitea of the demo's own, and show pull requests")
	flag.Parse()
	if *forge != "" && *forge != "gitea" {
		fmt.Fprintln(os.Stderr, "demo: the only forge that runs here is gitea")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *holdfast, *examples, *once, *forge != "")
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, holdfast, examples string, once, withGitea bool) (err error) {
	d := &demo{daemonExited: make(chan struct{}), listenHost: "127.0.0.1", reachedAs: "127.0.0.1"}
	if d.holdfast, err = filepath.Abs(holdfast); err != nil {
		return err
	}
	if d.kubectl, err = controlplane.Tool("kubectl"); err != nil {
		return err
	}
	if d.dir, err = os.MkdirTemp("", "holdfast-demo-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(d.dir) }()
	stopCluster, err := d.startCluster(ctx)
	if err != nil {
		return err
	}
	defer stopCluster()

	server, err := gitserver.Start(filepath.Join(d.dir, "git"))
	if err != nil {
		return err
	}
	defer server.Close()
	if d.repo, err = server.NewRepo("clusters"); err != nil {
		return err
	}
	if withGitea {
		stopGitea, err := d.startGitea(ctx)
		if err != nil {
			return err
		}
		defer stopGitea()
	}
	if err := os.CopyFS(d.repo.Dir(), os.DirFS(examples)); err != nil {
		return fmt.Errorf("copy %s: %w", examples, err)
	}
	first, err := d.repo.Commit("Add the shop", nil)
	if err != nil {
		return err
	}
	stopDaemon, err := d.startDaemon()
	if err != nil {
		return err
	}
	defer stopDaemon()

	if err := d.tour(ctx, first); err != nil {
		log, _ := os.ReadFile(d.logFile()) // It only adds to the error.
		return fmt.Errorf("%w\nThe daemon's log:\n%s", err, log)
	}
	if once {
		return nil
	}
	d.suggest()
	select {
	case <-ctx.Done():
		fmt.Println("\nStopping.")
		return nil
	case <-d.daemonExited:
		return errors.New("the daemon has exited")
	}
}

func (d *demo) logFile() string { return filepath.Join(d.dir, "holdfast.log") }

func (d *demo) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	// The user's own HOLDFAST_* settings and tokens have no business here.
	command.Env = []string{"KUBECONFIG=" + d.kubeconfig, "HOME=" + d.dir, "TMPDIR=" + d.dir}
	return command
}

func (d *demo) startDaemon() (stop func(), err error) {
	log, err := os.Create(d.logFile())
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	port, err := controlplane.FreePort()
	if err != nil {
		return nil, err
	}
	dashboardPort, err := controlplane.FreePort()
	if err != nil {
		return nil, err
	}
	d.dashboard = fmt.Sprint("127.0.0.1:", dashboardPort)
	kubeconfig, err := d.daemonKubeconfig()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	daemon := d.command(ctx, d.holdfast, "run", "--repo", d.repo.URL(), "--poll", "1s",
		"--listen", "127.0.0.1:0", "--ui-listen", d.dashboard, "--log-format", "text", "--kubeconfig", kubeconfig,
		"--admission-listen", fmt.Sprint(d.listenHost, ":", port), "--admission-url", fmt.Sprint("https://", d.reachedAs, ":", port))
	if d.host != nil {
		args, variables := d.host.settings()
		daemon.Args, daemon.Env = append(daemon.Args, args...), append(daemon.Env, variables...)
	}
	daemon.Stderr, daemon.WaitDelay = log, 15*time.Second
	daemon.Cancel = func() error { return daemon.Process.Signal(syscall.SIGTERM) }
	// Ctrl-C reaches only the demo, which stops the daemon before the cluster.
	daemon.SysProcAttr = controlplane.ChildAttributes()
	if err := daemon.Start(); err != nil {
		cancel()
		return nil, err
	}
	go func() {
		defer close(d.daemonExited)
		_ = daemon.Wait() // Its log tells why.
	}()
	return func() {
		cancel()
		<-d.daemonExited
	}, nil
}
