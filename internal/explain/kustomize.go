// Package explain rewords kustomize's messages, which quote Secret data and whole patches.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

const (
	// SeeKustomize is the next step where nothing more can be said.
	SeeKustomize = "run kubectl kustomize on the folder for the full message, which may quote secrets"
	// objectID is how kustomize prints one, as in Deployment.v1.apps/web.[noNs].
	objectID  = `([\w.\[\]-]+/[\w.:\[\]-]*[\w\]])`
	fieldPath = `([\w./~*-]+)`
)

// explanations turn kustomize's messages into fixed texts. Only names of
// objects and fields are carried over; the first match counts.
var explanations = []struct {
	pattern *lazy.Regexp
	text    string
}{
	{lazy.MustCompile(`^kustomize panicked`), "kustomize crashed on this kustomization; check its openapi file and its transformers"},
	{lazy.MustCompile(`already registered id: ` + objectID), "$1 is declared twice; remove or rename one"},
	{lazy.MustCompile(`namespace transformation produces ID conflict`), "two objects become one in the namespace set here; rename one"},
	{lazy.MustCompile(`(?:no matches for Id|no resource matches strategic merge patch) \\*"?` + objectID),
		"a patch is for $1, which is not among the resources; check its kind, name and namespace"},
	{lazy.MustCompile(`multiple matches for Id ` + objectID), "a patch for $1 fits several objects; give it a namespace or a target"},
	{lazy.MustCompile(`(\w+) operation does not apply: [a-z ]+: \\*"?` + fieldPath),
		"a JSON patch cannot $1 $2, because the object lacks that path; correct the path"},
	{lazy.MustCompile(`testing value ` + fieldPath + ` failed`), "a JSON patch's test of $1 failed; correct the patch or the object"},
	{lazy.MustCompile(`invalid index referenced`), "a JSON patch names a list item that does not exist; correct the index"},
	{lazy.MustCompile(`must specify a target for|must specify the target name`), "a JSON patch has no target; add one"},
	{lazy.MustCompile(`unable to parse SM or JSON patch`),
		"a patch is neither an object with kind and metadata.name nor a list of operations; correct it"},
	{lazy.MustCompile(`must specify one of patch and path|patch and path can't be set`),
		"an item of patches needs either patch or path; give it exactly one"},
	{lazy.MustCompile(`Multiple Strategic-Merge Patches in one`), "a patch with a target holds several documents; split it"},
	{lazy.MustCompile(`does not exist; cannot merge or replace`),
		"a generator merges into or replaces an object that no base has; check its name and namespace, or remove its behavior"},
	{lazy.MustCompile(`behavior must be merge or replace`),
		"a generator makes an object that already exists; set its behavior to merge or replace"},
	{lazy.MustCompile(`illegally repeats the key`), "a generator sets one key twice; remove one"},
	{lazy.MustCompile(`invalid utf8 bytes`), "a generator's env file is not UTF-8; save it as UTF-8"},
	{lazy.MustCompile(`must have a name`), "a generator has no name; add one"},
	{lazy.MustCompile(`nothing selected by ` + objectID), "a replacement's source $1 is not among the resources; correct the selector"},
	{lazy.MustCompile(`multiple matches for selector ` + objectID),
		"a replacement's source $1 fits several objects; narrow the selector"},
	{lazy.MustCompile("fieldPath `" + fieldPath + "` is missing for replacement source"),
		"a replacement's source has no field $1; correct its fieldPath"},
	{lazy.MustCompile(`unable to find (?:or create )?field`),
		"a replacement's target lacks the field; correct its fieldPaths, or set options.create"},
	{lazy.MustCompile(`options.index \d+ is out of bounds`), "a replacement's options.index is past the end of the value; correct it"},
	{lazy.MustCompile(`resource with name ([\w.-]+) does not match a config`),
		"replicas names $1, which is not a workload here; correct the name"},
	{lazy.MustCompile(`found multiple possible referrals`),
		"a reference by name fits several objects; give them different names or namespaces"},
	{lazy.MustCompile(`cannot be mapped to a field|field specified in var|resId matches for var`),
		"an item of vars does not lead to exactly one field; correct it"},
	{lazy.MustCompile(`expected kind '?Component`), "an item of components is not a Component; move it to resources"},
	{lazy.MustCompile(`expected kind != '?Component`), "an item of resources is a Component; move it to components"},
	{lazy.MustCompile(`external plugins disabled|plugin load is disabled|unable to load builtin|--enable-helm`),
		"plugins and functions are not supported; use built-in generators and transformers, and helmCharts for a chart"},
	{lazy.MustCompile(`kustomization.yaml is empty`), "the kustomization is empty; list its resources, or write resources: []"},
	{lazy.MustCompile(`invalid document separator`), "a manifest has text after ---; move it to the next line"},
	{lazy.MustCompile(`unknown anchor`),
		"a manifest uses an anchor from an earlier document, which kustomize does not allow; define it again"},
	{lazy.MustCompile(`empty item at`), "a manifest has an empty list item; remove the stray hyphen"},
	{lazy.MustCompile(`OpenAPI version is not built in`), "openapi.version is not one that kustomize has; remove it"},
}

// Message is empty for a message that is not known.
func Message(message string) string {
	for _, known := range explanations {
		if match := known.pattern.FindStringSubmatchIndex(message); match != nil {
			return string(known.pattern.ExpandString(nil, known.text, message, match))
		}
	}
	return ""
}

var (
	unknownField  = lazy.MustCompile(`json: unknown field "([A-Za-z]{1,40})"`)
	mistypedField = lazy.MustCompile(`into Go struct field \w*\.([\w.]+) of type`)
)

// Fields explains why a kustomization cannot be decoded. lines holds where each of its keys first appears.
func Fields(message string, lines map[string]int) (line int, text string) {
	if match := unknownField.FindStringSubmatch(message); match != nil {
		return lines[match[1]], fmt.Sprintf("unknown key %q; check its spelling and indentation", match[1])
	}
	if match := mistypedField.FindStringSubmatch(message); match != nil {
		// The decoder also names embedded Go types, which start with a capital.
		keys := slices.DeleteFunc(strings.Split(match[1], "."), func(key string) bool { return key < "a" })
		if len(keys) > 0 {
			return cmp.Or(lines[keys[len(keys)-1]], lines[keys[0]]),
				strings.Join(keys, ".") + " has a value of the wrong type; quote numbers, and start list items with a hyphen"
		}
	}
	return 0, "this is not a valid kustomization; " + SeeKustomize
}
