// Package render turns a folder of a snapshot into Kubernetes objects: with
// kustomize if it holds a kustomization, with Helm if it is a chart, and otherwise
// from its YAML and JSON files.
//
// Repository content is untrusted, so it is parsed in worker processes of the
// calling program, which must call [ServeIfWorker] first. A worker has no
// environment and reads only what its parent hands it. The parent records those
// reads as [Inputs], which tell whether a later commit needs a new render.
//
// A Renderer keeps its last result for each large path, up to a fixed total, and
// renders again only the files and the parts of a kustomization that have changed.
//
// Errors and notes name files, lines, keys and objects, but quote no other value. Only a
// chart's own messages may, with what is known to be sensitive masked.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/source"
)

const (
	defaultWorkers     = 2
	defaultTimeout     = 3 * time.Minute
	defaultMemoryBytes = 1 << 30
	defaultMaxObjects  = 100_000
)

// ErrMissing is wrapped by the error for a path whose folder is not in the snapshot.
var ErrMissing = errors.New("the folder does not exist")

// ErrEncrypted is wrapped by the error of a render that was not to decrypt, and could not do without.
var ErrEncrypted = errors.New("it cannot be rendered without decrypting")

var errClosed = errors.New("the renderer is closed")

// Options configures a Renderer. A zero field takes its default.
type Options struct {
	// Workers is how many renders run at once; the default is 2. Up to four
	// more may start while others have run for over a second.
	Workers int
	// Timeout caps one render, without its wait for a worker. The default is 3 minutes.
	Timeout time.Duration
	// MemoryBytes caps each worker. The default is 1 GiB.
	MemoryBytes int64
	// MaxObjects caps the objects of one path. The default is 100,000.
	MaxObjects int
	// AllowRemote lists the URL prefixes from which files, bases and charts may
	// be taken. Without it, nothing is fetched.
	AllowRemote []string
	// Offline fetches nothing. A render then gives what it can without, and lists the rest in its Needs.
	Offline bool
	// CacheDir keeps what was fetched. The default is a temporary folder that Close removes.
	CacheDir string
	// RegistryConfig is a Docker config.json, whose credentials go to the chart repositories that it names.
	RegistryConfig []byte
	// RegistryConfigFunc, if set, replaces RegistryConfig for one that changes. It is called for each login.
	RegistryConfigFunc func() []byte
	// AgeKeys decrypt files that SOPS encrypted.
	AgeKeys []AgeKey
	// ServiceKeys are the only keys of AWS, Google, Azure and Vault that are asked to decrypt. The credentials come from the environment.
	ServiceKeys []ServiceKey
}

// ServiceKey is a key for SOPS in a key service.
type ServiceKey struct {
	// Name is an ARN, a resource ID or a URL, as sops takes it.
	Name string
	// Paths is as for an AgeKey.
	Paths string
}

// AgeKey is a key for SOPS.
type AgeKey struct {
	// File is the content of a key file, as age-keygen writes it.
	File []byte
	// FileFunc, if set, replaces File for one that changes. It is called for each render that decrypts.
	FileFunc func() []byte
	// Paths is a folder, or a pattern of folders, in or below which a Request's Path must be. Empty is for all.
	Paths string
}

// Helm says which chart a path renders, and with which values. Files are named from the path's folder.
type Helm struct {
	// ReleaseName defaults to the folder's name. Chart is a name in Repo or, without that, a folder; it defaults to the path's own.
	ReleaseName, Chart, Repo, Version string
	ValuesFiles                       []string
	// Values is JSON or YAML, and wins over the files.
	Values []byte
	// Random values that are kept from render to render are made anew for another Generation,
	// and certificates also for another CertificateGeneration.
	Generation, CertificateGeneration string
}

// Request names what to render.
type Request struct {
	// Path is a slash-separated folder of the repository; "." is its root.
	Path string
	// Type is "kustomize", "helm", "plain", or empty to detect it.
	Type string
	// Skip lists files and folders, from the repository's root, that a plain folder leaves out.
	Skip []string
	// Namespace is that of a chart's release; the default is "default".
	Namespace string
	Helm      Helm
	// NotPlain, unless empty, is the error of a path that turns out to be a plain folder.
	NotPlain string
	// Recipe is for Holdfast's engine. It takes the place of Type and Helm, and Path is then only a name.
	Recipe *recipe.Recipe
	// Confinement is for Holdfast's engine. It limits what the path of one team may decrypt.
	Confinement sops.Confinement
	// Surroundings is for Holdfast's engine. Without it, a chart is rendered as by helm template.
	Surroundings build.Surroundings
}

// Result is the outcome of a render. After an error, only Inputs, Needs and Revisions are set.
type Result struct {
	Objects []Object
	// Notes are remarks that do not stop a render, such as a skipped file.
	Notes  []string
	Inputs Inputs
	// Needs lists, in order, the URLs that an offline render did not fetch.
	Needs []string
	// Revisions and Details are for Holdfast's engine.
	Revisions []recipe.Revision
	Details   build.Details
}

// Object is one rendered object.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	// File is the repository's file that declares the object. For a generated
	// or remote object, that is a kustomization.
	File string
	// Line is 0 if unknown.
	Line int
	// JSON is compact, with sorted keys. It must not be changed, as a later render may return the same bytes.
	JSON []byte
}

// Renderer renders paths. It is safe for concurrent use.
type Renderer struct {
	options Options
	pool    *pool
	remotes *remotes
	keys    *keyring
	shelf   shelf
	// partSize is smaller in tests.
	partSize int
	// lifetime ends at Close.
	lifetime context.Context
	end      context.CancelFunc
}

