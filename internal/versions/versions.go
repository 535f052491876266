// Package versions chooses among the versions of a chart, or the tags of a repository.
package versions

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// IsExact reports whether a text is a whole version, with or without a leading v.
func IsExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

// Newest returns the highest of the names within a range. The empty range has all but the pre-releases.
// An underscore in a name is read as the plus sign that an OCI tag cannot hold.
func Newest(names []string, within string) (string, error) {
	within = cmp.Or(within, "*")
	constraint, err := semver.NewConstraint(within)
	if err != nil {
		return "", fmt.Errorf("%q is no version or range of versions; write one like 1.2.3, 1.x or >=1.2.0", within)
	}
	var chosen string
	var highest *semver.Version
	for _, name := range names {
		version, err := semver.NewVersion(strings.ReplaceAll(name, "_", "+"))
		// Among equal versions the name decides, so that the order of a listing does not.
		if err == nil && constraint.Check(version) && (highest == nil || cmp.Or(version.Compare(highest), cmp.Compare(name, chosen)) > 0) {
			chosen, highest = name, version
		}
	}
	if highest == nil {
		return "", fmt.Errorf("no version is within %q; publish one, or widen the range", within)
	}
	return chosen, nil
}

// NewestTag is Newest as Flux does it for tags: among those that are whole versions, and match a regular expression.
func NewestTag(tags []string, within, filter string) (string, error) {
	pattern, err := regexp.Compile(filter)
	if err != nil {
		return "", fmt.Errorf("the filter %q is no regular expression; correct it", filter)
	}
	return Newest(slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
		return !pattern.MatchString(tag) || !IsExact(strings.ReplaceAll(tag, "_", "+"))
	}), within)
}
