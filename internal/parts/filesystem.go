package parts

import (
	"bytes"
	"errors"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// ReadOnly has the methods of a file system that a build does not need: it never writes, lists or streams.
type ReadOnly struct{}

func (ReadOnly) Create(string) (filesys.File, error)  { return nil, errors.ErrUnsupported }
func (ReadOnly) Open(string) (filesys.File, error)    { return nil, errors.ErrUnsupported }
func (ReadOnly) Mkdir(string) error                   { return errors.ErrUnsupported }
func (ReadOnly) MkdirAll(string) error                { return errors.ErrUnsupported }
func (ReadOnly) RemoveAll(string) error               { return errors.ErrUnsupported }
func (ReadOnly) WriteFile(string, []byte) error       { return errors.ErrUnsupported }
func (ReadOnly) ReadDir(string) ([]string, error)     { return nil, errors.ErrUnsupported }
func (ReadOnly) Glob(string) ([]string, error)        { return nil, errors.ErrUnsupported }
func (ReadOnly) Walk(string, filepath.WalkFunc) error { return errors.ErrUnsupported }

// overlaid is a file system with a part's own files.
type overlaid struct {
	filesys.FileSystem
	files map[string][]byte
	// forged says that a user's file could make up an object's history.
	forged bool
}

func (o *overlaid) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if name == scratch {
		return scratch, "", nil
	}
	return o.FileSystem.CleanedAbs(name)
}

func (o *overlaid) ReadFile(name string) (text []byte, err error) {
	text, isOwn := o.files[name]
	if !isOwn {
		text, err = o.FileSystem.ReadFile(name)
	}
	o.forged = o.forged || name != wrapperFile && name != standInsFile && forges(text, false)
	return text, err
}

var errForged = errors.New("a file holds kustomize's internal annotations")

// forges reports whether a text has one of kustomize's own annotations, besides the one that a chart's output needs.
func forges(text []byte, mayBeCharted bool) bool {
	count := bytes.Count(text, []byte(konfig.ConfigAnnoDomain))
	return count > 0 && (!mayBeCharted || count > bytes.Count(text, []byte(konfig.HelmGeneratedAnnotation)))
}
