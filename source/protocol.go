package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
)

// maxListingBytes has room for a million refs.
const maxListingBytes = 64 << 20

// uploadPack carries one upload-pack request, over HTTP or SSH.
type uploadPack interface {
	exchange(ctx context.Context, request []byte) (io.ReadCloser, error)
	close()
}

// serverSession speaks Git's upload-pack protocol with go-git's messages. Its
// transports are not used: they hide the thin-pack and multi_ack capabilities,
// and the one for SSH can be neither cancelled nor given a deadline.
type serverSession struct {
	uploadPack
	refs *packp.AdvRefs
}

func readRefs(r io.Reader) (*packp.AdvRefs, error) {
	refs := packp.NewAdvRefs()
	err := refs.Decode(io.LimitReader(r, maxListingBytes))
	switch {
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && refs.IsEmpty():
		return nil, errEmptyRepository
	case err != nil:
		return nil, fmt.Errorf("list the refs: %w; check that --repo names a Git repository with SHA-1 hashes", err)
	}
	return refs, nil
}

func (s *serverSession) resolve(ref plumbing.ReferenceName) (target, error) {
	if ref == plumbing.HEAD && s.refs.Head != nil {
		return target{object: *s.refs.Head, commit: *s.refs.Head}, nil
	}
	hash, ok := s.refs.References[ref.String()]
	if !ok {
		return target{}, missingRef(ref)
	}
	if commit, annotated := s.refs.Peeled[ref.String()]; annotated {
		return target{object: hash, commit: commit}, nil
	}
	return target{object: hash, commit: hash}, nil
}

func (s *serverSession) defaultBranch() string {
	for _, link := range s.refs.Capabilities.Get(capability.SymRef) {
		if name, found := strings.CutPrefix(link, "HEAD:"+branchPrefix); found {
			return name
		}
	}
	return ""
}

func (s *serverSession) branches() (map[string]plumbing.Hash, error) {
	tips := map[string]plumbing.Hash{}
	for ref, hash := range s.refs.References {
		if name, isBranch := strings.CutPrefix(ref, branchPrefix); isBranch {
			tips[name] = hash
		}
	}
	return tips, nil
}

func (s *serverSession) download(ctx context.Context, request request, out *gitcache.Writer) error {
	message := s.negotiate(request)
	var encoded bytes.Buffer
	if err := errors.Join(
		message.UploadRequest.Encode(&encoded),
		message.UploadHaves.Encode(&encoded, false),
		pktline.NewEncoder(&encoded).EncodeString("done\n"),
	); err != nil {
		return err
	}
	reply, err := s.exchange(ctx, encoded.Bytes())
	if err != nil {
		return err
	}
	defer func() { _ = reply.Close() }()

	// The limit bounds the lists that precede the pack, and is then lifted:
	// the segment writer bounds the pack.
	limited := &io.LimitedReader{R: reply, N: maxListingBytes}
	response := packp.NewUploadPackResponse(message)
	if err := response.Decode(io.NopCloser(limited)); err != nil {
		return fmt.Errorf("ask for %s: %w", request.want, err)
	}
	limited.N = 1 << 62

	var pack io.Reader = response
	if message.Capabilities.Supports(capability.Sideband64k) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response)
	} else if message.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband, response)
	}
	if err := out.Unpack(ctx, pack, request.cached); err != nil {
		return fmt.Errorf("download %s: %w", request.want, err)
	}
	// A reply that is read to its end leaves the connection fit for reuse.
	_, _ = io.CopyN(io.Discard, pack, 4<<10)
	return nil
}

// negotiate asks for everything in one round. It takes up two capabilities that
// matter whenever they are offered: without thin-pack, Git answers a shallow
// request with every file of the commit, whatever we have; and without
// multi_ack, Azure DevOps does not answer at all.
func (s *serverSession) negotiate(request request) *packp.UploadPackRequest {
	offered := s.refs.Capabilities
	message := packp.NewUploadPackRequestFromCapabilities(offered)
	accept := func(c capability.Capability) bool {
		return offered.Supports(c) && message.Capabilities.Set(c) == nil
	}
	accept(capability.NoProgress)
	message.Wants = []plumbing.Hash{request.want}
	// A server that knows no shallow clients would take a have to include its
	// ancestors, so it gets none.
	if accept(capability.Shallow) {
		message.Depth = packp.DepthCommits(request.depth)
		message.Shallows, message.Haves = request.haves, request.haves
	}
	if request.commitsOnly && accept(capability.Filter) {
		message.Filter = packp.FilterTreeDepth(0)
	}
	return message
}
