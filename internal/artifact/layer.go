package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/build"
)

const maxUnpackedBytes = 256 << 20

var errNoArchive = errors.New("the artifact's layer is no tar archive; choose another layer, or push it with flux push artifact")

// layer holds the files of an OCI artifact. As in Flux, links are left out.
type layer struct {
	label string
	files map[string][]byte
	// folders holds the entries of each, and whether those are files.
	folders map[string]map[string]bool
}

// unpack reads a tar archive, which may be compressed. That of a chart has all in one folder, which stripFolder takes away.
func unpack(data []byte, label string, stripFolder bool) (*layer, error) {
	var stream io.Reader = bytes.NewReader(data)
	if inflated, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		stream = inflated
	}
	l := &layer{label: label, files: map[string][]byte{}, folders: map[string]map[string]bool{".": {}}}
	archive, room := tar.NewReader(stream), int64(maxUnpackedBytes)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return l, nil
		} else if err != nil {
			return nil, errNoArchive
		}
		name := path.Clean(strings.TrimLeft(header.Name, "/"))
		if _, inside, _ := strings.Cut(name, "/"); stripFolder {
			name = path.Clean(inside)
		}
		const headerBytes = 512
		switch room -= headerBytes + min(header.Size, maxUnpackedBytes); {
		case room < 0:
			return nil, fmt.Errorf("the artifact unpacks to more than %d MiB; split it", maxUnpackedBytes>>20)
		case !fs.ValidPath(name):
			return nil, errors.New("a name in the artifact leads out of it; pack it again")
		case header.Typeflag == tar.TypeDir:
			l.enter(name, false)
		case header.Typeflag == tar.TypeReg:
			if l.files[name], err = io.ReadAll(archive); err != nil {
				return nil, errNoArchive
			}
			l.enter(name, true)
		}
	}
}

func (l *layer) enter(name string, isFile bool) {
	if !isFile && l.folders[name] == nil {
		l.folders[name] = map[string]bool{}
	}
	if name != "." {
		l.enter(path.Dir(name), false)
		l.folders[path.Dir(name)][path.Base(name)] = isFile
	}
}

func (l *layer) find(verb build.Verb, name string) build.Answer {
	answer := build.Answer{Place: build.Place{Name: name}, Origin: build.Origin{Source: l.label, Name: name}}
	if entries, isFolder := l.folders[name]; isFolder {
		answer.Kind = build.Folder
		for _, entry := range slices.Sorted(maps.Keys(entries)) {
			if verb == build.ListAll || verb == build.List && (!entries[entry] || build.Matters(entry)) {
				answer.Entries = append(answer.Entries, build.Entry{Name: entry, Regular: entries[entry]})
			}
		}
	} else if data, isFile := l.files[name]; isFile {
		answer.Kind, answer.Data = build.File, data
	}
	return answer
}
