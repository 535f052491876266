package build

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/cli-utils/pkg/common"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/overlay"
	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// part is the one of a recipe that is being built.
type part struct {
	recipe.Part
	// start is the index of its first object.
	start int
	// root and revision are those of its source.
	root     Place
	revision string
	// variables is nil where none are substituted.
	variables *overlay.Variables
	// key covers its settings for finish, once that is needed.
	key parts.Key
}

// follow builds a recipe.
func (b *builder) follow(r *recipe.Recipe) {
	b.details.Sensitive, b.details.Private = slices.Clone(r.Sensitive), len(r.Sensitive) > 0
	for _, next := range r.Parts {
		b.part = part{Part: next, start: len(b.objects)}
		clear(b.located)
		if p := next.PostBuild; p != nil && (len(p.Variables) > 0 || p.Always || r.Incomplete) {
			var err error
			if b.part.variables, err = overlay.NewVariables(p.Variables, r.Incomplete || b.job.Offline); err != nil {
				b.problems.Addf(b.job.Path, 0, "%v", err)
				return
			}
		}
		b.buildPart()
		b.markSubstitutedSecrets()
	}
	if b.part = (part{}); r.Namespace != nil {
		b.addNamespace(*r.Namespace)
	}
}

func (b *builder) buildPart() {
	p, form := &b.part, AsItIs
	switch {
	case p.Source.Kind == recipe.ChartRepository:
		b.release(b.remoteChart(Archive{Repo: p.Source.URL, Name: p.Chart.Name, Version: p.Chart.Version}, origin{file: b.job.Path}), nil)
		return
	case p.Source.Kind == recipe.OCI && p.Tool == recipe.Helm && p.Folder == "":
		form = Packed
	case p.Tool == recipe.Flux || p.Chart.FilesReplaceDefaults:
		form = AsFlux
	}
	source, ok := b.openSource(p.Source, form)
	if p.root, p.revision = source.Place, source.Revision; !ok {
		return
	} else if form == Packed {
		b.release(b.unpack(source.Data, origin{file: Redact(p.Source.URL)}), nil)
		return
	}
	place := p.root.join(FromRoot(p.Folder))
	switch found := b.locate(place); {
	case found.Kind == Absent:
		b.problems.Addf(b.label(place), 0, "the folder %s; commit it, or correct the path", cmp.Or(found.Refusal, "does not exist"))
	case found.Kind == File && p.Tool == recipe.Helm:
		b.release(b.localChart(found.Place, origin{file: b.job.Path}, 0), nil)
	case found.Kind != Folder:
		b.problems.Addf(b.label(place), 0, "%s", cmp.Or(found.Refusal, "this is not a folder; name the folder that holds it"))
	default:
		b.buildFolder(found.Place)
	}
}

// FromRoot cleans a name as Flux does, for which nothing lies above the root.
func FromRoot(name string) string { return path.Join(".", path.Clean("/"+name)) }

func (b *builder) openSource(source recipe.Source, form Form) (_ Answer, ok bool) {
	answer := b.host(Question{Verb: Open, Source: &source, Form: form})
	if answer.Kind == Refused && !b.goesWithout(answer.Refusal) {
		b.problems.Addf(b.job.Path, 0, "%s", answer.Refusal)
	}
	return answer, answer.Kind != Refused
}

func (b *builder) buildFolder(folder Place) {
	tool := b.part.Tool
	switch {
	case tool != recipe.Detect:
	case len(b.kustomizationFiles(folder)) > 0:
		tool = recipe.Kustomize
	case b.locate(folder.join(chartFile)).Kind != Absent:
		tool = recipe.Helm
	default:
		tool = recipe.Directory
	}
	switch tool {
	case recipe.Flux, recipe.Kustomize:
		b.overlaid(folder)
	case recipe.Helm:
		b.release(b.localChart(folder, origin{file: b.job.Path}, 0), &folder)
	case recipe.Directory:
		b.directory(folder)
	default:
		b.problems.Addf(b.job.Path, 0, "the tool %q is not supported", tool)
	}
}

// isSkipped reports whether a place is one of this repository's that the job leaves out.
func (b *builder) isSkipped(place Place) bool {
	return slices.ContainsFunc(b.job.Skip, func(name string) bool { return path.Clean(name) == b.label(place) })
}

// postBuild substitutes a part's variables in an object, and sets its common metadata.
func (b *builder) postBuild(content fields.Object, file string, line int) (_ fields.Object, ok bool) {
	kind, name := resource.Text(content, "kind"), resource.Text(content, "metadata", "name")
	if b.part.variables != nil {
		substituted, madeUp, err := b.part.variables.Substitute(content)
		if undefined, is := errors.AsType[overlay.UndefinedError](err); is {
			err = overlay.UndefinedError{Name: b.unlessSecret(undefined.Name)}
		}
		if err != nil {
			b.problems.Addf(file, line, "%s %s: %v", kind, name, err)
			return nil, false
		}
		for _, variable := range madeUp {
			b.notef(file, line, "the variable %s is not defined here, so it has a stand-in", b.unlessSecret(variable))
		}
		if len(b.details.Sensitive) > 0 {
			b.details.Sensitive = append(b.details.Sensitive, b.part.variables.Reshaped(content, substituted, b.details.Sensitive)...)
		}
		content = substituted
	}
	if kind != resource.CRD.Kind || b.part.Tool != recipe.Helm || !slices.Contains(b.details.KeptCRDs, name) {
		overlay.SetMetadata(content, b.part.Labels, b.part.Annotations)
	}
	return content, true
}

func (b *builder) unlessSecret(variable string) string {
	if slices.ContainsFunc(b.details.Sensitive, func(secret string) bool { return strings.Contains(secret, "${"+variable) }) {
		return "in an encrypted value"
	}
	return variable
}

// markSubstitutedSecrets keeps a decrypted text sensitive in the form that substitution gave it.
func (b *builder) markSubstitutedSecrets() {
	for _, secret := range b.details.Sensitive {
		if b.part.variables == nil || !strings.Contains(secret, "$") {
			continue
		}
		if text, err := b.part.variables.Text(secret); err == nil && text != secret {
			b.details.Sensitive = append(b.details.Sensitive, text)
		}
	}
}

func (b *builder) addNamespace(wanted recipe.Namespace) {
	id := resource.ID{Kind: "Namespace", Name: wanted.Name}
	if slices.ContainsFunc(b.objects, func(o Object) bool { return o.identity().ID == id }) {
		return
	}
	content := fields.Object{"apiVersion": "v1", "kind": "Namespace", "metadata": fields.Object{"name": wanted.Name}}
	overlay.SetMetadata(content, wanted.Labels, wanted.Annotations)
	overlay.SetMetadata(content, nil, map[string]string{common.OnRemoveAnnotation: common.OnRemoveKeep})
	b.finish(content, b.job.Path, 0, "")
}
