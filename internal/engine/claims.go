package engine

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// A confined path harms nothing beyond its account's rights. So what it declares counts against
// another path only if the account may write that object, or for a path that only compares, see it.

// claim is a path's word that an object is its own.
type claim struct {
	by *path
	id resource.ID
}

// contestedClaim is a confined path's claim, with what it takes to ask about it.
type contestedClaim struct {
	claim
	settings   config.Path
	apiVersion string
}

// isConfined needs mu.
func (p *path) isConfined() bool { return userOf(p.settings) != "" }

// claimsAgainst lists the claims that decide whether the path can take those of the objects that another has.
func (ps *pass) claimsAgainst(pending []*manifest) (claims []contestedClaim) {
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	for _, m := range pending {
		obj := ps.e.objects[m.ID]
		if obj == nil || obj.owner == ps.path || m.unknownKind != nil {
			continue
		}
		if ps.client.Impersonates() {
			claims = append(claims, contestedClaim{claim{ps.path, m.ID}, ps.t.settings, m.APIVersion})
		}
		if obj.record == nil && obj.owner.isConfined() {
			claims = append(claims, contestedClaim{claim{obj.owner, m.ID}, obj.owner.settings, m.APIVersion})
		}
	}
	return claims
}

// claimsOn lists the claims that other confined paths make, or by the chosen test might, on the objects that leave this one.
// There are none while a role is still to be applied, which may be the one that lets an object move.
func (ps *pass) claimsOn(claims func(*path, resource.ID) bool) (found []contestedClaim) {
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	leaving := ps.leavingObjects()
	for _, p := range ps.e.paths {
		if p == ps.path || !p.isConfined() {
			continue
		}
		for _, obj := range leaving {
			if obj.record != nil && claims(p, obj.id) {
				found = append(found, contestedClaim{claim{p, obj.id}, p.settings, obj.record.APIVersion})
			}
		}
	}
	if len(found) > 0 && ps.e.awaitsRoles() {
		return nil
	}
	return found
}

// awaitsRoles reports whether a path with the daemon's own rights has yet to render, or to apply a role or a binding. It needs mu.
func (e *Engine) awaitsRoles() bool {
	for _, p := range e.paths {
		if p.renderedSeq < e.seq && !p.isConfined() {
			return true
		} else if p.isConfined() || p.observing || p.frozen || p.declaration == nil {
			continue
		}
		for id, m := range p.declaration.objects {
			if obj := p.objects[id]; id.Group == resource.ClusterRole.Group && (obj == nil || !obj.holds(m)) {
				return true
			}
		}
	}
	return false
}

// vet asks the server about the claims, and notes the answers in void. It returns why some have none.
func (ps *pass) vet(ctx context.Context, claims []contestedClaim) error {
	claims = slices.DeleteFunc(claims, func(c contestedClaim) bool { _, vetted := ps.void[c.claim]; return vetted })
	allowed, errs := make([]bool, len(claims)), make([]error, len(claims))
	forEach(ctx, ps.e.writes, claims, func(i int, c contestedClaim) { allowed[i], errs[i] = ps.e.mayClaim(ctx, c) })
	for i, c := range claims {
		if errs[i] == nil && ctx.Err() == nil {
			if ps.void == nil {
				ps.void = map[claim]bool{}
			}
			ps.void[c.claim] = !allowed[i]
		}
	}
	return masked(cmp.Or(errs...))
}

func (e *Engine) mayClaim(ctx context.Context, c contestedClaim) (bool, error) {
	client, err := e.clientFor(c.settings)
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
