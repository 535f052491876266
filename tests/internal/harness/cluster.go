package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/jsonpath"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Kubectl runs the real kubectl as the admin, in the test's namespace, and returns its output.
func (e *Env) Kubectl(args ...string) string {
	e.T.Helper()
	return e.KubectlWith("", args...)
}

// KubectlWith is Kubectl with standard input.
func (e *Env) KubectlWith(input string, args ...string) string {
	e.T.Helper()
	output, err := e.kubectl(input, nil, args...)
	require.NoError(e.T, err, "kubectl %v: %s", args, output)
	return output
}

func (e *Env) kubectl(input string, variables []string, args ...string) (string, error) {
	expanded := []string{"--namespace", e.NS}
	for _, arg := range args {
		expanded = append(expanded, e.Expand(arg))
	}
	command := e.Plane().Kubectl(expanded...)
	var stdout, stderr bytes.Buffer
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(e.Expand(input)), &stdout, &stderr
	command.Env = append(command.Env, variables...)
	if err := command.Run(); err != nil {
		return stderr.String(), err
	}
	return strings.TrimSpace(stdout.String()), nil
}

// Person is a second user, with all rights.
type Person struct {
	*Env
	kubeconfig string
}

// Person returns one with a certificate of their own.
func (e *Env) Person(name string) Person {
	kubeconfig, err := Cluster.UserKubeconfig(name)
	require.NoError(e.T, err)
	return Person{e, kubeconfig}
}

// Try runs kubectl, whose editor applies the sed script if there is one. It returns all output, warnings included.
func (p Person) Try(input, script string, args ...string) (output string, succeeded bool) {
	expanded := strings.Split(p.Expand(strings.Join(args, "\x00")), "\x00")
	command := Cluster.Kubectl(append([]string{"--kubeconfig", p.kubeconfig, "--namespace", p.NS}, expanded...)...)
	command.Stdin, command.Env = strings.NewReader(p.Expand(input)), append(command.Env, p.editor(script), "TMPDIR="+p.T.TempDir())
	combined, err := command.CombinedOutput()
	return string(combined), err == nil
}

// Do is Try for a command that must succeed.
func (p Person) Do(args ...string) string {
	p.T.Helper()
	output, succeeded := p.Try("", "", args...)
	require.True(p.T, succeeded, output)
	return output
}

// Ask runs a holdfast command as the person, which must succeed.
func (p Person) Ask(args ...string) string {
	p.T.Helper()
	return p.Succeed(append(args, "--kubeconfig", p.kubeconfig)...)
}

func (e *Env) editor(script string) string {
	editor := filepath.Join(e.T.TempDir(), "editor")
	require.NoError(e.T, os.WriteFile(editor, []byte("sed -e '"+script+"' \"$1\" > \"$1.new\" && mv \"$1.new\" \"$1\"\n"), 0o600))
	return "KUBE_EDITOR=sh " + editor
}

// Edit runs `kubectl edit` with an editor that applies a sed script.
func (e *Env) Edit(object, script string) {
	e.T.Helper()
	// A controller's write between kubectl's read and its patch is no conflict, since the patch has no version.
	output, err := e.kubectl("", []string{e.editor(script)}, "edit", object)
	require.NoError(e.T, err, output)
	require.Contains(e.T, output, "edited")
}

// Patch sends a strategic or, for a custom resource, plain merge patch under a field manager's name.
func (e *Env) Patch(object, manager, patch string) {
	e.T.Helper()
	patchType := "strategic"
	if kind, _, _ := strings.Cut(object, "/"); strings.Contains(kind, ".") {
		patchType = "merge"
	}
	e.Kubectl("patch", object, "--type", patchType, "--field-manager", manager, "--patch", patch)
}

var kinds sync.Map

