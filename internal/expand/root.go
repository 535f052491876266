package expand

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/render"
)

// root renders a path that the configuration lists. If it declares a unit for its own folder, that says how it is rendered.
func (x *expansion) root(settings config.Path) *node {
	n := x.bareRoot(settings)
	x.named[settings.Path] = n
	if reason := x.in.NotPlain[settings.Path]; reason != "" {
		n.fail(errors.New(reason))
		x.fallBack(n)
		return n
	}
	bare := x.outcomeOf(n, true)
	visible := bare
	if bare != nil && bare.err != nil && x.in.Decrypts && !errors.Is(bare.err, render.ErrMissing) {
		visible = x.outcomeOf(n, false) // Its own unit may name the key.
	}
	if own := x.ownUnit(n, visible); own != nil {
		x.fold(n, own, visible)
	} else if err := x.budgetOf(n).exceeded(); err != nil {
		n.fail(err) // It may have a unit of its own among those that were not read.
	} else if visible != nil {
		x.take(n, bare)
	}
	x.fallBack(n)
	return n
}

// bareRoot has Flux's folder rules, unless the configuration or a Chart.yaml says what the folder is.
func (x *expansion) bareRoot(settings config.Path) *node {
	n := &node{Unit: unit.Unit{Settings: settings}, heritage: heritageOf(settings, settings)}
	folder, err := x.in.Snapshot.Stat(settings.Path)
	_, noChart := x.in.Snapshot.Stat(path.Join(settings.Path, "Chart.yaml"))
	if settings.Type == "" && settings.Helm.Chart == "" && err == nil && folder.IsDir() && noChart != nil {
		n.recipe = &recipe.Recipe{Parts: []recipe.Part{{Tool: recipe.Flux, Folder: settings.Path}}}
	}
	return n
}

// ownUnit returns the first that renders the root's folder and nothing else, or nil.
func (x *expansion) ownUnit(root *node, bare *outcome) *node {
	if bare == nil {
		return nil
	}
	reader := *root // What is noted here is noted again when the children are read.
	for _, object := range bare.objects {
		if readerOf(object.GroupKind()) == nil {
			continue
		}
		for _, n := range x.read(&reader, bare, object) {
			if folder, found := x.onlyFolderOf(n); found && path.Join(".", folder) == root.Settings.Path &&
				!n.Elsewhere && !n.Partial && !x.apart[n.Name] {
				return n
			}
		}
	}
	return nil
}

// onlyFolderOf returns the folder of this repository that a unit renders. One that fails before it has a recipe is taken at
// its object's word, or else a root would be rendered without the patches, values and account that this gives it.
func (x *expansion) onlyFolderOf(n *node) (folder string, found bool) {
	if parts := n.recipe.Parts; len(parts) > 0 || n.Err == nil {
		if len(parts) != 1 {
			return "", false
		}
		return parts[0].Folder, parts[0].Source.Kind == recipe.ThisRepository
	}
	type place struct{ RepoURL, Path string }
	var object struct {
		Spec struct {
			Path    string
			Source  place
			Sources []place
		}
	}
	_ = json.Unmarshal(n.object.JSON, &object) // The unit's error says what is wrong with it.
	spec := object.Spec
	if strings.HasPrefix(n.Name, string(config.Kustomization)) {
		return spec.Path, true
	} else if len(spec.Sources) == 1 {
		spec.Source = spec.Sources[0]
	}
	return spec.Source.Path, x.isOurs(spec.Source.RepoURL)
}

// fold renders the root as its own unit says. The configuration's settings stay, but where the unit asks for less.
func (x *expansion) fold(root, own *node, bare *outcome) {
	configured, asked := root.Settings, own.Settings
	root.own, root.bare, root.recipe, root.Check, root.sensitive = own.Name, bare, own.recipe, own.Check, own.sensitive
	root.Notes, root.Needs, root.unsettled, root.transient = own.Notes, own.Needs, own.unsettled, own.transient
	root.WaitsFor, root.WaitsForChildren, root.standIns = own.WaitsFor, own.WaitsForChildren, own.standIns
	root.ErrIfApplied = own.ErrIfApplied
	settings := &root.Settings
	settings.ServiceAccount, settings.IgnoreFields = asked.ServiceAccount, asked.IgnoreFields
	settings.CreateNamespace, settings.ConfirmPrune = asked.CreateNamespace, asked.ConfirmPrune
	if asked.Namespace != config.Defaults("").Namespace {
		settings.Namespace = asked.Namespace
	}
	if asked.Apply == config.ApplyNever {
		settings.Apply = config.ApplyNever
	}
	if asked.Prune == config.PruneNever {
		settings.Prune = config.PruneNever
	}
	root.heritage = heritageOf(configured, root.Settings)
	if own.Err != nil {
		root.fail(fmt.Errorf("%s: %w", placeOf(own.object), own.Err))
	} else if !root.unsettled {
		x.take(root, x.outcomeOf(root, true))
	}
	isOwn := func(object unit.Object) bool { return object.Kind == own.object.Kind && object.Name == own.object.Name }
	switch {
	case root.declared != nil && !slices.ContainsFunc(root.declared.objects, isOwn):
		x.apart[own.Name], root.declared, root.unsettled = true, nil, true
		delete(x.latest, configured.Path)
	case root.fails():
		if x.restore(root); root.declared == nil {
			// One of the children may declare what its own unit lacks.
			root.declared, root.provisional = bare, true
		}
	}
}