// New returns a Renderer. It starts workers when they are needed.
func New(options Options) *Renderer {
	options.Workers = positiveOr(options.Workers, defaultWorkers)
	options.Timeout = positiveOr(options.Timeout, defaultTimeout)
	options.MemoryBytes = positiveOr(options.MemoryBytes, defaultMemoryBytes)
	options.MaxObjects = positiveOr(options.MaxObjects, defaultMaxObjects)
	r := &Renderer{options: options, pool: newPool(options.Workers), remotes: newRemotes(options.AllowRemote, options.CacheDir)}
	r.keys, r.remotes.registryConfig = newKeyring(options), current(options.RegistryConfig, options.RegistryConfigFunc)
	r.partSize = partSize
	r.lifetime, r.end = context.WithCancel(context.Background())
	return r
}

// BorrowFrom is for Holdfast's engine, and must come before the first render. It lets that of a large path
// start from what the other Renderer has kept of it, but for all that was made from decrypted files.
func (r *Renderer) BorrowFrom(other *Renderer) { r.shelf.lender = &other.shelf }

func positiveOr[T ~int | ~int64](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

// Close fails the renders in progress and returns once every worker has exited.
func (r *Renderer) Close() {
	r.end()
	r.pool.close()
	r.remotes.close()
}

// Render returns the objects of one path, or an error that lists its problems,
// one a line. It never returns part of a path.
func (r *Renderer) Render(ctx context.Context, snapshot *source.Snapshot, request Request) (Result, error) {
	if request.Path = path.Clean(request.Path); !fs.ValidPath(request.Path) {
		return Result{}, textfile.Problemf(request.Path, 0, "the path leaves the repository; write it from the repository's root")
	}
	name, host := terminal.OneLine(request.Path), newHost(snapshot, r.remotes)
	host.cluster, host.substitute, host.unwrap = request.Surroundings.Cluster, request.Surroundings.Substitute, r.keys.unwrapFor(request)
	host.offline, host.keysMayChange = r.options.Offline, r.keys.mayChange
	if request.needsFolder() && host.locate(ctx, build.Place{Name: request.Path}).Kind == build.Absent {
		return Result{Inputs: host.inputs()}, fmt.Errorf("%s: %w; correct the path, or remove it from the configuration", name, ErrMissing)
	}

	slot := slotOf(request)
	earlier := r.shelf.take(slot)
	host.earlier = earlier.record
	outcome, err := r.run(ctx, host, job{
		Build: build.Job{
			Path: request.Path, Type: request.Type, Skip: request.Skip, MaxObjects: r.options.MaxObjects,
			Namespace: cmp.Or(request.Namespace, "default"), Helm: build.Helm(request.Helm),
			NotPlain: request.NotPlain, Namespaces: request.Confinement.Namespaces,
			NoDecrypt: request.Surroundings.NoDecrypt, Comparing: request.Surroundings.Comparing,
			ListValues: request.Surroundings.ListValues,
			Recipe:     withoutKeys(request.Recipe), Offline: r.options.Offline,
			PartSize: r.partSize, Earlier: earlier.offer(),
		},
		MemoryBytes: r.options.MemoryBytes, Foreseen: host.foresee(earlier.record),
	})
	if err != nil && host.whole != "" && ctx.Err() == nil {
		return Result{}, fmt.Errorf("%s: %w\n%[1]s: the kustomization could not be built in parts, as %[3]s", name, err, host.whole)
	} else if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	result := Result{
		Inputs: host.inputs(), Needs: slices.Sorted(maps.Keys(host.needs)), Revisions: host.sortedRevisions(), Details: outcome.Details,
	}
	if outcome.Problems != "" && outcome.Details.NeedsKeys {
		return result, fmt.Errorf("%w: %s", ErrEncrypted, outcome.Problems)
	} else if outcome.Problems != "" {
		if host.askedCluster {
			result.Inputs = Inputs{} // What the chart missed may yet come.
		}
		return result, errors.New(outcome.Problems)
	}
	next, err := earlier.complete(outcome)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	next.slot, next.record = slot, new(host.record)
	r.shelf.put(next)
	result.Notes = outcome.Notes
	result.Objects = make([]Object, len(next.objects))
	for i, o := range next.objects {
		result.Objects[i] = Object{o.APIVersion, o.Kind, o.Namespace, o.Name, o.File, o.Line, o.JSON}
	}
	return result, nil
}

// needsFolder reports whether Path must be a folder, which for a recipe means that it is that of a root.
func (request Request) needsFolder() bool {
	if request.Recipe == nil {
		return request.Helm.Chart == "" && request.Type != "helm-release"
	}
	return slices.ContainsFunc(request.Recipe.Parts, func(p recipe.Part) bool {
		return p.Source.Kind == recipe.ThisRepository && build.FromRoot(p.Folder) == request.Path
	})
}

// withoutKeys returns what a worker may know of a recipe.
func withoutKeys(r *recipe.Recipe) *recipe.Recipe {
	if r != nil {
		r = new(*r)
		r.Keys = nil
	}
	return r
}

// run gives a job to a worker. An error means that the job did not finish.
func (r *Renderer) run(ctx context.Context, host *host, job job) (*build.Output, error) {
	if r.lifetime.Err() != nil {
		return nil, errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.lifetime, func() { cancel(errClosed) })()

	worker, release, err := r.pool.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	ctx, stop := context.WithTimeoutCause(ctx, r.options.Timeout,
		fmt.Errorf("rendering took longer than %s; split the path, or raise --render-timeout", r.options.Timeout))
	defer stop()
	return worker.run(ctx, job, host)
}
