package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/cli-utils/pkg/apply"
	"sigs.k8s.io/cli-utils/pkg/apply/event"
	"sigs.k8s.io/cli-utils/pkg/common"
	"sigs.k8s.io/cli-utils/pkg/inventory"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

var resourceOf = map[string]schema.GroupVersionResource{
	"Namespace":      namespaces,
	"Secret":         secrets,
	"Deployment":     deployments,
	"Service":        services,
	"ServiceAccount": accounts,
	"ConfigMap":      configMaps,
}

// render runs kustomize in this process, one path after the other, since it is not safe to run concurrently.
func (s *site) render(w workload) (objects []*unstructured.Unstructured) {
	for path := range w.paths {
		folder := filepath.Join(s.repo.Dir(), w.folder(path))
		rendered := must(krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), folder))
		for _, item := range rendered.Resources() {
			object := &unstructured.Unstructured{}
			check(object.UnmarshalJSON(must(item.MarshalJSON())))
			objects = append(objects, object)
		}
	}
	return objects
}

// floor is the least that a first sync takes: the render, and a bare server-side apply of each object.
func (s *site) floor(w workload) {
	var first, second []*unstructured.Unstructured
	for _, object := range s.render(w) {
		if object.GetKind() == "Namespace" {
			first = append(first, object)
		} else {
			second = append(second, object)
		}
	}
	for _, objects := range [][]*unstructured.Unstructured{first, second} {
		inParallel(s.ctx, len(objects), func(ctx context.Context, i int) error {
			body, err := objects[i].MarshalJSON()
			if err == nil {
				_, err = s.dynamic.Resource(resourceOf[objects[i].GetKind()]).Namespace(objects[i].GetNamespace()).
					Patch(ctx, objects[i].GetName(), types.ApplyPatchType, body,
						metav1.PatchOptions{FieldManager: "floor", Force: new(true)})
			}
			return err
		})
	}
}

// kubectl applies each kustomization in turn: one that listed them all would be slower still, as kustomize is quadratic.
func (s *site) kubectl(w workload) {
	for path := range w.paths {
		folder := filepath.Join(s.repo.Dir(), w.folder(path))
		if output, err := s.cluster.Kubectl("apply", "--server-side", "-k", folder).CombinedOutput(); err != nil {
			check(fmt.Errorf("kubectl: %w: %s", err, output))
		}
	}
}

// applier runs cli-utils' own, with an inventory for each path, no rate limit and next to no wait for health.
func (s *site) applier(w workload) {
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig, flags.CacheDir = new(s.cluster.Kubeconfig()), new(filepath.Join(s.dir, "applier-cache"))
	flags.WrapConfigFn = func(config *rest.Config) *rest.Config { config.QPS = -1; return config }
	check(os.MkdirAll(*flags.CacheDir, 0o700))
	factory := kubectlutil.NewFactory(flags)
	inventories := must(inventory.ClusterClientFactory{StatusPolicy: inventory.StatusPolicyNone}.NewClient(factory))
	applier := must(apply.NewApplierBuilder().WithFactory(factory).WithInventoryClient(inventories).Build())
	objects := s.render(w)
	for path := range w.paths {
		holder := &unstructured.Unstructured{}
		holder.SetGroupVersionKind(inventory.ConfigMapGVK)
		holder.SetNamespace("default")
		holder.SetName(w.namespace(path))
		holder.SetLabels(map[string]string{common.InventoryLabel: w.namespace(path)})
		var failure error
		ofPath := objects[path*objectsPerPath:][:objectsPerPath]
		for e := range applier.Run(s.ctx, inventory.WrapInventoryInfoObj(holder), ofPath, apply.ApplierOptions{
			ServerSideOptions: common.ServerSideOptions{ServerSideApply: true, ForceConflicts: true, FieldManager: "applier"},
			// It skips what depends on a Namespace whose wait timed out, so the wait cannot be shorter.
			ReconcileTimeout: 150 * time.Millisecond,
		}) {
			if e.Type == event.ErrorType {
				failure = e.ErrorEvent.Err
			} else if e.Type == event.ApplyType && e.ApplyEvent.Error != nil {
				failure = e.ApplyEvent.Error
			}
		}
		check(failure)
	}
}
