package unit

import (
	"errors"
	"io/fs"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// The errors of a World, for errors.Is.
var (
	// ErrNotFound says that neither Git nor the cluster has the object.
	ErrNotFound = errors.New("it is neither declared nor in the cluster")
	// ErrUnknown says that only a cluster or a key could tell, and that there is none. The reader goes on with stand-ins.
	ErrUnknown = errors.New("it cannot be read without a cluster or a key")
	// ErrNotFetched says that there is no network. The reader names the source in Needs.
	ErrNotFetched = errors.New("it is not fetched")
)

// World is what a reader may know while it reads one object.
type World interface {
	// Inherited returns the settings that a child starts from. They hold the root's plugins and the parent's account.
	Inherited() config.Path
	// Cluster is the one that is read for. Its name is empty where that is any cluster.
	Cluster() config.Cluster
	// Offline reports whether Secrets and ConfigMaps that Git lacks are unknown, so that an undefined variable is only a note.
	Offline() bool

	// Find returns an object that some path declares, if it is a reader's, a ConfigMap or a Secret.
	Find(kind schema.GroupKind, namespace, name string) (Object, bool)
	// List returns all those of a kind, by namespace and name. Secrets are left out unless the parent may read them.
	List(kind schema.GroupKind) []Object
	// Get is Find, and then asks the cluster with the parent's rights. A kind that the cluster lacks gives ErrNotFound.
	Get(kind schema.GroupKind, namespace, name string) (Object, error)
	// Data returns the content of a Secret or ConfigMap, from Git or else the cluster, with the rights of a child that names
	// the account, which may be zero. With ErrUnknown, it still has the keys of an encrypted Secret, with stand-ins.
	Data(kind schema.GroupKind, namespace, name string, account config.ServiceAccount) (Data, error)
	// Secrets returns those of a namespace that match a label selector, from Git and the cluster, with the parent's rights.
	// With ErrUnknown, it still has those from Git.
	Secrets(namespace, selector string) ([]Object, error)
	// IsClusterScoped asks the cluster, and then the declared CRDs. It fails with ErrUnknown or ErrNotFound if neither tells.
	IsClusterScoped(kind schema.GroupKind) (bool, error)
	// Execute runs Go templates in a confined worker.
	Execute(job gotemplate.Job) (gotemplate.Result, error)

	// IsOurs reports whether a Git URL, in any spelling, is that of this repository.
	IsOurs(url string) bool
	// Follows reports whether a branch, tag or commit of this repository stands for the commit that is read.
	// That holds for "" and HEAD, and for every name where it is not known what is followed.
	Follows(ref string) bool
	// Files returns the content of a source, or ErrNotFetched.
	Files(source recipe.Source) (fs.FS, error)
}

// Data is the content of a Secret or ConfigMap, decoded.
type Data struct {
	Values map[string][]byte
	// Sensitive says that the values which are used belong in the recipe's Sensitive.
	Sensitive bool
}
