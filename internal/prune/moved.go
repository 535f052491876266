package prune

import (
	"bytes"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/source"
)

// candidates returns those of the leaving objects that no path declares. One that waits for its new path says so in the status.
func (ps pass) candidates(ctx context.Context, leaving []managed.Object) (candidates []managed.Object) {
	if len(leaving) == 0 {
		return nil
	}
	ps.VetClaims(ctx, leaving, func(p *managed.Path, id resource.ID) bool {
		return p.Declaration.Find(id) != nil || p.Declaration.UndeployedBy(id) != ""
	})
	ps.Update(func(c *managed.Change) {
		for _, obj := range leaving {
			if obj = c.Path(ps.Name).Object(obj.ID); !obj.Leaving {
				continue
			}
			obj.Unknown = ""
			switch receiver := ps.receiverOf(c.View, obj.ID); {
			case receiver == nil:
				candidates = append(candidates, obj)
			case ps.Target.Settings.Drift == config.DriftOff:
			case c.OverrideOf(receiver, obj.ID) != nil:
				obj.Unknown = "it has moved to " + receiver.Name + ", which is " + c.OverrideOf(receiver, obj.ID).String()
			case receiver.KeptBack:
				obj.Unknown = "it has moved to " + receiver.Name + ", which is " + receiver.Freeze.String()
			case receiver.Frozen:
				obj.Unknown = "it has moved to " + receiver.Name +
					", which is frozen and does not take it; set `apply: always` there, or move it back"
			}
			c.Put(obj)
		}
	})
	return candidates
}

// receiverOf returns a path that is to apply the object, and may, or nil.
func (ps pass) receiverOf(v *managed.View, id resource.ID) *managed.Path {
	for p := range v.Paths() {
		if p.Declares(id) && !ps.IsVoid(p.Name, id) {
			return p
		}
	}
	return nil
}

// stillWanted says why Git still wants a leaving object to exist, or returns "".
func (ps pass) stillWanted(id resource.ID, live fields.Object) string {
	for p := range ps.View().Paths() {
		inRelease := p.Settings.Type == config.TypeHelmRelease &&
			p.Settings.Namespace == resource.Annotation(live, "meta.helm.sh/release-namespace")
		switch {
		case ps.IsVoid(p.Name, id):
		case p.Observed && (inRelease || p.Declaration.Find(id) != nil):
			return "moved to a path that is never applied"
		case p.Declaration.UndeployedBy(id) != "":
			return "no longer applied, since it has " + p.Declaration.UndeployedBy(id)
		}
	}
	return ""
}

// mayHaveTaken names an uncertain path that the objects may have moved to, or returns "".
func (ps pass) mayHaveTaken(ctx context.Context, uncertain []pathplan.Uncertain, objects []managed.Object) string {
	if ps.clearedFor != ps.Target {
		ps.cleared, ps.clearedFor = map[string]bool{}, ps.Target
	}
	for _, other := range uncertain {
		if other.Name == ps.Name && !other.AwaitsAPIs || len(objects) == 0 {
			continue
		}
		cleared, known := ps.cleared[other.Name]
		if other.Provisional {
			cleared = !namesAny(ps.Target.Snapshot, other.Name, objects)
		} else if !known {
			cleared = ps.cannotHaveTaken(ctx, other, objects)
			ps.cleared[other.Name] = cleared
		}
		if !cleared && !ps.mayNotTake(ctx, other.Name, objects) {
			return other.Name
		}
	}
	return ""
}

// mayNotTake reports whether the other path is confined to an account that can touch none of the objects.
func (ps pass) mayNotTake(ctx context.Context, name string, objects []managed.Object) bool {
	ps.VetClaims(ctx, objects, func(p *managed.Path, _ resource.ID) bool { return p.Name == name })
	return !slices.ContainsFunc(objects, func(obj managed.Object) bool { return !ps.IsVoid(name, obj.ID) })
}

// cannotHaveTaken asks the render that the other path will come to. Where there is no render to ask,
// that path must be the same as when this one was last in order, and its files must not name the objects.
func (ps pass) cannotHaveTaken(ctx context.Context, other pathplan.Uncertain, objects []managed.Object) bool {
	var declared *desired.Declaration
	declaresNone := func() bool {
		return !slices.ContainsFunc(objects, func(obj managed.Object) bool { return declared.Find(obj.ID) != nil })
	}
	// Git has been down since the start, so only pinned paths have rendered. The last known commit is in the cache.
	if ps.Target.Seq == 0 {
		var err error
		declared, _, err = ps.renderer.DeclaredIn(ctx, other.Name, ps.Target.Snapshot)
		return err == nil && !declared.Unresolved && declaresNone()
	} else if other.Coming != nil {
		if declared, other.Inputs = ps.renderer.Foresee(ctx, other.Coming); declared != nil {
			return declaresNone()
		}
	}
	applied, now := ps.Path().Outcome.Revision, ps.Target.Snapshot
	if ps.Remote == nil || applied == "" || other.AwaitsAPIs {
		return false
	}
	before, err := ps.Remote.At(ctx, applied)
	if p := ps.View().Path(other.Name); err == nil && p != nil && p.Target.Settings.Expansion != nil {
		return ps.isOutOfReachOf(ctx, p.Target.PinnedAt("").Settings, before, objects)
	}
	return err == nil && before.Hash(other.Name) == now.Hash(other.Name) && other.Inputs.Unchanged(before) &&
		!namesAny(now, other.Name, objects)
}

// namesAny reports whether a manifest in the folder has the name of one of the objects as a word.
func namesAny(snapshot *source.Snapshot, folder string, objects []managed.Object) (found bool) {
	names := map[string]bool{}
	for _, obj := range objects {
		names[obj.ID.Name] = true
	}
	endsWord := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',{}[]`, r) }
	_ = fs.WalkDir(snapshot, folder, func(file string, _ fs.DirEntry, _ error) error {
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))) {
			return nil
		}
		for word := range bytes.FieldsFuncSeq(roughText(snapshot, file), endsWord) {
			if found = names[string(word)]; found {
				return fs.SkipAll
			}
		}
		return nil
	})
	return found
}

// roughText is good enough to search in. Without its zero bytes, so is UTF-16.
func roughText(snapshot *source.Snapshot, file string) []byte {
	content, _ := snapshot.ReadFile(file) // What cannot be read cannot declare anything.
	return bytes.ReplaceAll(content, []byte{0}, nil)
}
