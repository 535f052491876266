package lookup

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
)

// Complete lists the paths and objects that start with what was typed. With a path, it lists only that one's objects.
func (q Query) Complete(ctx context.Context, typed, within string) []string {
	q.Namespaced = false // To explain a slip takes time, and nobody would see it.
	clusters, err := q.Clusters(ctx)
	if err != nil {
		return nil
	}
	var words []string
	for _, c := range clusters {
		for _, path := range c.Status.Paths {
			if within == "" {
				words = append(words, path.Path)
			}
		}
		owners, _ := c.Owners(ctx) // The paths are worth offering without.
		if path, _ := PathNamed(c.Status, within); within != "" {
			maps.DeleteFunc(owners, func(_ resource.ID, owner string) bool { return owner != path.Path })
		}
		words = append(words, spellings(owners, typed)...)
	}
	return Offer(words, typed)
}

// spellings keeps the word that was typed for the kind, and adds the namespace where the name alone would not do.
func spellings(owners map[resource.ID]string, typed string) (words []string) {
	word, name, hasKind := strings.Cut(typed, "/")
	namesakes := map[[2]string]int{}
	for id := range owners {
		namesakes[[2]string{id.Kind, id.Name}]++
	}
	for id := range owners {
		kind := strings.ToLower(id.Kind)
		if hasKind && id.HasKind(word) {
			kind = word
		}
		words = append(words, spell(kind, id, namesakes[[2]string{id.Kind, id.Name}] > 1 || strings.Contains(name, "/")))
	}
	return words
}

// Offer sorts the words that start with what was typed. It leaves out those that a shell would take for more than text.
func Offer(words []string, typed string) []string {
	words = slices.DeleteFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, typed) || shell.Join(word) != word || strings.HasPrefix(word, "-")
	})
	slices.Sort(words)
	return slices.Compact(words)
}
