package parts

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/resid"
)

// Kustomize ends a build by pointing each reference at the present name of the object that once had the name given. This
// file never does that itself. It only works out whether a search among one part's objects could end otherwise than one
// among all, and then adds stand-ins to the part until it cannot.

// address is the place of an object among the facts.
type address struct{ part, index int }

// search is what finds a candidate. Without a scope, it finds those in all.
type search struct {
	referral    int
	name, scope string
}

// move is the first scope of an object and its present one, or "" for any.
type move struct {
	from, to string
	// literal makes to the namespace as it is written. To a RoleBinding's subject, none is not the same as default.
	literal bool
}

func (o *Object) moves() [3]move {
	from := o.firstScope()
	return [3]move{{from, "", false}, {from, o.Scope, false}, {from, o.Namespace, true}}
}

// directory lists the objects of all parts.
type directory struct {
	plan       *Plan
	candidates map[search][]address
	// moved holds one object for each move. It is made when first needed.
	moved map[move]address
}

func (p *Plan) object(a address) *Object { return &p.parts[a.part].facts.Objects[a.index] }

// link gives each part the stand-ins that it needs.
func (p *Plan) link() {
	d := &directory{plan: p, candidates: map[search][]address{}}
	var names []string
	for _, part := range p.parts {
		for i := range part.facts.Objects {
			o := &part.facts.Objects[i]
			referral := o.referral()
			if referral < 0 {
				continue
			}
			names = names[:0]
			for _, name := range o.earlier() {
				names = withItem(names, name)
			}
			for _, name := range names {
				for _, s := range []search{{referral, name, ""}, {referral, name, o.Scope}} {
					d.candidates[s] = append(d.candidates[s], address{part.index, i})
				}
			}
		}
	}
	for _, part := range p.parts {
		// A stand-in for one reference is also a candidate for the others.
		for before := -1; before < len(part.standIns); {
			before = len(part.standIns)
			for _, r := range part.facts.References {
				d.settle(part, r)
			}
		}
	}
}

func (part *Part) sees(a address) bool {
	return a.part == part.index || slices.Contains(part.standIns, a)
}

func (part *Part) show(a address) {
	if !part.sees(a) {
		part.standIns = append(part.standIns, a)
	}
}

func (d *directory) settle(part *Part, r Reference) {
	sure, unsure := d.visible(r)
	if len(sure)+len(unsure) == 0 {
		return
	}
	byFirst, byPresent := false, false
	if r.In != "" {
		byFirst, byPresent = d.witness(part, r)
	}
	if len(unsure) > 0 {
		for _, a := range slices.Concat(sure, unsure) {
			part.show(a)
		}
		return
	}
	if r.In == "" {
		d.equalize(part, r, sure)
	}
	if byFirst {
		d.equalize(part, r, d.only(sure, func(o *Object) bool { return o.firstScope() == r.In }))
	}
	if byPresent {
		d.equalize(part, r, d.only(sure, func(o *Object) bool { return o.Scope == r.In }))
	}
}

// visible returns the objects that had the name and that the referrer sees, and those that it may see.
func (d *directory) visible(r Reference) (sure, unsure []address) {
	in := func(scope string) []address { return d.candidates[search{r.Referral, r.Name, scope}] }
	if r.Scope == resid.TotallyNotANamespace {
		return in(""), nil
	}
	if r.Subjects != "" && referrals[r.Referral].Kind == "ServiceAccount" {
		for scope := range strings.SplitSeq(r.Subjects, ",") {
			unsure = append(unsure, in(scope)...)
		}
	}
	return append(slices.Clip(in(r.Scope)), in(resid.TotallyNotANamespace)...), unsure
}

