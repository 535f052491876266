// Package jsonnet evaluates Jsonnet as Argo CD does, with no way to a file but the one that its caller gives.
package jsonnet

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/google/go-jsonnet"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// Read returns a file by its name from the source's root, or fs.ErrNotExist.
type Read func(name string) ([]byte, error)

// Evaluate returns the JSON of a file in an application's folder. Its error is one line.
func Evaluate(file, folder string, options recipe.Jsonnet, read Read) (string, error) {
	vm := jsonnet.MakeVM()
	vm.SetTraceOut(io.Discard)
	vm.ErrorFormatter.SetMaxStackTraceSize(2)
	for _, variable := range options.ExtVars {
		if variable.Code {
			vm.ExtCode(variable.Name, variable.Value)
		} else {
			vm.ExtVar(variable.Name, variable.Value)
		}
	}
	for _, argument := range options.TLAs {
		if argument.Code {
			vm.TLACode(argument.Name, argument.Value)
		} else {
			vm.TLAVar(argument.Name, argument.Value)
		}
	}
	libraries := append([]string{folder}, options.Libs...)
	slices.Reverse(libraries)
	vm.Importer(&importer{read: read, libraries: libraries, known: map[string]jsonnet.Contents{}})
	text, err := vm.EvaluateFile(file)
	if err != nil {
		return "", errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return text, nil
}

type importer struct {
	read Read
	// libraries are searched in order, after the folder of the importing file.
	libraries []string
	// known is needed because the interpreter insists on the same value for each import of a file.
	known map[string]jsonnet.Contents
}

func (i *importer) Import(from, imported string) (jsonnet.Contents, string, error) {
	for _, folder := range append([]string{path.Dir(from)}, i.libraries...) {
		name := path.Join(strings.TrimLeft(folder, "/"), imported)
		if path.IsAbs(imported) || !fs.ValidPath(name) {
			continue
		}
		if contents, known := i.known[name]; known {
			return contents, name, nil
		}
		data, err := i.read(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return jsonnet.Contents{}, "", err
		}
		i.known[name] = jsonnet.MakeContentsRaw(data)
		return i.known[name], name, nil
	}
	return jsonnet.Contents{}, "", errors.New("the import " + imported + " is not in the repository; commit it, or list its folder in libs")
}
