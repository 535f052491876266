package harness

import (
	"fmt"
	"strings"
)

// Config returns a holdfast.yaml whose paths go to the test's namespace and do
// not wait for health. Each entry is the inside of a flow mapping, such as "path: a, drift: revert".
func Config(entries ...string) string {
	return "version: 1\ndefaults: {namespace: $NS, wait: false}\npaths:\n  - {" + strings.Join(entries, "}\n  - {") + "}\n"
}

// Documents joins manifests into one file.
func Documents(manifests ...string) string { return strings.Join(manifests, "\n---\n") + "\n" }

// ConfigMap returns a manifest with one key, "value".
func ConfigMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}", name, value)
}

// ConfigMaps returns a file with ConfigMaps named prefix0, prefix1 and so on.
func ConfigMaps(prefix string, count int) string {
	manifests := make([]string, count)
	for i := range manifests {
		manifests[i] = ConfigMap(fmt.Sprint(prefix, i), "1")
	}
	return Documents(manifests...)
}

// Deployment returns a manifest with two replicas of the container "app".
func Deployment(name, image string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
spec:
  replicas: 2
  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      containers:
        - name: app
          image: %[2]s
          args: [serve, --fast]
          env:
            - {name: MODE, value: live}
            - {name: REGION, value: north}
`, name, image)
}

// Image is the JSONPath of a Deployment's first image.
const Image = ".spec.template.spec.containers[0].image"

// Service returns a manifest with the port "http".
func Service(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, "+
		"spec: {selector: {app: %[1]s}, ports: [{name: http, port: 80, targetPort: 8080}]}}", name)
}

// Claim returns a PersistentVolumeClaim.
func Claim(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, "+
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", name)
}

// Namespace returns a manifest.
func Namespace(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name)
}

// WidgetCRD defines the kind Widget in the group $NS.example.com, with the given properties of its spec.
func WidgetCRD(properties string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {` + properties + "}}\n"
}

// Widget returns a manifest with the given inside of its spec.
func Widget(name, spec string) string {
	return fmt.Sprintf("{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// FinishRollout writes the status that a kubelet's work would lead to.
func (e *Env) FinishRollout(deployment string) {
	e.T.Helper()
	object := "deployment/" + deployment
	e.AwaitField(object, ".status.observedGeneration", e.Field(object, ".metadata.generation"))
	// Pods are what the controllers count, so those are marked as ready until the rollout is through.
	for range 100 {
		pending := e.Kubectl("get", "pods", "-l", "app="+deployment, "-o", "name", "--field-selector", "status.phase=Pending")
		for pod := range strings.FieldsSeq(pending) {
			// The pod may be gone already.
			_, _ = e.kubectl("", nil, "patch", pod, "--subresource", "status", "--patch",
				`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
		}
		if e.Field(object, `.status.conditions[?(@.type=="Progressing")].reason`) == "NewReplicaSetAvailable" {
			return
		}
	}
	e.T.Fatalf("the rollout of %s does not finish", deployment)
}

// CreateOwned creates an object as an operator would, with owner references to the live objects. The manifest must be a flow mapping.
func (e *Env) CreateOwned(manifest string, owners ...string) {
	e.T.Helper()
	references := make([]string, len(owners))
	for i, owner := range owners {
		references[i] = fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s}",
			e.Field(owner, ".apiVersion"), e.Field(owner, ".kind"), e.Field(owner, ".metadata.name"), e.UID(owner))
	}
	e.KubectlWith(strings.Replace(manifest, "metadata: {", "metadata: {ownerReferences: ["+strings.Join(references, ", ")+"], ", 1),
		"create", "-f", "-")
}
