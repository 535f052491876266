package plan

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// An object may have thousands of differences, and a commit as many. These sets match the two without trying every pair.

// pathSet holds paths by their printed form, which a key and a list item may share.
type pathSet map[string][]fields.Path

func pathsOf(differences []fields.Difference, chosen func(fields.Difference) bool) pathSet {
	set := pathSet{}
	for _, difference := range differences {
		if chosen(difference) {
			set.add(difference.Path)
		}
	}
	return set
}

func (s pathSet) add(path fields.Path) {
	name := path.String()
	s[name] = append(s[name], path)
}

func (s pathSet) has(path fields.Path) bool {
	return len(s) > 0 && slices.ContainsFunc(s[path.String()], path.Is)
}

// covers reports whether the set has the path or one above it.
func (s pathSet) covers(path fields.Path) bool {
	for depth := range len(path) + 1 {
		if s.has(path[:depth]) {
			return true
		}
	}
	return false
}

// fieldNames holds the fields that a record lists, and those that hold one of them.
type fieldNames struct{ listed, holders map[string]bool }

func namesOf(listed []string) fieldNames {
	if len(listed) == 0 {
		return fieldNames{}
	}
	names := fieldNames{listed: make(map[string]bool, len(listed)), holders: map[string]bool{}}
	for _, name := range listed {
		names.listed[name] = true
		for _, holder := range holdersOf(name) {
			names.holders[holder] = true
		}
	}
	return names
}

// holdersOf cuts a printed path short before each of its steps.
func holdersOf(name string) (holders []string) {
	for i := range len(name) {
		if name[i] == '.' || name[i] == '[' {
			holders = append(holders, name[:i])
		}
	}
	return holders
}

// concerns reports whether one of the listed fields is the field, a part of it, or what holds it.
func (n fieldNames) concerns(field fields.Path) bool {
	if len(n.listed) == 0 {
		return false
	}
	name, isListed := field.String(), func(name string) bool { return n.listed[name] }
	return isListed(everything) || isListed(name) || n.holders[name] || slices.ContainsFunc(holdersOf(name), isListed)
}
