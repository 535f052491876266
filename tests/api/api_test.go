// Package api pins what the public Go packages export.
package api

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/holdfast-gitops/holdfast/"
	golden = "testdata/api.golden"
)

var (
	public = []string{module + "inventory", module + "render", module + "source", module + "sync", module + "webhook"}
	update = flag.Bool("update", false, "rewrite "+golden)
)

func TestExportedNamesAndSignaturesStayTheSame(t *testing.T) {
	api := &listing{seen: map[*types.TypeName]bool{}}
	for _, pkg := range load(t) {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				api.declare(object)
			}
		}
	}
	slices.Sort(api.lines)
	got := strings.Join(api.lines, "\n") + "\n"
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(got), 0o644))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	require.Equal(t, string(want), got,
		"a line may be added, but not changed or removed; record additions with go test ./tests/api -update")
}

// load reads the compiler's export data, which is in the build cache and so costs no type checking.
func load(t *testing.T) (packages []*types.Package) {
	list := exec.Command("go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}}\t{{.Dir}}\t{{.Export}}"}, public...)...)
	list.Stderr = t.Output()
	out, err := list.Output()
	require.NoError(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		exports[columns[0]] = columns[2]
		if strings.HasPrefix(columns[0], module) {
			// Go reuses a test's result until a file or folder that the test itself opened has changed.
			_, err := os.ReadDir(columns[1])
			require.NoError(t, err)
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range public {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// listing has a line for each name, field and method that another module can reach. That includes those of
// the internal types in public signatures. They are listed as internal.NAME, so they may move between packages.
type listing struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func (l *listing) add(format string, args ...any) {
	l.lines = append(l.lines, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func isInternal(pkg *types.Package) bool {
	return pkg != nil && strings.HasPrefix(pkg.Path(), module+"internal/")
}

func qualifier(pkg *types.Package) string {
	if isInternal(pkg) {
		return "internal"
	}
	return strings.TrimPrefix(pkg.Path(), module)
}

func (l *listing) declare(object types.Object) {
	name := qualifier(object.Pkg()) + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		l.add("%s const %s = %s", name, l.describe(object.Type()), object.Val().ExactString())
	case *types.Var:
		l.add("%s var %s", name, l.describe(object.Type()))
	case *types.TypeName:
		if object.IsAlias() {
			l.add("%s = %s", name, l.describe(types.Unalias(object.Type())))
		} else {
			l.declareType(name, object.Type())
		}
	default:
		l.add("%s %s", name, l.describe(object.Type()))
	}
}

func (l *listing) declareType(name string, t types.Type) {
	if structure, ok := t.Underlying().(*types.Struct); ok {
		l.add("%s struct", name)
		for i := range structure.NumFields() {
			if field := structure.Field(i); field.Embedded() {
				l.add("%s embeds %s %s", name, l.describe(field.Type()), structure.Tag(i))
			} else if field.Exported() {
				l.add("%s.%s %s %s", name, field.Name(), l.describe(field.Type()), structure.Tag(i))
			}
		}
	} else {
		l.add("%s type %s", name, l.describe(t.Underlying()))
	}
	ofValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method := selection.Obj(); method.Exported() {
			receiver := "pointer"
			if ofValue.Lookup(method.Pkg(), method.Name()) != nil {
				receiver = "value"
			}
			l.add("%s.%s %s method %s", name, method.Name(), receiver, l.describe(method.Type()))
		}
	}
}

// describe spells a type without the names of parameters, and declares the internal types in it.
func (l *listing) describe(t types.Type) string {
	switch t := t.(type) {
	case *types.Pointer:
		return "*" + l.describe(t.Elem())
	case *types.Slice:
		return "[]" + l.describe(t.Elem())
	case *types.Map:
		return "map[" + l.describe(t.Key()) + "]" + l.describe(t.Elem())
	case *types.Signature:
		return strings.TrimSuffix("func"+l.describeAll(t.Params(), t.Variadic())+" "+l.describeAll(t.Results(), false), " ()")
	case *types.Alias:
		if isInternal(t.Obj().Pkg()) {
			return l.describe(t.Rhs())
		}
	case *types.Named:
		if isInternal(t.Obj().Pkg()) && !l.seen[t.Obj()] {
			l.seen[t.Obj()] = true
			l.declare(t.Obj())
		}
	}
	return types.TypeString(t, qualifier)
}

func (l *listing) describeAll(tuple *types.Tuple, variadic bool) string {
	var described []string
	for variable := range tuple.Variables() {
		described = append(described, l.describe(variable.Type()))
	}
	if last := len(described) - 1; variadic {
		described[last] = "..." + strings.TrimPrefix(described[last], "[]")
	}
	return "(" + strings.Join(described, ", ") + ")"
}
