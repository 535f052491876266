package build

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/sops"
)

// treePrefix starts every path that kustomize sees.
const treePrefix = "/tree"

// repositoryTree follows treePrefix for the repository and a recipe's sources, and not for a remote base. Kustomize opens what a
// built-in plugin's settings name, and does not say for whom, so a remote base must be unable to spell the way here.
var repositoryTree = rand.Text()

func virtualPath(place Place) string {
	if place.Tree <= 0 {
		return path.Join(treePrefix+repositoryTree+strconv.Itoa(place.Tree), place.Name)
	}
	return path.Join(treePrefix+strconv.Itoa(place.Tree), place.Name)
}

func placeOf(virtual string) (Place, bool) {
	rest, ok := strings.CutPrefix(path.Clean(virtual), treePrefix)
	number, name, _ := strings.Cut(rest, "/")
	number, isOwn := strings.CutPrefix(number, repositoryTree)
	tree, err := strconv.Atoi(number)
	return Place{tree, path.Clean(name)}, ok && err == nil && isOwn == (tree <= 0)
}

// relativePath leads from one folder to another by way of the virtual root.
func relativePath(from, to Place) string {
	return path.Join(strings.Repeat("../", strings.Count(virtualPath(from), "/")), virtualPath(to))
}

// serve returns what kustomize gets for an input.
func (k *kustomizer) serve(in *input) ([]byte, error) {
	switch {
	case in == nil:
		return nil, fs.ErrPermission
	case (in.text == nil || in.generatorInput) && bytes.Contains(in.data, []byte(sops.CipherMark)):
		k.problems.Addf(in.label, 0, encrypted)
		return nil, fs.ErrPermission
	}
	return in.served(), nil
}

// fileSystem is kustomize's read-only view of the trees.
type fileSystem struct {
	parts.ReadOnly
	k *kustomizer
}

func (f fileSystem) locate(name string) Answer {
	place, ok := placeOf(name)
	if !ok {
		return Answer{Kind: Absent}
	}
	return f.k.locate(place)
}

func (f fileSystem) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	found := f.locate(name)
	virtual := virtualPath(found.Place)
	if found.Kind == Folder {
		return filesys.ConfirmedDir(virtual), "", nil
	}
	if found.Kind == File {
		return filesys.ConfirmedDir(path.Dir(virtual)), path.Base(virtual), nil
	}
	return "", "", fs.ErrNotExist
}

func (f fileSystem) ReadFile(name string) ([]byte, error) {
	found := f.locate(name)
	if found.Kind != File {
		return nil, fs.ErrNotExist
	}
	return f.k.serve(f.k.file(found.Place))
}

func (f fileSystem) IsDir(name string) bool { return f.locate(name).Kind == Folder }

func (f fileSystem) Exists(name string) bool { return f.IsDir(name) || f.locate(name).Kind == File }

// running is the build in progress, for the transport, which kustomize reaches through a global.
var running *kustomizer

// Confine takes the network from this process's default HTTP client, which
// kustomize uses for any URL. Requests go to the running build's Host instead.
func Confine() { http.DefaultTransport = transport{} }

type transport struct{}

func (transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if running == nil {
		return nil, fs.ErrPermission
	}
	data, err := running.serve(running.download(request.URL.String(), running.job.Path, 0))
	if err != nil {
		return nil, fmt.Errorf("not fetched: %w", err)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(data))}, nil
}
