package parts

import (
	"cmp"
	"errors"
	"slices"
)

var errTwice = errors.New("two parts may give the same object")

// identity is what makes two objects the same to kustomize.
type identity struct{ apiVersion, kind, scope, name string }

func (o *Object) as(scope, name string) identity {
	return identity{o.gvk().ApiVersion(), o.Kind, scope, name}
}

// checkDistinct finds two objects that were ever the same, which kustomize refuses. From then on they were renamed alike, but for
// a hash, and for a namespace if only one is from a chart.
func (p *Plan) checkDistinct() error {
	owners, charted := make(map[identity]*Part, p.root.content().size), map[identity][]*Part{}
	for _, part := range p.parts {
		for i := range part.facts.Objects {
			o := &part.facts.Objects[i]
			names := []string{o.Name}
			if name, isHashed := o.unhashed(); isHashed {
				names = append(names, name)
			}
			for _, name := range names {
				if cmp.Or(owners[o.as(o.Scope, name)], part) != part {
					return errTwice
				}
				owners[o.as(o.Scope, name)] = part
			}
			if o.Charted {
				for scope, name := range o.names() {
					charted[o.as(scope, name)] = withItem(charted[o.as(scope, name)], part)
				}
			}
		}
	}
	if len(charted) > 0 && slices.ContainsFunc(p.parts, func(part *Part) bool { return part.hadAnothersName(charted) }) {
		return errTwice
	}
	return nil
}

// hadAnothersName reports whether an object that is from no chart ever had one of the identities, which lists another part.
func (part *Part) hadAnothersName(owners map[identity][]*Part) bool {
	return slices.ContainsFunc(part.facts.Objects, func(o Object) bool {
		for scope, name := range o.names() {
			if !o.Charted && slices.ContainsFunc(owners[o.as(scope, name)], func(owner *Part) bool { return owner != part }) {
				return true
			}
		}
		return false
	})
}
