package flux

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

const (
	// bootstrapName is the name and the namespace of the source that `flux bootstrap` and Flux Operator make of this repository.
	bootstrapName = "flux-system"
	// maxSources ends sources that include each other.
	maxSources = 200
)

var errTooManySources = fmt.Errorf("it is made of more than %d sources, or of sources that include each other; simplify them", maxSources)

// reference names a source, a Secret or a ConfigMap.
type reference struct{ kind, namespace, name string }

func (r reference) String() string { return r.kind + " " + r.namespace + "/" + r.name }

func (r reference) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: sourceGroup, Kind: r.kind}
}

func (r reference) isBootstrap() bool { return r.namespace == bootstrapName && r.name == bootstrapName }

// sourceSpec finds a source in Git, or else in the cluster.
func sourceSpec[T any](world unit.World, ref reference) (spec T, err error) {
	object, err := world.Get(ref.groupKind(), ref.namespace, ref.name)
	switch {
	case errors.Is(err, unit.ErrUnknown):
		return spec, errors.New("no path declares it; correct the reference, or declare it under an expanded path")
	case errors.Is(err, unit.ErrNotFound):
		return spec, fmt.Errorf("%w; correct the reference, or declare it under an expanded path", err)
	case err != nil:
		return spec, err
	}
	return specOf[T](object)
}

// files resolves a source that has files, of which those at the folder or pattern are wanted.
func (c *child) files(ref reference, wanted string) (source recipe.Source, err error) {
	if c.sources++; c.sources > maxSources {
		return source, errTooManySources
	}
	switch {
	case ref.kind == "" || ref.name == "":
		return source, errors.New("it needs a kind and a name; add them")
	case ref.kind == sourcev1.GitRepositoryKind:
		source, err = c.gitRepository(ref, wanted)
	case ref.kind == sourcev1.OCIRepositoryKind && ref.isBootstrap():
	case ref.kind == sourcev1.OCIRepositoryKind:
		source, err = c.ociRepository(ref)
	case ref.kind == sourcev1.ExternalArtifactKind:
		source, err = c.artifact(ref)
	default:
		return source, unsupported("the kind "+ref.kind, "use a GitRepository, an OCIRepository or an ArtifactGenerator")
	}
	if err != nil && !errors.Is(err, errTooManySources) {
		err = fmt.Errorf("%s: %w", ref, err)
	}
	return source, err
}

func (c *child) gitRepository(ref reference, wanted string) (source recipe.Source, err error) {
	if _, declared := c.world.Find(ref.groupKind(), ref.namespace, ref.name); ref.isBootstrap() && !declared {
		return source, nil
	}
	spec, err := sourceSpec[sourcev1.GitRepositorySpec](c.world, ref)
	isWanted := func(folder string) bool {
		return withinSource(folder) == "." || strings.HasPrefix(wanted+"/", withinSource(folder)+"/")
	}
	switch {
	case err != nil:
		return source, err
	case spec.RecurseSubmodules:
		return source, unsupported("spec.recurseSubmodules", "give each submodule a GitRepository, and list those under include")
	case len(spec.SparseCheckout) > 0 && !slices.ContainsFunc(spec.SparseCheckout, isWanted):
		return source, unsupported("spec.sparseCheckout without the folder "+wanted, "list that folder, or use ignore")
	}
	if !isThisRepository(ref, spec, c.world) || !ref.isBootstrap() && c.isOnAnotherBranch(gitRef(spec.Reference), wanted) {
		if spec.Verification != nil {
			c.refuseUnverified("spec.verify of " + ref.String())
		}
		source = recipe.Source{Kind: recipe.Git, URL: spec.URL, Ref: gitRef(spec.Reference), Interval: spec.Interval.Duration}
		source.Login, err = c.login(ref, access{spec.URL, spec.Provider, spec.ServiceAccountName, spec.SecretRef, nil, spec.ProxySecretRef})
		if err = cmp.Or(checkURL(spec.URL, "https", "http", "ssh"), err); err != nil {
			return recipe.Source{}, err
		}
	}
	c.readSuspension(ref, spec.Suspend)
	source.Ignore = ignoreOf(spec.Ignore)
	return c.withIncludes(source, ref.namespace, spec.Include)
}

// refuseUnverified keeps what should be signed from being deployed. To compare it does no harm.
func (c *child) refuseUnverified(field string) {
	c.ErrIfApplied = cmp.Or(c.ErrIfApplied, unsupported(field, "Holdfast checks no such signature, so pin a digest or a commit instead"))
}

// isThisRepository is false for another branch or tag of ours, which is fetched like any other source.
func isThisRepository(ref reference, spec sourcev1.GitRepositorySpec, world unit.World) bool {
	var name string
	if r := spec.Reference; r != nil {
		name = cmp.Or(r.Commit, strings.TrimPrefix(strings.TrimPrefix(r.Name, "refs/heads/"), "refs/tags/"), r.SemVer, r.Tag, r.Branch)
	}
	return ref.isBootstrap() || world.IsOurs(spec.URL) && world.Follows(name)
}

