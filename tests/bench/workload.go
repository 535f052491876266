package main

import (
	"fmt"
	"strings"
)

// objectsPerPath counts a Namespace, a Secret and twelve sets of four.
const (
	setsPerPath    = 12
	objectsPerPath = 2 + 4*setsPerPath
)

// workload is a repository of kustomizations. Its prefix keeps it apart from all others in the cluster.
type workload struct {
	prefix string
	paths  int
}

func (w workload) objects() int { return w.paths * objectsPerPath }

func (w workload) folder(path int) string { return fmt.Sprintf("apps/%03d", path) }

func (w workload) namespace(path int) string { return fmt.Sprintf("%s-%03d", w.prefix, path) }

func configOf(pattern string) string {
	return "version: 1\npaths:\n  - {path: '" + pattern + "', drift: revert, wait: false}\n"
}

const setTemplate = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  labels: {app: NAME}
spec:
  replicas: 1
  selector:
    matchLabels: {app: NAME}
  template:
    metadata:
      labels: {app: NAME}
    spec:
      serviceAccountName: NAME
      containers:
        - name: app
          image: example.com/NAME:TAG
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: NAME}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: NAME
  labels: {app: NAME}
spec:
  clusterIP: None
  selector: {app: NAME}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: NAME
  labels: {app: NAME}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
  labels: {app: NAME}
data:
  MODE: live
  REGION: north
`

func setName(set int) string { return fmt.Sprint("app-", set) }

func setManifests(set int, tag string) string {
	return strings.NewReplacer("NAME", setName(set), "TAG", tag).Replace(setTemplate)
}

func (w workload) setFile(path, set int) string { return w.folder(path) + "/" + setName(set) + ".yaml" }

func (w workload) common(path int) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: " + w.namespace(path) +
		"\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: shared\nstringData:\n  key: benchmark\n"
}

func (w workload) files() map[string]string {
	files := map[string]string{"holdfast.yaml": configOf("apps/*")}
	for path := range w.paths {
		kustomization := "namespace: " + w.namespace(path) + "\nresources:\n  - common.yaml\n"
		files[w.folder(path)+"/common.yaml"] = w.common(path)
		for set := range setsPerPath {
			kustomization += "  - " + setName(set) + ".yaml\n"
			files[w.setFile(path, set)] = setManifests(set, "1")
		}
		files[w.folder(path)+"/kustomization.yaml"] = kustomization
	}
	return files
}

// sharedBaseFiles has the same objects, with the twelve sets in one base.
func (w workload) sharedBaseFiles() map[string]string {
	files := map[string]string{"holdfast.yaml": configOf("apps/*"), "base/kustomization.yaml": "resources:\n"}
	for set := range setsPerPath {
		files["base/kustomization.yaml"] += "  - " + setName(set) + ".yaml\n"
		files["base/"+setName(set)+".yaml"] = setManifests(set, "1")
	}
	for path := range w.paths {
		files[w.folder(path)+"/common.yaml"] = w.common(path)
		files[w.folder(path)+"/kustomization.yaml"] = "namespace: " + w.namespace(path) + "\nresources: [common.yaml, ../../base]\n"
	}
	return files
}

// plainFiles has the same objects in one plain folder.
func (w workload) plainFiles() map[string]string {
	files := map[string]string{"holdfast.yaml": configOf("apps")}
	for path := range w.paths {
		files[w.folder(path)+"/common.yaml"] = w.inNamespace(path, w.common(path))
		for set := range setsPerPath {
			files[w.setFile(path, set)] = w.inNamespace(path, setManifests(set, "1"))
		}
	}
	return files
}

func (w workload) inNamespace(path int, manifests string) string {
	return strings.ReplaceAll(manifests, "\nmetadata:\n", "\nmetadata:\n  namespace: "+w.namespace(path)+"\n")
}

// rootFiles has one kustomization that lists all the others, and has the given keys besides.
func (w workload) rootFiles(keys string) map[string]string {
	files, root := w.files(), keys+"resources:\n"
	for path := range w.paths {
		root += "  - ." + strings.TrimPrefix(w.folder(path), "apps") + "\n"
	}
	files["holdfast.yaml"], files["apps/kustomization.yaml"] = configOf("apps"), root
	return files
}

// busyKeys reach every object, every Deployment, some objects of every folder, and a single one.
const busyKeys = `labels: [{pairs: {cluster: north}, includeTemplates: true}]
images: [{name: example.com/app-1, newTag: "2"}, {name: example.com/app-2, newName: mirror.example.com/app}]
patches:
  - {target: {kind: Deployment}, patch: '- {op: add, path: /spec/revisionHistoryLimit, value: 2}'}
  - {target: {kind: Service, name: app-4}, patch: '{apiVersion: v1, kind: Service, metadata: {name: any, labels: {public: "yes"}}}'}
  - patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-5, namespace: bench-002}, spec: {replicas: 3}}'
`

// flatFiles has one kustomization that lists a file for each set.
func flatFiles(objects int) map[string]string {
	files, list := map[string]string{"holdfast.yaml": configOf("apps")}, "namespace: all\nresources:\n"
	for set := range objects / 4 {
		files["apps/"+setName(set)+".yaml"] = setManifests(set, "1")
		list += "  - " + setName(set) + ".yaml\n"
	}
	files["apps/kustomization.yaml"] = list
	return files
}

const childTemplate = `---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %s, namespace: flux-system}
spec: {interval: 10m, path: ./%s, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
`

// fluxFiles has a root with a Flux Kustomization for each folder.
func (w workload) fluxFiles() map[string]string {
	files := w.files()
	files["holdfast.yaml"] = "version: 1\npaths:\n  - {path: cluster, expand: true, drift: revert, wait: false}\n"
	for path := range w.paths {
		files["cluster/"+w.namespace(path)+".yaml"] = fmt.Sprintf(childTemplate, w.namespace(path), w.folder(path))
	}
	return files
}
