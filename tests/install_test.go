package tests

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestInstalledDeploymentRunsWithItsOwnArgumentsAndAccount(t *testing.T) {
	e := New(t)
	e.Instance.Namespace = "holdfast-system"
	e.Kubectl("apply", "--warnings-as-errors", "-k", "../manifests", "--namespace", e.Instance.Namespace)
	assert.Equal(t, "restricted", e.Field("namespace/holdfast-system", `.metadata.labels.pod-security\.kubernetes\.io/enforce`))
	e.Eventually(func(c *assert.CollectT) {
		assert.NotEmpty(c, onState(e, "get", "pods", "-o", "name"), "Pod Security admits the pod")
	})
	var deployment appsv1.Deployment
	require.NoError(t, json.Unmarshal([]byte(onState(e, "get", "deployment/holdfast", "-o", "json")), &deployment))
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]
	assert.True(t, *container.SecurityContext.ReadOnlyRootFilesystem)
	assert.Len(t, container.Resources.Requests, 2)

	// What a kubelet would provide: the mounts, the network, the token and the variables.
	root := t.TempDir()
	args := make([]string, len(container.Args))
	for i, arg := range container.Args {
		for _, mount := range container.VolumeMounts {
			arg = strings.Replace(arg, "="+mount.MountPath, "="+filepath.Join(root, mount.MountPath), 1)
		}
		args[i] = strings.Replace(arg, "=:8080", "=127.0.0.1:0", 1)
	}
	require.NotEqual(t, container.Args, args)
	var err error
	e.Kubeconfig, err = Cluster.TokenKubeconfig(onState(e, "create", "token", pod.ServiceAccountName))
	require.NoError(t, err)
	e.Variables = []string{"HOLDFAST_REPO=" + e.Repo.URL()}

	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, drift: revert"),
		"app/all.yaml":  Documents(ConfigMap("a", "git"), role, Namespace("$NS-more")),
	})
	daemon := e.StartExactly(args...)
	e.AwaitReady(revision)
	for _, route := range []string{container.LivenessProbe.HTTPGet.Path, container.ReadinessProbe.HTTPGet.Path} {
		code, _ := daemon.Get(route)
		assert.Equal(t, http.StatusOK, code, route)
	}
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "git")
	checkRoles(e)
}

func TestAdmissionComponentRoutesTheServiceToTheListener(t *testing.T) {
	e := New(t)
	require.NoError(t, os.CopyFS(e.Repo.Dir(), os.DirFS("../manifests")))
	kustomization := filesIn(t, "../manifests")["kustomization.yaml"]
	e.Commit(Files{
		"kustomization.yaml": strings.NewReplacer(
			"# components", "components",
			"#   - components/admission", "  - components/admission",
		).Replace(kustomization),
	})
	e.Succeed("validate")
	assertContainsAll(t, e.Succeed("render"), "--admission-listen=:10250", "containerPort: 10250", "port: 443", "targetPort: admission")
}
