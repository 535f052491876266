package render

import (
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/source"
)

// application is four objects that refer to one another.
func application(name, namespace string) string {
	return strings.NewReplacer("NAME", name, "SPACE", namespace).Replace(`apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, namespace: "SPACE", labels: {app: NAME}}
spec:
  replicas: 1
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      serviceAccountName: NAME
      containers:
        - name: app
          image: example.com/NAME:1
          ports: [{name: http, containerPort: 8080}]
          envFrom: [{configMapRef: {name: NAME}}, {configMapRef: {name: settings}}]
          resources: {requests: {cpu: 100m, memory: 64Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: NAME, namespace: "SPACE", labels: {app: NAME}}
spec: {selector: {app: NAME}, ports: [{name: http, port: 80, targetPort: http}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME, namespace: "SPACE", labels: {app: NAME}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME, namespace: "SPACE", labels: {app: NAME}}
data: {MODE: live, REGION: north}
`)
}

// shape is a repository of folders with 50 objects each, and a one-line edit to it.
type shape struct {
	files   files
	request Request
	// edited is the file in which the edit puts another number for the first 1 after a colon.
	edited string
}

func (s shape) version(n int) files {
	f := maps.Clone(s.files)
	f[s.edited] = strings.Replace(f[s.edited], ": 1", fmt.Sprint(": ", n), 1)
	return f
}

func folderName(i int) string { return fmt.Sprintf("app/%03d", i) }

// rootOver has a kustomization in each folder, with own's keys, and one that lists them all.
func rootOver(folders int, root string, own func(i int, f files) string) shape {
	f, list := files{}, "resources:\n"
	for i := range folders {
		f[folderName(i)+"/kustomization.yaml"] = own(i, f) +
			"configMapGenerator: [{name: extra, literals: [a=b]}]\nsecretGenerator: [{name: extra, literals: [a=b]}]\n"
		list += fmt.Sprintf("  - '%03d'\n", i)
	}
	f["app/kustomization.yaml"] = root + list
	return shape{f, Request{Path: "app"}, folderName(1) + "/app-3.yaml"}
}

func applicationsIn(folder, namespace string, f files) (resources string) {
	for set := range 12 {
		name := fmt.Sprint("app-", set)
		f[folder+"/"+name+".yaml"], resources = application(name, namespace), resources+"  - "+name+".yaml\n"
	}
	return "resources:\n" + resources
}

func ownNamespace(i int, f files) string {
	return fmt.Sprintf("namespace: ns-%d\n", i) + applicationsIn(folderName(i), "", f)
}

const busyRoot = `labels: [{pairs: {cluster: north}, includeTemplates: true}]
images: [{name: example.com/app-1, newTag: "2"}, {name: example.com/app-2, newName: mirror.example.com/app}]
patches:
  - {target: {kind: Deployment}, patch: '- {op: add, path: /spec/revisionHistoryLimit, value: 2}'}
  - {target: {kind: Service, name: app-4}, patch: '{apiVersion: v1, kind: Service, metadata: {name: any, labels: {public: "yes"}}}'}
  - patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-5, namespace: ns-2}, spec: {replicas: 3}}'
`

