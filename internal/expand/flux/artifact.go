package flux

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	generatorv1 "github.com/fluxcd/source-watcher/api/v2/v1beta1"

	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

var (
	// capture is a placeholder of a pathPattern, such as {app}.
	capture      = lazy.MustCompile(`\{[A-Za-z_]\w*\}`)
	globSpecials = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
)

// generator is an ArtifactGenerator while one child reads it.
type generator struct {
	child     *child
	namespace string
	spec      generatorv1.ArtifactGeneratorSpec
}

// artifact resolves an ExternalArtifact to the copies by which an ArtifactGenerator of its namespace makes it.
func (c *child) artifact(ref reference) (source recipe.Source, err error) {
	var unlisted error
	for _, object := range c.world.List(generatorKind) {
		if object.Namespace != ref.namespace {
			continue
		}
		within := func(err error) error {
			if err == nil || errors.Is(err, errTooManySources) {
				return err
			}
			return fmt.Errorf("%s: %w", reference{object.Kind, object.Namespace, object.Name}, err)
		}
		spec, specErr := specOf[generatorv1.ArtifactGeneratorSpec](object)
		g := generator{c, object.Namespace, spec}
		copies, found, err := g.find(ref.name)
		if !found {
			unlisted = cmp.Or(unlisted, within(cmp.Or(specErr, err)))
			continue
		}
		if specErr != nil {
			return source, within(specErr)
		}
		source, err = g.compose(copies)
		return source, within(err)
	}
	if notFetched, ok := errors.AsType[notFetchedError](unlisted); ok {
		c.Needs = append(c.Needs, notFetched.urls...)
		return source, nil
	}
	return source, cmp.Or(unlisted, errors.New("no ArtifactGenerator makes it; correct the reference, or declare one"))
}

// notFetchedError says that the folders of a source could not be listed without a network.
type notFetchedError struct{ urls []string }

func (notFetchedError) Error() string { return unit.ErrNotFetched.Error() }

func urlsOf(source recipe.Source) (urls []string) {
	if source.URL != "" {
		return []string{source.URL}
	}
	for _, part := range source.Copies {
		urls = append(urls, urlsOf(part.Source)...)
	}
	return urls
}

// find returns the operations of the artifact with the name, with the captures of a pathPattern filled in.
func (g generator) find(name string) (copies []generatorv1.CopyOperation, found bool, err error) {
	matches, err := g.matches()
	for _, match := range matches {
		fill := func(text string, form func(string) string) string {
			return capture.ReplaceAllStringFunc(text, func(key string) string { return cmp.Or(form(match[key]), key) })
		}
		asItIs := func(value string) string { return value }
		for _, artifact := range g.spec.OutputArtifacts {
			if fill(artifact.Name, strings.ToLower) != name {
				continue
			}
			if found {
				return nil, false, errors.New("it makes two artifacts of that name; give each its own")
			}
			copies, found = slices.Clone(artifact.Copy), true
			for i := range copies {
				copies[i].From, copies[i].To = fill(copies[i].From, asItIs), fill(copies[i].To, asItIs)
			}
		}
	}
	return copies, found, err
}

// matches returns the captures of each folder that the pathPattern matches. Without a pattern, there is one match.
func (g generator) matches() (matches []map[string]string, err error) {
	if g.spec.PathPattern == "" {
		return []map[string]string{nil}, nil
	}
	source, pattern, err := g.resolve("spec.pathPattern", g.spec.PathPattern)
	if err != nil {
		return nil, err
	}
	files, err := g.child.world.Files(source)
	if errors.Is(err, unit.ErrNotFetched) {
		return nil, notFetchedError{urlsOf(source)}
	} else if err != nil {
		return nil, err
	}
	var globs, expressions []string
	for _, literal := range capture.Split(pattern, -1) {
		globs, expressions = append(globs, globSpecials.Replace(literal)), append(expressions, regexp.QuoteMeta(literal))
	}
	matcher, err := regexp.Compile("^" + strings.Join(expressions, "([^/]+)") + "$")
	if err != nil {
		return nil, fmt.Errorf("spec.pathPattern: %w", err)
	}
	names, err := fs.Glob(files, strings.Join(globs, "*"))
	for _, name := range names {
		values := matcher.FindStringSubmatch(name)
		if info, err := fs.Stat(files, name); err != nil || !info.IsDir() || values == nil {
			continue
		}
		match := map[string]string{}
		for i, key := range capture.FindAllString(pattern, -1) {
			match[key] = values[i+1]
		}
		matches = append(matches, match)
	}
	return matches, err
}

// resolve splits "@alias/pattern", and finds the source.
func (g generator) resolve(field, text string) (source recipe.Source, pattern string, err error) {
	alias, pattern, _ := strings.Cut(text, "/")
	i := slices.IndexFunc(g.spec.Sources, func(s generatorv1.SourceReference) bool { return "@"+s.Alias == alias })
	if i < 0 {
		return source, "", fmt.Errorf("%s is %q; begin it with @ and an alias from spec.sources", field, text)
	}
	named := g.spec.Sources[i]
	source, err = g.child.files(reference{named.Kind, cmp.Or(named.Namespace, g.namespace), named.Name}, withinSource(pattern))
	return source, pattern, err
}

func (g generator) compose(copies []generatorv1.CopyOperation) (recipe.Source, error) {
	whole := recipe.Source{Kind: recipe.Composition}
	for _, operation := range copies {
		merge := operation.Strategy == generatorv1.MergeStrategy
		if !merge && operation.Strategy != "" && operation.Strategy != generatorv1.OverwriteStrategy {
			return recipe.Source{}, unsupported("copy.strategy: "+operation.Strategy, "use Overwrite or Merge")
		}
		to, isInside := strings.CutPrefix(operation.To, "@artifact/")
		if !isInside {
			return recipe.Source{}, fmt.Errorf("copy.to is %q; begin it with @artifact/", operation.To)
		}
		source, from, err := g.resolve("copy.from", operation.From)
		if err != nil {
			return recipe.Source{}, err
		}
		whole.Copies = append(whole.Copies, recipe.Copy{Source: source, From: from, To: to, Exclude: operation.Exclude, Merge: merge})
	}
	return whole, nil
}