// locate reads "KIND[.GROUP]/[NAMESPACE/]NAME". The kind's case does not matter.
func (e *Env) locate(object string) (kube.Kind, resource.ID, error) {
	parts := strings.Split(strings.TrimSpace(e.Expand(object)), "/")
	name := strings.ToLower(parts[0])
	if _, known := kinds.Load(name); !known {
		all, _, err := admin.AllKinds(e.T.Context())
		if err != nil {
			return kube.Kind{}, resource.ID{}, err
		}
		for _, kind := range all {
			kinds.LoadOrStore(strings.ToLower(kind.Kind), kind)
			kinds.Store(strings.ToLower(kind.GroupKind().String()), kind)
		}
	}
	found, known := kinds.Load(name)
	if !known {
		return kube.Kind{}, resource.ID{}, kube.ErrUnknownKind
	}
	kind, _ := found.(kube.Kind)
	id := resource.ID{Group: kind.Group, Kind: kind.Kind, Name: parts[len(parts)-1]}
	if len(parts) == 3 {
		id.Namespace = parts[1]
	} else if kind.Namespaced {
		id.Namespace = e.NS
	}
	return kind, id, nil
}

func (e *Env) live(object string) (fields.Object, error) {
	kind, id, err := e.locate(object)
	if errors.Is(err, kube.ErrUnknownKind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	data, err := e.admin().Get(e.T.Context(), kind, id)
	if data == nil {
		return nil, err
	}
	return resource.Decode(data)
}

// Absent is the value of every field of an object that does not exist.
const Absent = "(absent)"

func (e *Env) field(object, path string) (string, error) {
	live, err := e.live(object)
	if live == nil {
		return Absent, err
	}
	template := jsonpath.New("").AllowMissingKeys(true)
	if err := template.Parse("{" + path + "}"); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	var out strings.Builder
	err = template.Execute(&out, live)
	return out.String(), err
}

// Field returns a JSONPath of a live object, which is named "KIND[.GROUP]/[NAMESPACE/]NAME".
func (e *Env) Field(object, path string) string {
	e.T.Helper()
	value, err := e.field(object, path)
	require.NoError(e.T, err)
	return value
}

// AwaitField waits until a field has the value.
func (e *Env) AwaitField(object, path, want string) {
	e.T.Helper()
	e.Eventually(func(c *assert.CollectT) {
		value, err := e.field(object, path)
		require.NoError(c, err)
		assert.Equal(c, e.Expand(want), value, "%s %s", object, path)
	})
}

// UID returns the object's UID, or Absent.
func (e *Env) UID(object string) string {
	e.T.Helper()
	return e.Field(object, ".metadata.uid")
}

// Exists reports whether the object exists and is not being deleted.
func (e *Env) Exists(object string) bool {
	e.T.Helper()
	return e.Field(object, ".metadata.deletionTimestamp") == ""
}

// AwaitGone waits until the object no longer exists.
func (e *Env) AwaitGone(object string) {
	e.T.Helper()
	e.AwaitField(object, ".metadata.uid", Absent)
}

// AwaitEvent waits for an Event with the reason, and returns the messages of all that have it.
func (e *Env) AwaitEvent(namespace, reason string) (messages []string) {
	e.T.Helper()
	e.Eventually(func(c *assert.CollectT) {
		messages = e.Events(namespace, reason)
		assert.NotEmpty(c, messages, "no %s Event", reason)
	})
	return messages
}

// Events returns the messages of the namespace's Events with the reason.
func (e *Env) Events(namespace, reason string) (messages []string) {
	kind := kube.Kind{Resource: "events", Namespaced: true}
	kind.Version, kind.Kind = "v1", "Event"
	items, _ := e.admin().List(e.T.Context(), kube.Scope{Kind: kind, Namespace: namespace}) // Callers poll.
	for _, item := range items {
		if event := item.Object(); event["reason"] == reason {
			messages = append(messages, resource.Text(event, "message"))
		}
	}
	return messages
}

// Admin returns a client with all rights.
func Admin() *kube.Client { return admin }
