package source

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
)

// Refs returns what a server says of its references. It downloads nothing.
func (r *Remote) Refs(ctx context.Context) (refs *packp.AdvRefs, err error) {
	err = r.call(ctx, "list the refs of "+r.URL(), func(ctx context.Context) error {
		session, err := r.origin.connect(ctx)
		if err != nil {
			return err
		}
		defer session.close()
		server, isServer := session.(*serverSession)
		if !isServer {
			return errors.New("it is on no server")
		}
		refs = server.refs
		return nil
	})
	return refs, err
}
