// Package explain rewords kustomize's messages, which quote Secret data and whole patches.
package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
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
	pattern *regexp.Regexp
	text    string
}{
	{regexp.MustCompile(`^kustomize panicked`), "kustomize crashed on this kustomization; check its openapi file and its transformers"},
	{regexp.MustCompile(`already registered id: ` + objectID), "$1 is declared twice; remove or rename one"},
	{regexp.MustCompile(`namespace transformation produces ID conflict`), "two objects become one in the namespace set here; rename one"},
	{regexp.MustCompile(`(?:no matches for Id|no resource matches strategic merge patch) \\*"?` + objectID),
		"a patch is for $1, which is not among the resources; check its kind, name and namespace"},
	{regexp.MustCompile(`multiple matches for Id ` + objectID), "a patch for $1 fits several objects; give it a namespace or a target"},
	{regexp.MustCompile(`(\w+) operation does not apply: [a-z ]+: \\*"?` + fieldPath),
		"a JSON patch cannot $1 $2, because the object lacks that path; correct the path"},
	{regexp.MustCompile(`testing value ` + fieldPath + ` failed`), "a JSON patch's test of $1 failed; correct the patch or the object"},
	{regexp.MustCompile(`invalid index referenced`), "a JSON patch names a list item that does not exist; correct the index"},
	{regexp.MustCompile(`must specify a target for|must specify the target name`), "a JSON patch has no target; add one"},
	{regexp.MustCompile(`unable to parse SM or JSON patch`),
		"a patch is neither an object with kind and metadata.name nor a list of operations; correct it"},
	{regexp.MustCompile(`must specify one of patch and path|patch and path can't be set`),
		"an item of patches needs either patch or path; give it exactly one"},
	{regexp.MustCompile(`Multiple Strategic-Merge Patches in one`), "a patch with a target holds several documents; split it"},
	{regexp.MustCompile(`does not exist; cannot merge or replace`),
		"a generator merges into or replaces an object that no base has; check its name and namespace, or remove its behavior"},
	{regexp.MustCompile(`behavior must be merge or replace`),
		"a generator makes an object that already exists; set its behavior to merge or replace"},
	{regexp.MustCompile(`illegally repeats the key`), "a generator sets one key twice; remove one"},
	{regexp.MustCompile(`invalid utf8 bytes`), "a generator's env file is not UTF-8; save it as UTF-8"},
	{regexp.MustCompile(`must have a name`), "a generator has no name; add one"},
	{regexp.MustCompile(`nothing selected by ` + objectID), "a replacement's source $1 is not among the resources; correct the selector"},
	{regexp.MustCompile(`multiple matches for selector ` + objectID),
		"a replacement's source $1 fits several objects; narrow the selector"},
	{regexp.MustCompile("fieldPath `" + fieldPath + "` is missing for replacement source"),
		"a replacement's source has no field $1; correct its fieldPath"},
	{regexp.MustCompile(`unable to find (?:or create )?field`),
		"a replacement's target lacks the field; correct its fieldPaths, or set options.create"},
	{regexp.MustCompile(`options.index \d+ is out of bounds`), "a replacement's options.index is past the end of the value; correct it"},
	{regexp.MustCompile(`resource with name ([\w.-]+) does not match a config`),
		"replicas names $1, which is not a workload here; correct the name"},
	{regexp.MustCompile(`found multiple possible referrals`),
		"a reference by name fits several objects; give them different names or namespaces"},
	{regexp.MustCompile(`cannot be mapped to a field|field specified in var|resId matches for var`),
		"an item of vars does not lead to exactly one field; correct it"},
	{regexp.MustCompile(`expected kind '?Component`), "an item of components is not a Component; move it to resources"},
	{regexp.MustCompile(`expected kind != '?Component`), "an item of resources is a Component; move it to components"},
	{regexp.MustCompile(`external plugins disabled|plugin load is disabled|unable to load builtin|--enable-helm`),
		"plugins and functions are not supported; use built-in generators and transformers, and helmCharts for a chart"},
	{regexp.MustCompile(`kustomization.yaml is empty`), "the kustomization is empty; list its resources, or write resources: []"},
	{regexp.MustCompile(`invalid document separator`), "a manifest has text after ---; move it to the next line"},
	{regexp.MustCompile(`unknown anchor`),
		"a manifest uses an anchor from an earlier document, which kustomize does not allow; define it again"},
	{regexp.MustCompile(`empty item at`), "a manifest has an empty list item; remove the stray hyphen"},
	{regexp.MustCompile(`OpenAPI version is not built in`), "openapi.version is not one that kustomize has; remove it"},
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
	unknownField  = regexp.MustCompile(`json: unknown field "([A-Za-z]{1,40})"`)
	mistypedField = regexp.MustCompile(`into Go struct field \w*\.([\w.]+) of type`)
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
