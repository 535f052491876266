package recognize

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// maxFileName is not part of the pattern fileName, where it would cost each process 8 MB.
const maxFileName = 200

var (
	webURL    = lazy.MustCompile(`(?i)^https?:`)
	gitURL    = lazy.MustCompile(`(?i)^(git::|[a-z][a-z0-9+]*://|[a-z][a-z0-9-]*@[^/:]*[/:].|github\.com[/:])`)
	gitMarker = lazy.MustCompile(`^[^/]*//[^?]*(//|\.git(/|\?|$)|/_git/)`)
	fileName  = lazy.MustCompile(`^[\pL\pN_./\\ -]+$`)
)

// IsWebURL reports whether a kustomization's reference is to HTTP or HTTPS.
func IsWebURL(reference string) bool { return webURL.MatchString(reference) }

// IsGitURL matches every form that kustomize would clone.
func IsGitURL(reference string) bool { return gitURL.MatchString(reference) }

// IsRepositoryURL tells a repository from a file among web URLs.
func IsRepositoryURL(reference string) bool { return gitMarker.MatchString(reference) }

// IsFileName is what a reference must look like for a message to repeat it.
func IsFileName(reference string) bool {
	return len(reference) <= maxFileName && fileName.MatchString(reference)
}

// IsInline tells YAML from the name of a file, where a kustomization takes either.
func IsInline(text string) bool {
	return strings.Contains(text, "\n") || strings.HasPrefix(strings.TrimSpace(text), "{")
}

// Settings returns the YAML that a kustomization reads but does not output, without its plugins. Some items may be empty.
func Settings(c *types.Kustomization) (files, inline []string) {
	files = slices.Concat(c.Crds, c.Configurations, []string{c.OpenAPI["path"]})
	for _, patch := range slices.Concat(c.Patches, c.PatchesJson6902) { //nolint:staticcheck // deprecated, but repositories use it
		files, inline = append(files, patch.Path), append(inline, patch.Patch)
	}
	for _, replacement := range c.Replacements {
		files = append(files, replacement.Path)
	}
	for _, patch := range c.PatchesStrategicMerge { //nolint:staticcheck // deprecated, but repositories use it
		if text := string(patch); IsInline(text) {
			inline = append(inline, text)
		} else {
			files = append(files, text)
		}
	}
	return files, inline
}
