package render

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/source"
)

const maxLinks = 40

// location is where a name leads once its symbolic links are followed.
type location struct {
	kind    build.Kind
	name    string
	refusal string
	// submodule is set where name is one, and below is what remains to be followed in it.
	submodule source.Submodule
	below     string
}

// isDirect reports whether the name leads to itself or to nothing, and so not to a link's target or into a submodule.
func (l location) isDirect(name string) bool {
	return l == location{kind: l.kind, name: name} || l == location{kind: build.Absent}
}

func refused(format string, args ...any) (location, error) {
	return location{kind: build.Refused, refusal: fmt.Sprintf(format, args...)}, nil
}

// locate follows links itself, because kustomize resolves ".." against a
// folder's real name, which a Snapshot does not tell. An error means that the
// snapshot could not be read.
func locate(snapshot *source.Snapshot, name string) (location, error) {
	found := location{kind: build.Folder, name: "."}
	rest := strings.Split(name, "/")
	own := len(rest) // how many of the last elements come from name, not from a link
	var link string
	for links := 0; len(rest) > 0; {
		element, fromLink := rest[0], len(rest) > own
		rest = rest[1:]
		own = min(own, len(rest))

		next := path.Join(found.name, element)
		if !fs.ValidPath(next) {
			return refused("the symbolic link %s leaves the repository; point it inside", link)
		}
		info, err := snapshot.Lstat(next)
		absent := found.kind != build.Folder || errors.Is(err, fs.ErrNotExist)
		switch {
		case absent && fromLink:
			return refused("the symbolic link %s points to nothing; correct or remove it", link)
		case absent:
			return location{kind: build.Absent}, nil
		case err != nil:
			return location{}, err
		case info.IsDir():
			found.name = next
		case info.Mode().IsRegular():
			found = location{kind: build.File, name: next}
		case info.Mode()&fs.ModeSymlink == 0:
			submodule, err := snapshot.Submodule(next)
			if err != nil {
				return refused(badSubmodule, next, err)
			}
			return location{kind: build.Folder, name: next, submodule: submodule, below: strings.Join(rest, "/")}, nil
		default:
			link = next
			if links++; links > maxLinks {
				return refused("the symbolic link %s is part of a loop; remove it", link)
			}
			target, err := snapshot.ReadLink(link)
			if err != nil {
				return location{}, err
			}
			if path.IsAbs(target) {
				return refused("the symbolic link %s leaves the repository; give it a relative target", link)
			}
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return found, nil
}
