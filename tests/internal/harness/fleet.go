package harness

import (
	"context"
	"encoding/base64"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
)

// plane is a control plane besides the shared one. It has no controllers.
type plane struct {
	*controlplane.ControlPlane
	admin *kube.Client
}

// otherPlanes start when a test first needs them.
var otherPlanes struct {
	sync.Mutex
	started [2]*plane
}

func otherPlane(t *testing.T, i int) *plane {
	otherPlanes.Lock()
	defer otherPlanes.Unlock()
	if otherPlanes.started[i] == nil {
		started, err := controlplane.Start(context.Background(), controlplane.Options{})
		require.NoError(t, err)
		p := &plane{ControlPlane: started}
		otherPlanes.started[i] = p
		p.admin, err = kube.New(started.Config(), zap.NewNop())
		require.NoError(t, err)
	}
	return otherPlanes.started[i]
}

func stopOtherPlanes() {
	for _, p := range otherPlanes.started {
		if p != nil {
			p.Stop()
		}
	}
}

// Plane is the control plane that has the environment's workloads.
func (e *Env) Plane() *controlplane.ControlPlane {
	if e.plane == nil {
		return Cluster
	}
	return e.plane.ControlPlane
}

func (e *Env) admin() *kube.Client {
	if e.plane == nil {
		return admin
	}
	return e.plane.admin
}

// Member is a cluster for a hub. Its Env has the member's status, and the objects of its control plane.
type Member struct {
	*Env
	hub *Env
	// Link is the hub's way to it.
	Link *Link
}

// Members returns two, each on a control plane of its own, that have not joined yet.
func (e *Env) Members(first, second string) (Member, Member) {
	e.Kubectl("create", "namespace", e.Instance.Namespace)
	var members [2]Member
	for i, name := range []string{first, second} {
		env := *e
		env.Instance.Cluster, env.plane = name, otherPlane(e.T, i)
		env.Kubectl("create", "namespace", e.NS)
		members[i] = Member{Env: &env, hub: e, Link: NewLink(e.T, env.plane.Config().Host)}
	}
	return members[0], members[1]
}

// Credentials returns a kubeconfig with all rights, which leads through the link.
func (m Member) Credentials(user string) *clientcmdapi.Config {
	file, err := m.plane.UserKubeconfig(user)
	require.NoError(m.T, err)
	return m.Link.Kubeconfig(file)
}

// Join stores the member's Secret, with labels such as "env: prod".
func (m Member) Join(labels string) { m.JoinWith(labels, m.Credentials(m.User)) }

// JoinWith is Join with a kubeconfig of the test's.
func (m Member) JoinWith(labels string, kubeconfig *clientcmdapi.Config) {
	m.T.Helper()
	value, err := clientcmd.Write(*kubeconfig)
	require.NoError(m.T, err)
	secret := fmt.Sprintf("{apiVersion: v1, kind: Secret, "+
		"metadata: {name: %[1]s, labels: {holdfast.dev/cluster: %[1]s, %s}}, data: {value: %s}}",
		m.Instance.Cluster, labels, base64.StdEncoding.EncodeToString(value))
	m.hub.KubectlWith(secret, "apply", "--server-side", "--namespace", m.Instance.Namespace, "--filename", "-")
}

// Leave deletes the member's Secret.
func (m Member) Leave() {
	m.hub.Kubectl("delete", "secret", m.Instance.Cluster, "--namespace", m.Instance.Namespace)
}