// isOnAnotherBranch serves offline, where the work tree stands for every branch. A folder that it lacks is then no mistake.
func (c *child) isOnAnotherBranch(ref recipe.Ref, folder string) bool {
	if !c.world.Offline() || ref == (recipe.Ref{Branch: "main"}) || ref == (recipe.Ref{Branch: "master"}) {
		return false
	}
	files, err := c.world.Files(recipe.Source{})
	if err != nil {
		return false
	}
	found, _ := fs.Glob(files, folder) // The render reports a bad pattern.
	return len(found) == 0
}

func gitRef(ref *sourcev1.GitRepositoryRef) recipe.Ref {
	if ref == nil || *ref == (sourcev1.GitRepositoryRef{}) {
		return recipe.Ref{Branch: "master"} // Flux does not ask for the default branch.
	}
	return recipe.Ref{Commit: ref.Commit, Name: ref.Name, SemVer: ref.SemVer, Tag: ref.Tag, Branch: ref.Branch}
}

func (c *child) withIncludes(source recipe.Source, namespace string, includes []sourcev1.GitRepositoryInclude) (recipe.Source, error) {
	if len(includes) == 0 {
		return source, nil
	}
	whole := recipe.Source{Kind: recipe.Composition, Ignore: source.Ignore, Copies: []recipe.Copy{{Source: source, From: "**"}}}
	for _, include := range includes {
		from := withinSource(include.GetFromPath())
		included, err := c.files(reference{sourcev1.GitRepositoryKind, namespace, include.GitRepositoryRef.Name}, from)
		if err != nil {
			return recipe.Source{}, err
		}
		whole.Copies = append(whole.Copies, recipe.Copy{
			Source: included, From: withinSource(from + "/**"), To: withinSource(include.GetToPath()) + "/",
		})
	}
	return whole, nil
}

func (c *child) ociRepository(ref reference) (recipe.Source, error) {
	spec, err := sourceSpec[sourcev1.OCIRepositorySpec](c.world, ref)
	if err != nil {
		return recipe.Source{}, err
	}
	return c.ociSource(ref, spec)
}

func (c *child) ociSource(ref reference, spec sourcev1.OCIRepositorySpec) (source recipe.Source, err error) {
	if spec.Verify != nil {
		c.refuseUnverified("spec.verify of " + ref.String())
	}
	if err := checkURL(spec.URL, "oci"); err != nil {
		return source, err
	}
	c.readSuspension(ref, spec.Suspend)
	source = recipe.Source{
		Kind: recipe.OCI, URL: spec.URL, Interval: spec.Interval.Duration, Ignore: ignoreOf(spec.Ignore), PlainHTTP: spec.Insecure,
	}
	if r := spec.Reference; r != nil {
		source.Ref = recipe.Ref{Digest: r.Digest, SemVer: r.SemVer, SemVerFilter: r.SemverFilter, Tag: r.Tag}
	}
	if spec.LayerSelector != nil {
		source.Layer = spec.LayerSelector.MediaType
	}
	source.Login, err = c.login(ref,
		access{spec.URL, spec.Provider, spec.ServiceAccountName, spec.SecretRef, spec.CertSecretRef, spec.ProxySecretRef})
	return source, err
}

func (c *child) helmRepository(ref reference) (source recipe.Source, err error) {
	spec, err := sourceSpec[sourcev1.HelmRepositorySpec](c.world, ref)
	if err = cmp.Or(err, checkURL(spec.URL, "https", "http", "oci")); err != nil {
		return source, err
	}
	source = recipe.Source{Kind: recipe.ChartRepository, URL: strings.TrimRight(spec.URL, "/"), PlainHTTP: spec.Insecure}
	// Flux never reconciles a registry itself, so that its interval and suspend mean nothing.
	if spec.Type != sourcev1.HelmRepositoryTypeOCI {
		source.Interval = spec.Interval.Duration
		c.readSuspension(ref, spec.Suspend)
	}
	source.Login, err = c.login(ref, access{spec.URL, spec.Provider, "", spec.SecretRef, spec.CertSecretRef, nil})
	return source, err
}

// readSuspension stops deploying from a suspended source, since the revision at which Flux holds it is not in Git.
func (c *child) readSuspension(ref reference, suspended bool) {
	if suspended {
		c.compareOnly(ref.String() + " is suspended")
	}
}

// checkURL does not repeat the text, which may hold a password.
func checkURL(text string, schemes ...string) error {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme) {
		return fmt.Errorf("spec.url is not usable; write a URL that begins with %s://", strings.Join(schemes, ":// or "))
	}
	if _, hasPassword := u.User.Password(); hasPassword {
		return unsupported("a password in spec.url", "move it to a Secret, and name that in secretRef")
	}
	return nil
}

func ignoreOf(lines *string) *recipe.Ignore {
	if lines == nil {
		return nil
	}
	return &recipe.Ignore{Lines: *lines}
}

// sourceNotes says once, and not for each child, that the signatures of this repository are the operator's business.
func sourceNotes(object unit.Object, world unit.World) []string {
	if object.Kind != sourcev1.GitRepositoryKind {
		return nil
	}
	spec, _ := specOf[sourcev1.GitRepositorySpec](object) // A child that uses it reports what is wrong.
	if spec.Verification == nil || !isThisRepository(reference{object.Kind, object.Namespace, object.Name}, spec, world) {
		return nil
	}
	return []string{"spec.verify is not used; to have this repository's commits verified, give the daemon --verify-keys"}
}
