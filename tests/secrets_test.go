package tests

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// canary starts every sensitive value. Its length is a multiple of three, so its base64 form starts every encoded one.
const canary = "CANARY"

func storedState(e *Env) string {
	var list corev1.ConfigMapList
	require.NoError(e.T, json.Unmarshal([]byte(onState(e, "get", "configmaps", "-o", "json")), &list))
	decoder, err := zstd.NewReader(nil)
	require.NoError(e.T, err)
	defer decoder.Close()
	var all []byte
	for _, configMap := range list.Items {
		all = fmt.Append(all, configMap.Data, configMap.Annotations)
		for _, blob := range configMap.BinaryData {
			all, err = decoder.DecodeAll(blob, all)
			require.NoError(e.T, err)
		}
	}
	return string(all)
}

func TestSensitiveValuesAppearNowhere(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Mutate(func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
		var secret corev1.Secret
		if request.Kind.Kind == "Secret" && json.Unmarshal(request.Object.Raw, &secret) == nil {
			quote := fmt.Sprintf("I saw %q, that is %s", secret.Data["key"], base64.StdEncoding.EncodeToString(secret.Data["key"]))
			response.Warnings = []string{quote}
			if secret.Name == "refused" {
				response.Allowed, response.Result = false, &metav1.Status{Message: quote}
			}
		}
	})
	manifests := func(round string) string {
		return strings.ReplaceAll(Documents(
			"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: $V}}",
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, `+
				`data: {apiKey: $V, url: "postgres://app:$V@db/app", file: "user = app\npassword = $V\n", plain: shown-`+round+`}}`,
			strings.NewReplacer("{name: MODE, value: live}", "{name: DB_PASSWORD, value: $V}",
				"[serve, --fast]", "[serve, --token=$V, --api-key, $V]").Replace(Deployment("web", "web:1")),
			strings.Replace(job("task", ""), "image:", "env: [{name: TOKEN, value: $V}], image:", 1),
		), "$V", canary+round)
	}
	daemon := running(e, "drift: notify", manifests("one"))
	var texts []string
	collect := func() {
		for _, args := range [][]string{{"status"}, {"status", "-o", "json"}, {"diff"}, {"diff", "-o", "json"}, {"validate"}} {
			result := e.Holdfast(args...)
			texts = append(texts, result.Stdout, result.Stderr)
		}
		texts = append(texts, storedState(e), fmt.Sprint(github.Issues()), e.Kubectl("get", "events", "-o", "json"),
			onState(e, "get", "events", "-o", "json"))
	}

	e.KubectlWith(strings.Split(manifests("hand"), "{apiVersion: batch")[0], "apply", "-f", "-")
	e.Kubectl("set", "env", "deployment/web", "AWS_SECRET_ACCESS_KEY="+canary+"added")
	awaitIssue(e, github, "open", "AWS_SECRET_ACCESS_KEY")
	collect()

	next := Files{
		"app/all.yaml": manifests("two"),
		"app/bad.yaml": Documents("{apiVersion: v1, kind: Secret, metadata: {name: refused}, stringData: {key: "+canary+"refused}}",
			"{apiVersion: v1, kind: Secret, metadata: {name: unencoded}, data: {key: "+canary+"!}}",
			"{apiVersion: v1, kind: Secret, metadata: {name: listed}, data: {key: ["+canary+"listed]}}"),
	}
	revision := e.Commit(next)
	message := e.AwaitReason("app", revision, status.ApplyFailed).Condition(status.Ready).Message
	assert.Contains(t, message, `I saw "(hidden)"`)
	assert.Contains(t, message, "immutable")
	awaitCommitStatus(e, github, revision, "holdfast/default/app/sync", "failure")
	e.AwaitEvent(e.Instance.Namespace, "ApplyFailed")
	collect()

	all := strings.Join(append(texts, daemon.Log(), fmt.Sprint(github.Statuses(revision))), "\n")
	for _, shown := range []string{"data.key: changed (value hidden)", "shown-hand", `"baseline"`, "the API server warns"} {
		assert.Contains(t, all, shown)
	}
	for line := range strings.Lines(all) {
		for _, leak := range []string{
			canary, base64.StdEncoding.EncodeToString([]byte(canary)), "github-token-of-the-tests", WebhookSecret,
		} {
			if at := strings.Index(line, leak); at >= 0 {
				t.Errorf("%s leaks in: %s", leak, line[max(at-200, 0):min(at+50, len(line))])
			}
		}
	}
}
