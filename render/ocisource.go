package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/versions"
)

// forever is the lifetime of what a digest names.
const forever = 100 * 365 * 24 * time.Hour

// artifact is the chosen layer of one revision of an OCI source.
type artifact struct {
	layer   []byte
	isChart bool
	// tag is empty for an artifact that was named by its digest, which is never due.
	tag, digest string
	due         time.Time
}

func (r *remotes) artifact(ctx context.Context, from recipe.Source) (found artifact, err error) {
	if withoutTag(from.URL) != from.URL {
		return found, errors.New("the URL has a tag or a digest; give that as the revision")
	}
	reference, lifetime := from.Ref.Digest, forever
	if reference == "" {
		if found.tag, found.due, err = r.tagOf(ctx, from); err != nil {
			return found, err
		}
		reference, lifetime = asTag(found.tag), intervalOf(from)
	}
	manifest, due, err := r.fromRegistry(ctx, "manifest "+reference, from.URL, lifetime,
		func(ctx context.Context, repository *remote.Repository) ([]byte, error) {
			return fetchManifest(ctx, repository, reference)
		})
	if err != nil {
		return found, err
	}
	if found.digest = digest.Of(manifest); found.tag != "" {
		found.due = earlier(found.due, due)
	}
	layer, err := chooseLayer(layersOf(manifest), from.Layer)
	if err != nil {
		return found, err
	}
	found.isChart = layer.MediaType == chartLayerTypes[0]
	found.layer, _, err = r.fromRegistry(ctx, "layer "+layer.Digest.String(), from.URL, forever,
		func(ctx context.Context, repository *remote.Repository) ([]byte, error) {
			return content.FetchAll(ctx, repository, layer)
		})
	return found, err
}

func (r *remotes) tagOf(ctx context.Context, from recipe.Source) (tag string, due time.Time, err error) {
	ref := from.Ref
	if isRange(ref.Name) {
		ref.SemVer = ref.Name
	} else if ref.Name != "" || ref.SemVer == "" {
		return cmp.Or(ref.Name, ref.Tag, "latest"), due, nil
	}
	var tags []string
	data, due, err := r.tags(ctx, from.URL, intervalOf(from))
	if err == nil {
		err = json.Unmarshal(data, &tags)
	}
	if err == nil {
		tag, err = versions.NewestTag(tags, ref.SemVer, ref.SemVerFilter)
	}
	return tag, due, err
}

// chooseLayer takes the one of a media type, or else a chart, or else the first.
func chooseLayer(layers []ocispec.Descriptor, mediaType string) (ocispec.Descriptor, error) {
	at := slices.IndexFunc(layers, func(layer ocispec.Descriptor) bool { return layer.MediaType == cmp.Or(mediaType, chartLayerTypes[0]) })
	switch {
	case len(layers) == 0:
		return ocispec.Descriptor{}, errors.New("the artifact has no layer; name one that holds files, and not an index")
	case at < 0 && mediaType != "":
		return ocispec.Descriptor{}, fmt.Errorf("the artifact has no layer of the type %q; correct layerSelector", mediaType)
	case layers[max(at, 0)].Size > remoteFileBytes:
		return ocispec.Descriptor{}, fmt.Errorf("the artifact's layer is larger than %d MiB; split it", remoteFileBytes>>20)
	}
	return layers[max(at, 0)], nil
}

func (a artifact) revision(from recipe.Source) recipe.Revision {
	return recipe.Revision{Source: build.Redact(from.URL), Revision: strings.TrimPrefix(a.tag+"@sha256:"+a.digest, "@")}
}
