// Package recognize tells from a file or a document alone what a build has before it.
package recognize

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

var apiVersionPattern = lazy.MustCompile(`^([a-z0-9.-]+/)?v\d`)

// IsLocalConfig reports whether an object is marked as not for the cluster.
func IsLocalConfig(node *yaml.Node) bool {
	mark := yamldoc.Field(node, "metadata", "annotations", konfig.IgnoredByKustomizeAnnotation)
	return mark != nil && mark.Value != "false"
}

// LooksLikeObject errs towards yes: a broken object that was skipped would be pruned.
func LooksLikeObject(node *yaml.Node) bool {
	return countKeys(node, "apiVersion", "kind", "metadata", "spec") >= 2 ||
		apiVersionPattern.MatchString(yamldoc.Text(node, "apiVersion")) ||
		slices.ContainsFunc(yamldoc.Items(node), func(item *yaml.Node) bool {
			return countKeys(item, "apiVersion", "kind", "metadata") == 3
		})
}

// LooksLikeFragment recognises the rest of an object that a stray --- has split.
func LooksLikeFragment(node *yaml.Node) bool {
	return countKeys(node, "kind", "metadata", "spec", "data", "stringData", "rules", "subjects") > 0
}

// countKeys tolerates the wrong case, and the stray characters that pasting leaves.
func countKeys(node *yaml.Node, names ...string) int {
	count := 0
	for key := range yamldoc.Pairs(node) {
		word := strings.TrimFunc(key.Value, func(r rune) bool { return r < 'A' || r > 'z' })
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, word) }) {
			count++
		}
	}
	return count
}

// WithType gives an item of a typed list, such as a RoleList, the type that the API server leaves out.
func WithType(item *yaml.Node, apiVersion, kind string) *yaml.Node {
	if item.Kind != yaml.MappingNode || yamldoc.Field(item, "apiVersion") != nil || yamldoc.Field(item, "kind") != nil {
		return item
	}
	typed := *item
	typed.Content = slices.Clone(item.Content)
	for _, text := range []string{"apiVersion", apiVersion, "kind", kind} {
		typed.Content = append(typed.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text})
	}
	return &typed
}

// IsKustomizationFile reports whether kustomize reads a file of this name.
func IsKustomizationFile(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

// IsKustomization reports whether a document is one, under whatever name.
func IsKustomization(file string, root *yaml.Node) bool {
	if strings.HasPrefix(yamldoc.Text(root, "apiVersion"), "kustomize.config.k8s.io/") {
		return true
	}
	return IsKustomizationFile(strings.ToLower(path.Base(file))) && yamldoc.Field(root, "metadata") == nil
}

// IsOtherText is true for a UTF-8 file with neither kind nor metadata, which Argo CD passes over even if it does not parse.
func IsOtherText(data []byte) bool {
	return len(bytes.TrimSpace(data)) > 0 && !slices.ContainsFunc([]string{"\x00", "kind", "metadata"},
		func(key string) bool { return bytes.Contains(data, []byte(key)) })
}
