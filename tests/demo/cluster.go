package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/cluster"

	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
)

func dockerAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, "docker", "info").Run() == nil
}

// startCluster never touches the user's own kubeconfig.
func (d *demo) startCluster(ctx context.Context) (stop func(), err error) {
	if dockerAnswers(ctx) {
		fmt.Println("Starting a kind cluster...")
		name := fmt.Sprintf("holdfast-demo-%d", os.Getpid())
		d.kubeconfig = filepath.Join(d.dir, "kubeconfig")
		provider := cluster.NewProvider(cluster.ProviderWithDocker())
		stop = func() {
			if err := provider.Delete(name, d.kubeconfig); err != nil {
				fmt.Fprintf(os.Stderr, "demo: %v; remove the container %s-control-plane by hand\n", err, name)
			}
		}
		untilReady := cluster.CreateWithWaitForReady(2 * time.Minute)
		if err := provider.Create(name, cluster.CreateWithKubeconfigPath(d.kubeconfig), untilReady); err != nil {
			stop()
			return nil, fmt.Errorf("create the kind cluster: %w", err)
		}
		d.findHost(ctx, name+"-control-plane")
		return stop, nil
	}
	fmt.Println("Docker does not answer, so this starts a local control plane, in which Pods stay Pending...")
	local, err := controlplane.Start(ctx, controlplane.Options{Dir: filepath.Join(d.dir, "cluster"), Controllers: true})
	if err != nil {
		return nil, err
	}
	d.kubeconfig = local.Kubeconfig()
	return local.Stop, nil
}

// findHost learns how the container reaches this machine: at its gateway or, where that lies in a virtual machine, by Docker's name for it.
func (d *demo) findHost(ctx context.Context, container string) {
	const gateway = "{{range .NetworkSettings.Networks}}{{.Gateway}}{{end}}"
	output, _ := exec.CommandContext(ctx, "docker", "inspect", "--format", gateway, container).Output()
	d.reachedAs = "host.docker.internal"
	if gateway := net.ParseIP(strings.TrimSpace(string(output))); gateway != nil {
		if listener, err := net.Listen("tcp", gateway.String()+":0"); err == nil {
			_ = listener.Close()
			d.listenHost, d.reachedAs = gateway.String(), gateway.String()
		}
	}
}

// daemonKubeconfig makes the daemon a user of its own, since admission lets that user do anything.
func (d *demo) daemonKubeconfig() (string, error) {
	config, err := clientcmd.LoadFromFile(d.kubeconfig)
	if err != nil {
		return "", err
	}
	for _, user := range config.AuthInfos {
		user.Impersonate, user.ImpersonateGroups = "holdfast", []string{"system:masters"}
	}
	file := filepath.Join(d.dir, "daemon-kubeconfig")
	return file, clientcmd.WriteToFile(*config, file)
}
