package install

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	// shardName is the nameLabel of a shard's pods, which the first Deployment's Service must not select.
	shardName  = name + "-shard"
	shardLabel = resource.Prefix + "shard"
	// podSelector selects the pods of all daemons.
	podSelector = nameLabel + " in (" + name + "," + shardName + ")"
)

// shardKinds are those of which each shard has its own. It shares the rest, and the settings.
var shardKinds = []kube.Kind{
	kindOf("", "Service", "services"), deployments, kindOf("policy", "PodDisruptionBudget", "poddisruptionbudgets"),
}

// shardsOf copies the daemon for each shard. Admission is for the hub's own cluster, and stays with the first.
func shardsOf(options Options) (copies []*unstructured.Unstructured, _ error) {
	if len(options.Shards) == 0 {
		return nil, nil
	}
	originals, err := build(options.Namespace,
		slices.DeleteFunc(slices.Clone(options.Components), func(component string) bool { return component == "admission" }))
	if err != nil {
		return nil, err
	}
	for _, shard := range slices.Sorted(maps.Keys(options.Shards)) {
		for _, original := range originals {
			if original.GetName() != name ||
				!slices.ContainsFunc(shardKinds, func(kind kube.Kind) bool { return kind.Kind == original.GetKind() }) {
				continue
			}
			object, err := copyFor(shard, original)
			if err != nil {
				return nil, err
			}
			for _, container := range containers(object) {
				args, _ := container["args"].([]any)
				container["args"] = append(args, "--cluster-selector="+options.Shards[shard], "--admission-listen=",
					"--admission-url=", "--admission-fail-closed=false")
			}
			copies = append(copies, object)
		}
	}
	return copies, nil
}

// copyFor gives the copy pod labels of its own, wherever it has or selects them.
func copyFor(shard string, original *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	first, own := fmt.Appendf(nil, "%q:%q", nameLabel, name), fmt.Appendf(nil, "%q:%q,%q:%q", nameLabel, shardName, shardLabel, shard)
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(bytes.ReplaceAll(resource.Encode(original.Object), first, own)); err != nil {
		return nil, err
	}
	object.SetName(shardName + "-" + shard)
	object.SetLabels(map[string]string{nameLabel: name, shardLabel: shard})
	return object, nil
}

// shards returns the live objects of all.
func (s Site) shards(ctx context.Context) (found []liveObject, _ error) {
	for _, kind := range shardKinds {
		objects, err := s.list(ctx, kind, s.Namespace, selector+","+shardLabel)
		if err != nil {
			return nil, err
		}
		found = append(found, objects...)
	}
	return found, nil
}
