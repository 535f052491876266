package engine

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// brokenPath is a path of which it is not known what it declares.
type brokenPath struct {
	name   string
	inputs render.Inputs
	// resumed is set where the path is pinned, and inputs belong to another commit. It is the target without the pin.
	resumed *target
	// awaitsAPIs says that resumed is simply the target of a chart that has yet to see a CRD of the commit.
	awaitsAPIs bool
	// provisional says that it is a chart which has yet to see what its dependencies bring.
	provisional bool
}

// otherRenders names a path that has yet to render its target, and lists those whose render may not be their last word. It needs mu.
func (e *Engine) otherRenders() (rendering string, broken []brokenPath) {
	coming := e.ownAPIs(true)
	for _, name := range slices.Sorted(maps.Keys(e.paths)) {
		switch p := e.paths[name]; {
		case p.target != nil && p.target.settings.Type == config.TypeTerraform:
			// It declares no object, and may be busy with a long plan.
		case p.renderedSeq < e.seq, p.target != nil && p.renderedPin != p.target.pin:
			rendering = name
		case p.settings.Type == config.TypeHelmRelease, p.frozen:
		case p.renderedPin != "":
			broken = append(broken, brokenPath{name: name, resumed: p.target.pinnedAt("")})
		case p.renderErr != nil || p.declaration == nil || p.declaration.unresolved:
			broken = append(broken, brokenPath{name: name, inputs: p.renderInputs})
		case p.declaration.provisional && coming.areIn(p.declaration.apis):
			broken = append(broken, brokenPath{name: name, provisional: true})
		case p.declaration.charted && !p.observing && !coming.areIn(p.declaration.apis):
			broken = append(broken, brokenPath{name: name, resumed: p.target, awaitsAPIs: true})
		}
	}
	return rendering, broken
}

// mayHaveTaken names a broken path that the objects may have moved to, or returns "".
func (ps *pass) mayHaveTaken(ctx context.Context, broken []brokenPath, objects []*object) string {
	if ps.clearedFor != ps.t {
		ps.cleared, ps.clearedFor = map[string]bool{}, ps.t
	}
	for _, other := range broken {
		if other.name == ps.name && !other.awaitsAPIs || len(objects) == 0 {
			continue
		}
		cleared, known := ps.cleared[other.name]
		if !known || other.provisional {
			cleared = ps.cannotHaveTaken(ctx, other, objects)
			if !other.provisional {
				ps.cleared[other.name] = cleared
			}
		}
		if !cleared && !ps.mayNotTake(ctx, other.name, objects) {
			return other.name
		}
	}
	return ""
}

// mayNotTake reports whether the other path is confined to an account that can touch none of the objects.
func (ps *pass) mayNotTake(ctx context.Context, name string, objects []*object) bool {
	claims := ps.claimsOn(func(p *path, _ resource.ID) bool { return p.name == name })
	if len(claims) == 0 {
		return false
	}
	other := claims[0].by
	_ = ps.vet(ctx, claims) // A claim that cannot be vetted stands.
	return !slices.ContainsFunc(objects, func(obj *object) bool { return !ps.void[claim{other, obj.id}] })
}

// cannotHaveTaken asks the render that the other path will come to. Where there is no render to ask,
// that path must be the same as when this one was last in order, and its files must not name the objects.
func (ps *pass) cannotHaveTaken(ctx context.Context, other brokenPath, objects []*object) bool {
	if other.provisional {
		return !namesAny(ps.t.snapshot, other.name, objects)
	} else if other.resumed != nil {
		var declared *declaration
		if declared, other.inputs = ps.e.foresee(ctx, other.resumed); declared != nil {
			return !slices.ContainsFunc(objects, func(obj *object) bool { return declared.find(obj.id) != nil })
		}
	}
	if ps.e.Remote == nil || ps.outcome.revision == "" || other.awaitsAPIs {
		return false
	}
	before, err := ps.e.Remote.At(ctx, ps.outcome.revision)
	return err == nil && before.Hash(other.name) == ps.t.snapshot.Hash(other.name) &&
		other.inputs.Unchanged(before) && !namesAny(ps.t.snapshot, other.name, objects)
}

// foresee returns what a target declares once the commit's CRDs are applied, or nil if that is not known. It stores nothing.
func (e *Engine) foresee(ctx context.Context, t *target) (*declaration, render.Inputs) {
	if t.dropped {
		return &declaration{}, render.Inputs{}
	}
	request := t.request
	request.Surroundings = e.surroundings(chartCluster{settings: t.settings, foreseeing: true})
	result, err := e.renderFor(ctx, e.Renderer, t.snapshot, t.settings, request)
	if errors.Is(err, render.ErrMissing) {
		return &declaration{}, result.Inputs
	} else if err != nil {
		return nil, result.Inputs
	}
	if declared, err := e.foreseeingDeclarer().declare(ctx, t.settings, result); err == nil && !declared.unresolved {
		return declared, result.Inputs
	}
	return nil, result.Inputs
}

// foreseeingDeclarer also knows the scope of the kinds that any path has yet to define.
func (e *Engine) foreseeingDeclarer() declarer {
	e.mu.Lock()
	defer e.mu.Unlock()
	dr, coming := e.declarer(), e.ownAPIs(true)
	dr.resolve = func(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
		if crd, defined := coming[gvk.GroupKind()]; defined {
			return kube.Kind{GroupVersionKind: gvk, Namespaced: crd.namespaced}, nil
		}
		return e.Client.Resolve(ctx, gvk)
	}
	return dr
}

// namesAny reports whether a manifest in the folder has the name of one of the objects as a word.
func namesAny(snapshot *source.Snapshot, folder string, objects []*object) bool {
	names := map[string]bool{}
	for _, obj := range objects {
		names[obj.id.Name] = true
	}
	found := false
	_ = fs.WalkDir(snapshot, folder, func(file string, _ fs.DirEntry, _ error) error {
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))) {
			return nil
		}
		content, _ := snapshot.ReadFile(file) // What cannot be read cannot declare anything.
		// Without its zero bytes, UTF-16 reads as well as this needs.
		for word := range bytes.FieldsFuncSeq(bytes.ReplaceAll(content, []byte{0}, nil), endsWord) {
			if found = names[string(word)]; found {
				return fs.SkipAll
			}
		}
		return nil
	})
	return found
}

func endsWord(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',{}[]`, r) }
