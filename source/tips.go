package source

import (
	"context"
	"slices"
	"strings"
)

// Tips returns, sorted, the commits of the branches whose names start with the prefix. It costs one listing of refs.
func (r *Remote) Tips(ctx context.Context, prefix string) (tips []string, err error) {
	err = r.call(ctx, "list the branches of "+r.URL(), func(ctx context.Context) error {
		session, err := r.origin.connect(ctx)
		if err != nil {
			return err
		}
		defer session.close()
		branches, err := session.branches()
		for name, tip := range branches {
			if strings.HasPrefix(name, prefix) {
				tips = append(tips, tip.String())
			}
		}
		return err
	})
	slices.Sort(tips)
	return tips, err
}
