package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// A confined path harms nothing beyond its account's rights. So what it declares counts against
// another path only if the account may write that object, or for a path that only compares, see it.

// claim is a path's word that an object is its own.
type claim struct {
	by string
	id resource.ID
}

// contestedClaim is a confined path's claim, with what it takes to ask about it.
type contestedClaim struct {
	claim
	settings   config.Path
	apiVersion string
}

// Reserve takes the objects for this path, as far as no other has them, and adds to failures why it
// cannot have the rest. Contested names a path that has some, and has yet to render this commit or to apply them.
func (ps *Pass) Reserve(
	ctx context.Context, wanted []*desired.Manifest, failures managed.Failures,
) (ours []*desired.Manifest, contested string) {
	unvetted := ps.vet(ctx, ps.claimsAgainst(wanted))
	ps.Update(func(c *managed.Change) {
		for _, m := range wanted {
			owner, obj := c.Find(m.ID)
			err := m.UnknownKind
			if err == nil && owner != nil && owner.Name != ps.Name {
				switch void, vetted := ps.void[claim{ps.Name, m.ID}]; {
				case void:
					err = fmt.Errorf("%s may not write it; remove it, or grant that right", ps.Target.Settings.User())
				case !vetted && ps.Account.Impersonates():
					err = cmp.Or(unvetted, errors.New("another path has just taken it"))
				case !obj.IsApplied() && ps.IsVoid(owner.Name, m.ID):
				case owner.RenderedSeq() < max(ps.Target.Seq, 1) || obj.Pruning:
					contested = owner.Name
					continue
				case ps.shares(c, m):
					contested = owner.Name
					continue
				default:
					err = pathplan.RefuseHandover(c.View, c.Path(ps.Name), m)
				}
			}
			if errors.Is(err, pathplan.ErrAwaitsOwner) {
				contested = owner.Name
				continue
			} else if err != nil {
				failures[m.ID] = managed.Failure{File: m.File, Err: err}
				continue
			}
			if obj.Path != ps.Name {
				obj = c.Own(ps.Name, m.ID)
			}
			if ours = append(ours, m); obj.Holds(m) {
				obj.Source = m.Declared
				c.Put(obj)
			}
		}
	})
	return ours, contested
}

// shares reports whether another path keeps the object for this one too. It is for an object that the path has the right to.
func (ps *Pass) shares(c *managed.Change, m *desired.Manifest) bool {
	if p := c.Path(ps.Name); p.IsConfined() && !p.MayShare[m.ID] {
		mayShare := map[resource.ID]bool{m.ID: true}
		maps.Copy(mayShare, p.MayShare)
		c.Edit(ps.Name).MayShare = mayShare
	}
	shared := pathplan.IsShared(c.View, c.Path(ps.Name), m)
	if shared {
		c.Wake(ps.Name) // What comes after the object no longer waits for it.
	}
	return shared
}

// claimsAgainst lists the claims that decide whether the path can take those of the objects that another has.
func (ps *Pass) claimsAgainst(wanted []*desired.Manifest) (claims []contestedClaim) {
	v := ps.View()
	for _, m := range wanted {
		owner, obj := v.Find(m.ID)
		if owner == nil || owner.Name == ps.Name || m.UnknownKind != nil {
			continue
		}
		if ps.Account.Impersonates() {
			claims = append(claims, contestedClaim{claim{ps.Name, m.ID}, ps.Target.Settings, m.APIVersion})
		}
		if !obj.IsApplied() && owner.IsConfined() {
			claims = append(claims, contestedClaim{claim{owner.Name, m.ID}, owner.Settings, m.APIVersion})
		}
	}
	return claims
}

// VetClaims asks about the claims that other confined paths make, or by the test might, on objects that leave this one. A claim
// that cannot be vetted stands, and so do all while a role is still to be applied, which may be the one that lets an object move.
func (ps *Pass) VetClaims(ctx context.Context, leaving []managed.Object, claims func(*managed.Path, resource.ID) bool) {
	var found []contestedClaim
	v := ps.View()
	for p := range v.Paths() {
		for _, obj := range leaving {
			if p.Name != ps.Name && p.IsConfined() && obj.IsApplied() && claims(p, obj.ID) {
				found = append(found, contestedClaim{claim{p.Name, obj.ID}, p.Settings, obj.Record.APIVersion})
			}
		}
	}
	if len(found) > 0 && !pathplan.AwaitsRoles(v) {
		_ = ps.vet(ctx, found)
	}
}

// IsVoid reports whether the pass has found that a path's account has no right to the object.
func (ps *Pass) IsVoid(path string, id resource.ID) bool { return ps.void[claim{path, id}] }

// vet asks the server about the claims. It returns why some have no answer.
func (ps *Pass) vet(ctx context.Context, claims []contestedClaim) error {
	claims = slices.DeleteFunc(claims, func(c contestedClaim) bool { _, vetted := ps.void[c.claim]; return vetted })
	allowed, errs := make([]bool, len(claims)), make([]error, len(claims))
	lanes.Each(ctx, ps.Lanes, claims, func(i int, c contestedClaim) { allowed[i], errs[i] = ps.mayClaim(ctx, c) })
	for i, c := range claims {
		if errs[i] == nil && ctx.Err() == nil {
			ps.void[c.claim] = !allowed[i]
		}
	}
	return fields.MaskError(cmp.Or(errs...))
}

func (ps *Pass) mayClaim(ctx context.Context, c contestedClaim) (bool, error) {
	client, err := ps.Client.As(c.settings.User())
	if err != nil {
		return false, err
	}
	kind, err := client.Resolve(ctx, schema.FromAPIVersionAndKind(c.apiVersion, c.id.Kind))
	if err != nil {
		return false, err
	}
	if c.settings.Observes() {
		return client.May(ctx, "list", kind, c.id)
	}
	return client.May(ctx, "patch", kind, c.id)
}
