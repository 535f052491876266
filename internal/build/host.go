package build

import (
	"context"
	"path"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/sops"
)

// Host answers a build's questions. It is the build's only view of the world.
type Host func(Question) Answer

// Question asks about a Place, or for Download, Probe and Clone about a URL.
type Question struct {
	Verb  Verb
	Place Place
	URL   string
	// Archive is for Chart, Demand for Unwrap, and Object for Lookup.
	Archive Archive
	Demand  sops.Demand
	Object  Reference
	Text    string
	// Release is for Revision.
	Release Release
	// Source and Form are for Open. Source is also set for the Index, Tags and Chart of a recipe.
	Source *recipe.Source
	Form   Form
}

// Form says how a source is wanted.
type Form int

// The forms.
const (
	AsItIs Form = iota
	// AsFlux is without the files that Flux ignores.
	AsFlux
	// Packed is the layer of an OCI artifact, as a File.
	Packed
)

// Archive names a chart in a chart repository.
type Archive struct {
	Repo, Name, Version string
	// URL and Digest are from the index of an HTTP repository. Without them, only the cache is asked.
	URL, Digest string
}

// Reference names an object or, without a name, a list of them.
type Reference struct{ APIVersion, Kind, Namespace, Name string }

// Release is one use of a chart.
type Release struct {
	// Name is "namespace/name", and Source a digest of the chart and its values.
	Name, Source string
	// Told is the answer that the chart got.
	Told helm.Revision
}

// Cluster is what the charts of one path may learn from outside the repository.
type Cluster interface {
	Capabilities(context.Context) (helm.Capabilities, error)
	// Lookup returns JSON, or nil for what does not exist.
	Lookup(context.Context, Reference) ([]byte, error)
	Generated(context.Context) ([]helm.Value, error)
}

// Counter is a Cluster that counts the revisions of releases.
type Counter interface {
	Revision(context.Context, Release) (helm.Revision, error)
}

// RevisionIn is a first install in a cluster that is no Counter.
func RevisionIn(ctx context.Context, cluster Cluster, release Release) (helm.Revision, error) {
	if counter, counts := cluster.(Counter); counts {
		return counter.Revision(ctx, release)
	}
	return helm.Revision{}, nil
}

// Surroundings says for what a path is rendered.
type Surroundings struct {
	// Cluster is nil where there is none.
	Cluster Cluster
	// Substitute replaces the cluster's variables in Helm values. Without it, they stay as they are.
	Substitute func(string) (string, error)
	// NoDecrypt puts stand-ins where values would be decrypted, and has lookup find nothing.
	NoDecrypt bool
	// Comparing is for a chart that someone else deployed, whose random values are not known.
	Comparing bool
	// ListValues asks for Details.Values.
	ListValues bool
}

// Verb says what a Question wants.
type Verb int

// Read and List answer as Locate does, and add Data or Entries.
const (
	Locate Verb = iota
	Read
	List
	Download
	// Probe is a Download that is expected to fail if the URL is a Git repository.
	Probe
	Clone
	// ListAll is List with the files that are no manifests.
	ListAll
	// Index is a Download that serves a pinned Chart, and so makes no render go out of date.
	Index
	Chart
	// Unwrap opens the data key of a SOPS file.
	Unwrap
	// These answer with JSON from the Cluster, or with Absent.
	Capabilities
	Lookup
	Generated
	Revision
	// Substitute replaces the cluster's variables in Text.
	Substitute
	// Open answers with the root Folder of a Source, and its Revision.
	Open
	// Commit answers with the Revision of the repository, on which the build then depends.
	Commit
	// Tags answers with those of the OCI repository at URL, in JSON.
	Tags
	// Stamp is Read for the Hash alone.
	Stamp
	// Whole tells in Text why a large kustomization is about to be built whole, which may not end in time.
	Whole
)

// Place is a clean, relative name in a tree. Tree 0 is the repository; those
// above it are remote bases, and those below it are the sources of a recipe.
type Place struct {
	Tree int
	Name string
}

func (p Place) join(name string) Place { return Place{p.Tree, path.Join(p.Name, name)} }

// within reports whether p is folder or lies below it.
func (p Place) within(folder Place) bool {
	return p.Tree == folder.Tree && (folder.Name == "." || p.Name == folder.Name || strings.HasPrefix(p.Name, folder.Name+"/"))
}

// Answer says what is at a place.
type Answer struct {
	Kind Kind
	// Place is free of symbolic links.
	Place   Place
	Data    []byte
	Entries []Entry
	// Hash, unless empty, is the same only for files with the same Data.
	Hash string
	// Refusal reads "cause; next step". For what is Absent, it may go on from the name to say why.
	Refusal string
	// Origin and Linked, which says that a symbolic link led here, are set in the source of a recipe.
	Origin Origin
	Linked bool
	// Revision is the hash of a commit or a manifest. IsChart says that an OCI layer is a Helm chart.
	Revision string
	IsChart  bool
}

// Origin is where something in the source of a recipe really lies.
type Origin struct {
	// Source is a URL without credentials, or empty for the repository.
	Source, Name string
}

// Kind is what a name leads to.
type Kind int

// The kinds.
const (
	Absent Kind = iota
	File
	Folder
	Refused
)

// Entry is an item of a folder.
type Entry struct {
	Name string
	// Regular is false for folders, links and submodules.
	Regular bool
}
