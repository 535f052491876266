package fields

import (
	"slices"
	"time"
)

// Handover moves the ownership of fields to one applier. Server-side apply
// removes a field only if the applier alone owned it, so a handover is what
// lets the next apply remove what someone else added.
type Handover struct {
	ownership *Ownership
	to        *Writer
	moved     bool
}

// HandoverTo starts a handover to the manager's apply entry. It changes o.
func (o *Ownership) HandoverTo(manager, apiVersion string) *Handover {
	i := slices.IndexFunc(o.writers, func(w *Writer) bool {
		return w.Manager == manager && w.Applied && w.Subresource == ""
	})
	if i < 0 {
		i = len(o.writers)
		o.writers = append(o.writers, &Writer{Manager: manager, APIVersion: apiVersion, Applied: true})
	}
	return &Handover{ownership: o, to: o.writers[i]}
}

// Take moves the location's unit, and all in it, from the chosen writers.
func (h *Handover) Take(at Location, from func(*Writer) bool) {
	if at.trail == nil {
		return
	}
	at.trail[len(at.trail)-1].walk(func(n *node) { h.take(n, from) })
	// A writer that created a parent for the field would keep the empty parent alive.
	for _, parent := range slices.Backward(at.trail[:len(at.trail)-1]) {
		h.take(parent, func(w *Writer) bool { return from(w) && !parent.ownsBelow(w) })
	}
}

// TakeMembers moves some members of the set at the location from all their writers. It does nothing in another kind of list.
func (h *Handover) TakeMembers(at Location, members []any) {
	if at.trail == nil || !at.trail[len(at.trail)-1].isSet() {
		return
	}
	nodes := at.trail[len(at.trail)-1].items(nil)
	for _, member := range members {
		if n := nodes[itemName(member, nil)]; n != nil {
			h.take(n, func(*Writer) bool { return true })
		}
	}
}

// TakeAll moves everything from the chosen writers, but for the paths in except,
// which lead through maps.
func (h *Handover) TakeAll(from func(*Writer) bool, except []Path) {
	skip := map[*node]bool{}
	for _, path := range except {
		at := h.ownership.root
		for _, element := range path {
			at = at.field(element.key)
		}
		if at != nil {
			at.walk(func(n *node) { skip[n] = true })
		}
	}
	h.ownership.root.walk(func(n *node) {
		if !skip[n] {
			h.take(n, from)
		}
	})
}

// TakeUnowned claims a field that no writer lists in this API version, and
// strikes out the chosen writers, who may own it under another version's name.
// Only paths through maps can be claimed so.
func (h *Handover) TakeUnowned(path Path, strike func(*Writer) bool) {
	if slices.ContainsFunc(path, func(e Element) bool { return e.item }) {
		return
	}
	h.ownership.root.walk(func(n *node) { n.owners = slices.DeleteFunc(n.owners, strike) })
	current := h.ownership.root
	for _, element := range path {
		current = current.ensure("f:" + element.key)
	}
	if !slices.Contains(current.owners, h.to) {
		current.owners = append(current.owners, h.to)
	}
	h.moved = true
}

// Disown leaves a field, and all in it, to whoever has it besides the chosen writers. An apply leaves alone what nobody has.
func (h *Handover) Disown(live Object, path Path, from func(*Writer) bool) {
	if at := h.ownership.Locate(live, path); at.trail != nil && len(at.Unit) == len(path) {
		at.trail[len(at.trail)-1].walk(func(n *node) {
			before := len(n.owners)
			n.owners = slices.DeleteFunc(n.owners, from)
			h.moved = h.moved || len(n.owners) < before
		})
	}
}

// Claim takes the fields from all their writers, and also where they have none, as a default has not.
func (h *Handover) Claim(live Object, paths ...Path) {
	for _, path := range paths {
		h.TakeUnowned(path, func(*Writer) bool { return false })
		h.Take(h.ownership.Locate(live, path), func(*Writer) bool { return true })
	}
}

func (h *Handover) take(n *node, from func(*Writer) bool) {
	before := len(n.owners)
	n.owners = slices.DeleteFunc(n.owners, func(w *Writer) bool { return w != h.to && from(w) })
	if len(n.owners) == before {
		return
	}
	h.moved = true
	if !slices.Contains(n.owners, h.to) {
		n.owners = append(n.owners, h.to)
	}
}

func (n *node) ownsBelow(writer *Writer) bool {
	for _, child := range n.children {
		if slices.Contains(child.owners, writer) || child.ownsBelow(writer) {
			return true
		}
	}
	return false
}

// ManagedFields returns the object's new managedFields, or nil if nothing moved.
func (h *Handover) ManagedFields() []any {
	if !h.moved {
		return nil
	}
	var entries []any
	for _, writer := range h.ownership.writers {
		set := h.ownership.root.setOf(writer)
		if len(set) == 0 {
			continue
		}
		entry := Object{
			"manager":    writer.Manager,
			"operation":  "Update",
			"apiVersion": writer.APIVersion,
			"fieldsType": "FieldsV1",
			"fieldsV1":   set,
		}
		if writer.Applied {
			entry["operation"] = "Apply"
		}
		if writer.Subresource != "" {
			entry["subresource"] = writer.Subresource
		}
		if !writer.Time.IsZero() {
			entry["time"] = writer.Time.UTC().Format(time.RFC3339)
		}
		entries = append(entries, entry)
	}
	return entries
}

func (n *node) setOf(writer *Writer) Object {
	set := Object{}
	for key, child := range n.children {
		below, owned := child.setOf(writer), slices.Contains(child.owners, writer)
		if owned && len(below) > 0 {
			below["."] = Object{}
		}
		if owned || len(below) > 0 {
			set[key] = below
		}
	}
	return set
}