// witness is for a reference with a namespace. Kustomize compares that with the candidates' first namespaces if any object
// in sight began in it, and otherwise with their present ones. This has the part see such an object if the whole does.
func (d *directory) witness(part *Part, r Reference) (byFirst, byPresent bool) {
	moves := []move{{from: r.In}}
	if r.Scope != resid.TotallyNotANamespace {
		moves = []move{{from: r.In, to: r.Scope}, {from: r.In, to: resid.TotallyNotANamespace}}
		for _, scope := range strings.FieldsFunc(r.Subjects, func(r rune) bool { return r == ',' }) {
			if moves = append(moves, move{r.In, scope, true}); scope == resid.DefaultNamespace {
				moves = append(moves, move{r.In, "", true})
			}
		}
	}
	for _, m := range moves {
		example, exists := d.example(m)
		if !exists {
			continue
		}
		hasMoved := func(o Object) bool { made := o.moves(); return slices.Contains(made[:], m) }
		if !slices.ContainsFunc(part.facts.Objects, hasMoved) &&
			!slices.ContainsFunc(part.standIns, func(a address) bool { return hasMoved(*d.plan.object(a)) }) {
			part.show(example)
		}
		if byFirst = true; !m.literal { // It is not just in a namespace that the subjects may have named.
			return true, false
		}
	}
	return byFirst, true
}

func (d *directory) example(m move) (a address, exists bool) {
	if d.moved == nil {
		d.moved = map[move]address{}
		for _, part := range slices.Backward(d.plan.parts) {
			for i, o := range slices.Backward(part.facts.Objects) {
				for _, m := range o.moves() {
					d.moved[m] = address{part.index, i}
				}
			}
		}
	}
	a, exists = d.moved[m]
	return a, exists
}

func (d *directory) only(candidates []address, keep func(*Object) bool) (kept []address) {
	for _, a := range candidates {
		if keep(d.plan.object(a)) {
			kept = append(kept, a)
		}
	}
	return kept
}

// equalize shows a part candidates until it chooses as the whole does, beginning with those that the whole prefers.
func (d *directory) equalize(part *Part, r Reference, candidates []address) {
	var seen []address
	for _, a := range candidates {
		if part.sees(a) {
			seen = append(seen, a)
		}
	}
	if len(seen) == len(candidates) {
		return
	}
	preferred := d.sieve(r, candidates)
	whole := d.outcome(r, preferred)
	for _, list := range [][]address{preferred, candidates} {
		for _, a := range list {
			if d.outcome(r, d.sieve(r, seen)) == whole {
				return
			}
			if !part.sees(a) {
				part.standIns, seen = append(part.standIns, a), append(seen, a)
			}
		}
	}
}

// sieve narrows several candidates down to those with the referrer's prefixes and suffixes, as kustomize does.
func (d *directory) sieve(r Reference, candidates []address) []address {
	if len(candidates) > 1 {
		candidates = d.only(candidates, func(o *Object) bool {
			return (o.Prefixes == "" || r.Prefixes == "" || endAlike(o.Prefixes, r.Prefixes)) &&
				(o.Suffixes == "" || r.Suffixes == "" || endAlike(o.Suffixes, r.Suffixes))
		})
	}
	if len(candidates) > 1 {
		candidates = d.only(candidates, func(o *Object) bool {
			return endAlike(o.Prefixes, r.Prefixes) && endAlike(o.Suffixes, r.Suffixes)
		})
	}
	return candidates
}

// endAlike reports whether one list is the end of the other. An empty list is only like another.
func endAlike(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return a == b || a != "" && len(a) < len(b) && b[len(b)-len(a)-1] == ',' && strings.HasSuffix(b, a)
}

// outcome is what a field is set to.
type outcome struct {
	name, namespace string
	ambiguous       bool
}

func (d *directory) outcome(r Reference, left []address) outcome {
	result := outcome{name: r.Name}
	for i, a := range left {
		next := outcome{name: d.plan.object(a).Name}
		if r.Mapping {
			next.namespace = d.plan.object(a).Namespace
		}
		if i > 0 && next != result {
			return outcome{ambiguous: true}
		}
		result = next
	}
	return result
}
