package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// watchFor watches one object from now on. The function that it returns waits until the object matches.
func (s *site) watchFor(kind schema.GroupVersionResource, namespace, name string) func(matches func(*unstructured.Unstructured) bool) {
	client := s.dynamic.Resource(kind).Namespace(namespace)
	// The object's own version may be too old to start from, so the watch starts from the server's cache, and first adds the object.
	changes := must(client.Watch(s.ctx, metav1.ListOptions{
		FieldSelector:   "metadata.name=" + name,
		ResourceVersion: "0",
		TimeoutSeconds:  new(int64(300)),
	}))
	<-changes.ResultChan()
	return func(matches func(*unstructured.Unstructured) bool) {
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if object, ok := change.Object.(*unstructured.Unstructured); ok && change.Type == watch.Modified && matches(object) {
				return
			}
		}
		check(errors.New("the watch on " + name + " ended first"))
	}
}

// commitTag commits a new image tag to a file, and returns the time from the webhook until the path's Deployment has it.
func (d *daemon) commitTag(w workload, path int, file string, manifests func(tag string) string) float64 {
	d.serial++
	tag := fmt.Sprint("v", d.serial)
	must(d.repo.Commit("Update an image", map[string]string{file: manifests(tag)}))
	await, deliver := d.watchFor(deployments, w.namespace(path), setName(0)), d.webhook()
	return timed(func() {
		deliver()
		await(func(object *unstructured.Unstructured) bool {
			return strings.Contains(string(resource.Encode(object.Object)), ":"+tag+`"`)
		})
	})
}

func firstSet(tag string) string { return setManifests(0, tag) }

// oneLineCommits returns each commit's time to live, and its requests.
func (d *daemon) oneLineCommits(w workload, manifests func(path int, tag string) string) (times, requests samples) {
	for i := range 7 {
		path, start := i*w.paths/7, time.Now()
		times = append(times, d.commitTag(w, path, w.setFile(path, 0), func(tag string) string { return manifests(path, tag) }))
		d.awaitHead()
		d.awaitQuiet()
		requests = append(requests, float64(len(d.requests(user, start, false))))
	}
	return times, requests
}

func inKustomization(_ int, tag string) string { return firstSet(tag) }

// barePatches times edits that no daemon answers.
func (s *site) barePatches(w workload) (times samples) {
	for i := range 31 {
		times = append(times, timed(func() {
			check(s.patch(s.ctx, deployments, w.namespace(i%w.paths), setName(1+i/w.paths), `{"spec":{"replicas":2}}`))
		}))
		time.Sleep(20 * time.Millisecond)
	}
	return times
}

// revertOne times an edit's own PATCH, and from its answer until a watch shows the edit undone.
// Each edit is of another object, or it would be a fight.
func (d *daemon) revertOne(w workload) (edit, revert float64) {
	d.serial++
	namespace, name := w.namespace(d.serial%w.paths), setName(d.serial/w.paths%setsPerPath)
	await := d.watchFor(deployments, namespace, name)
	defer time.Sleep(20 * time.Millisecond)
	edit = timed(func() { check(d.patch(d.ctx, deployments, namespace, name, `{"spec":{"replicas":2}}`)) })
	return edit, timed(func() {
		await(func(object *unstructured.Unstructured) bool {
			replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
			return replicas == 1
		})
	})
}

// revertAll edits every object of the workload. To make that one instant, the daemon is
// stopped meanwhile. It returns the time of the edits, and that from then until all are undone.
func (d *daemon) revertAll(w workload) (edits, reverts float64) {
	objects := d.render(w)
	check(d.process.Process.Signal(syscall.SIGSTOP))
	resume := func() { _ = d.process.Process.Signal(syscall.SIGCONT) } // If it fails, nothing is reverted.
	defer resume()
	edits = timed(func() {
		inParallel(d.ctx, len(objects), func(ctx context.Context, i int) error {
			object := objects[i]
			return d.patch(ctx, resourceOf[object.GetKind()], object.GetNamespace(), object.GetName(),
				`{"metadata":{"labels":{"app":"edited"}}}`)
		})
	})
	return edits, timed(func() {
		resume()
		for _, kind := range resourceOf {
			d.until("the reverts", 50*time.Millisecond, func() bool {
				return len(must(d.dynamic.Resource(kind).List(d.ctx, metav1.ListOptions{LabelSelector: "app=edited", Limit: 1})).Items) == 0
			})
		}
	})
}

// addUnmanaged creates ConfigMaps and Secrets of 1 KiB that are none of Holdfast's business.
func (s *site) addUnmanaged(count int) {
	inParallel(s.ctx, count, func(ctx context.Context, i int) error {
		kind, field := "ConfigMap", "data"
		if i%2 == 1 {
			kind, field = "Secret", "stringData"
		}
		_, err := s.dynamic.Resource(resourceOf[kind]).Namespace("default").Create(ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1",
			"kind":       kind,
			"metadata":   map[string]any{"name": fmt.Sprint("unmanaged-", i)},
			field:        map[string]any{"value": strings.Repeat("x", 1024)},
		}}, metav1.CreateOptions{})
		return err
	})
}