var shapes = map[string]func(folders int) shape{
	"root":     func(folders int) shape { return rootOver(folders, "", ownNamespace) },
	"busyRoot": func(folders int) shape { return rootOver(folders, busyRoot, ownNamespace) },
	"flux": func(folders int) shape {
		s := rootOver(folders, "", ownNamespace)
		delete(s.files, "app/kustomization.yaml")
		s.request.Recipe = &recipe.Recipe{Parts: []recipe.Part{{
			Folder: "app", Tool: recipe.Flux, PostBuild: &recipe.PostBuild{Variables: map[string]string{"CLUSTER": "north"}},
		}}}
		return s
	},
	// All in one namespace, from one base, and with a generated ConfigMap of the root's to which every Deployment refers.
	"prefixes": func(folders int) shape {
		s := rootOver(folders, "namespace: all\nconfigMapGenerator: [{name: settings, literals: [a=b]}]\n", func(i int, f files) string {
			f["base/kustomization.yaml"] = applicationsIn("base", "", f)
			return fmt.Sprintf("namePrefix: p%d-\nresources: [../../base]\nreplicas: [{name: app-3, count: 1}]\n", i)
		})
		s.edited = folderName(1) + "/kustomization.yaml"
		return s
	},
	"flat": func(folders int) shape {
		f, list := files{}, "namespace: all\nresources:\n"
		for i := range folders * 50 / 4 {
			name := fmt.Sprint("app-", i)
			f["app/"+name+".yaml"], list = application(name, ""), list+"  - "+name+".yaml\n"
		}
		f["app/kustomization.yaml"] = list
		return shape{f, Request{Path: "app"}, "app/app-3.yaml"}
	},
	"oneFile": func(folders int) shape {
		var all []string
		for i := range folders * 50 / 4 {
			all = append(all, application(fmt.Sprint("app-", i), ""))
		}
		f := files{"app/all.yaml": strings.Join(all, "---\n"), "app/kustomization.yaml": "namespace: all\nresources: [all.yaml]\n"}
		return shape{f, Request{Path: "app"}, "app/all.yaml"}
	},
	"plain": plainShape,
	"argoDirectory": func(folders int) shape {
		s := plainShape(folders)
		s.request.Recipe = &recipe.Recipe{Parts: []recipe.Part{{Folder: "app", Directory: recipe.DirectoryOptions{Recurse: true}}}}
		return s
	},
}

func plainShape(folders int) shape {
	f := files{}
	for i := range folders {
		applicationsIn(folderName(i), fmt.Sprint("ns-", i), f)
	}
	return shape{f, Request{Path: "app"}, folderName(1) + "/app-3.yaml"}
}

// cpuOf returns the CPU time of some renders, with that of their workers, which start anew as they do for a commit.
func cpuOf(b *testing.B, r *Renderer, snapshot *source.Snapshot, requests ...Request) float64 {
	used := func() (total time.Duration) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			require.NoError(b, syscall.Getrusage(who, &usage))
			total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		return total
	}
	before := used()
	for _, request := range requests {
		result, err := r.Render(b.Context(), snapshot, request)
		require.NoError(b, err)
		require.Empty(b, result.Details.Work.Whole)
	}
	r.pool.close()
	r.pool = newPool(1)
	return (used() - before).Seconds()
}

// costs returns that of the first render and the mean of those of a few commits.
func costs(b *testing.B, s shape, first []Request, afterEdit Request) (firstRender, commit float64) {
	const edits = 5
	commits, r := newHistory(b), newRenderer(b, Options{Timeout: time.Hour})
	firstRender = cpuOf(b, r, commits.commit(s.files), first...)
	for n := range edits {
		commit += cpuOf(b, r, commits.commit(s.version(n+2)), afterEdit) / edits
	}
	return firstRender, commit
}

// BenchmarkShapes gives the CPU time for 10,000 objects in each shape, over that for the same folders as 200 paths.
func BenchmarkShapes(b *testing.B) {
	const folders = 200
	var paths []Request
	for i := range folders {
		paths = append(paths, Request{Path: folderName(i)})
	}
	baseFirst, baseCommit := costs(b, shapes["root"](folders), paths, paths[1])
	b.Logf("as paths: first %.2f s, commit %.3f s", baseFirst, baseCommit)
	for name, build := range shapes {
		b.Run(name, func(b *testing.B) {
			s := build(folders)
			first, commit := costs(b, s, []Request{s.request}, s.request)
			b.ReportMetric(first/baseFirst, "first/paths")
			b.ReportMetric(commit/baseCommit, "commit/paths")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkFlat gives the CPU time for one kustomization of 3,000 objects, over that for 300.
func BenchmarkFlat(b *testing.B) {
	for _, name := range []string{"flat", "oneFile"} {
		cost := func(s shape) float64 { return cpuOf(b, newRenderer(b, Options{}), s.files.snapshot(b), s.request) }
		b.ReportMetric(cost(shapes[name](60))/cost(shapes[name](6)), name+"-3000/300")
	}
	b.ReportMetric(0, "ns/op")
}
