// Package build is the inside of a render worker: it turns a folder into
// objects, knowing the repository only through the questions it asks a Host.
//
// Its errors and notes name files, lines, keys and objects. They never pass on
// a library's message, since those quote Secret data and whole patches.
package build

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

const maxNotes = 100

// Job says what to build.
type Job struct {
	Path, Type string
	Skip       []string
	MaxObjects int
	// Namespace is that of a release.
	Namespace string
	Helm      Helm
	// NotPlain, unless empty, says why the path must not be read as a plain folder.
	NotPlain string
	// Namespaces are those of a confined path, to which a SOPS file can be addressed.
	Namespaces []string
	// These are those of Surroundings.
	NoDecrypt, Comparing, ListValues bool
	// Recipe, unless nil, takes the place of Type and Helm, and Path is only a name.
	Recipe *recipe.Recipe
	// Offline says that all that is remote will be refused as NotFetched.
	Offline bool
	// PartSize is about how many objects a part of a large kustomization gets. A path is large with over four times as many.
	PartSize int
	Earlier  Earlier
	// whole, unless nil, is why kustomizations are not to be built in parts.
	whole error
}

func (j Job) isLarge(objects int) bool { return j.PartSize > 0 && objects > 4*j.PartSize }

// Details is what a build knows besides its objects.
type Details struct {
	// Values holds, as JSON, each chart's values with its defaults, if ListValues asks for that.
	Values [][]byte
	// Sensitive holds the texts that were decrypted, generated or looked up in a Secret.
	Sensitive []string
	// Private says that the objects depend on more than the repository's readers know.
	Private bool
	// Charted says that a chart was rendered. Releases holds each object's, as "namespace/name", or "".
	Charted  bool
	Releases []string
	// Charts lists the releases themselves.
	Charts []Release
	// KeptCRDs names those from a chart's crds folder, which Helm never deletes.
	KeptCRDs []string
	// Generated is to be stored for the next render, before any object is applied.
	Generated []helm.Value
	// Release is set, in place of objects, for the type helm-release.
	Release *helm.Expected
	// NeedsKeys says that a build without keys cannot tell which objects there are.
	NeedsKeys bool
	Work      parts.Work
}

// Output is a build's result. With Problems, only Details is set.
type Output struct {
	Objects  []Object
	Notes    []string
	Details  Details
	Problems string
	// Memos is for the next build of a large path.
	Memos []parts.Memo
}

// Object is a finished object and the place of its declaration.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	File                              string
	Line                              int
	JSON                              []byte
	// Earlier, unless 0, counts from 1 to the one among the job's earlier objects that has the JSON.
	Earlier int
}

// identity is what makes two declarations the same object.
type identity struct {
	resource.ID
	// hook tells a hook from the other objects with which it may share its name.
	hook string
}

func (o Object) identity() identity {
	return identity{ID: resource.ID{Group: resource.GroupOf(o.APIVersion), Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}}
}

// builder holds what both kinds of build gather. It goes on after a problem,
// so that all are reported.
type builder struct {
	job       Job
	host      Host
	located   map[Place]Answer
	urls      map[int]string // of each remote tree, for messages
	objects   []Object
	declared  map[identity]int // indexes of objects
	notes     []string
	problems  textfile.Problems
	details   Details
	generator helm.Generator
	// part is zero without a recipe.
	part part
	// unfetched is set once an offline build has gone without something.
	unfetched bool
	memory    recollection
}

// Run builds one path. It must not run concurrently, as kustomize has global state.
func Run(job Job, host Host) Output {
	b := &builder{job: job, host: host, located: map[Place]Answer{}, urls: map[int]string{}}
	expected := len(job.Earlier.Objects)
	b.declared, b.objects = make(map[identity]int, expected), slices.Grow(b.objects, expected)
	b.generator = helm.Generator{
		Load: b.loadGenerated, Generation: job.Helm.Generation, CertificateGeneration: job.Helm.CertificateGeneration,
	}
	if b.memory = newRecollection(job.Earlier); job.Recipe != nil {
		b.follow(job.Recipe)
	} else {
		b.build()
	}
	if b.memory.retry != nil {
		return Run(*b.memory.retry, host)
	}
	if err := b.problems.Err(); err != nil {
		details := Details{NeedsKeys: b.details.NeedsKeys, Private: b.details.Private, Charted: b.details.Charted}
		return Output{Problems: b.faults(err), Details: details}
	}
	if extra := len(b.notes) - maxNotes; extra > 0 {
		b.notes = append(b.notes[:maxNotes], textfile.Messagef(job.Path, 0, "%d more notes", extra))
	}
	b.details.Generated, b.details.Sensitive = b.generator.Values(), b.secrets()
	if !job.isLarge(len(b.objects)) {
		b.details.Work = parts.Work{}
		return Output{Objects: b.objects, Notes: b.notes, Details: b.details}
	}
	return Output{Objects: b.objects, Notes: b.notes, Details: b.details, Memos: b.memory.Left()}
}

func (b *builder) secrets() []string {
	return slices.Concat(b.details.Sensitive, b.generator.Secrets())
}

func (b *builder) build() {
	path, kind := b.job.Path, b.job.Type
	folder := b.locate(Place{Name: path})
	if folder.Kind == Absent {
		folder = Answer{Kind: Folder, Place: Place{Name: path}} // The configuration may say all about a release.
	}
	switch {
	case folder.Kind != Folder:
		b.problems.Addf(path, 0, "%s", cmp.Or(folder.Refusal, "this is not a folder; configure the folder that holds it"))
	case kind == "helm-release":
		b.expectRelease(folder.Place)
	case kind == "helm", kind == "" && b.job.Helm.Chart != "":
		b.helm(folder.Place)
	case !slices.Contains([]string{"", "kustomize", "plain"}, kind):
		b.problems.Addf(path, 0, "type %q gives no objects; use kustomize, helm or plain", kind)
	case kind != "plain" && len(b.kustomizationFiles(folder.Place)) > 0:
		b.kustomize(folder.Place)
	case kind == "kustomize":
		b.problems.Addf(path, 0, "the type is kustomize, but the folder has no kustomization.yaml; add one, or remove the type")
	case b.locate(folder.Place.join(chartFile)).Kind == Absent:
		b.plain(folder.Place)
	case kind == "plain":
		b.problems.Addf(folder.Place.join(chartFile).Name, 0, "the type is plain, but the folder is a Helm chart; remove the type")
	default:
		b.helm(folder.Place)
	}
}

// add keeps an object, unless it is declared twice or one too many.
func (b *builder) add(object Object, release, hook string) {
	id := object.identity()
	if id.hook = hook; b.job.Recipe != nil && len(b.job.Recipe.Parts) > 1 {
		id.Namespace = cmp.Or(id.Namespace, b.job.Namespace)
	}
	first, repeated := b.declared[id]
	if repeated {
		b.repeat(first, object)
	} else if release != "" || hook != "" {
		b.memory.effects++
	}
	switch {
	case repeated && first < b.part.start:
		b.notef(object.File, object.Line, "%s replaces the one of an earlier source", object.identity())
		b.objects[first], b.details.Releases[first] = object, release
	case repeated && bytes.Equal(object.JSON, b.objects[first].JSON):
		// Both kubectl and helm take the same object twice.
	case repeated:
		b.problems.Add(declaredTwice(object, b.objects[first]))
	case len(b.objects) == b.job.MaxObjects:
		b.tooManyObjects()
	default:
		b.declared[id] = len(b.objects)
		b.objects, b.details.Releases = append(b.objects, object), append(b.details.Releases, release)
	}
}

func declaredTwice(second, first Object) error {
	return textfile.Problemf(second.File, second.Line, "%s is also declared at %s; remove or rename one",
		second.identity(), textfile.Place(first.File, first.Line))
}

func (b *builder) tooManyObjects() {
	b.problems.Addf(b.job.Path, 0, "the path has more than %d objects; split it, or raise --max-objects", b.job.MaxObjects)
}

func (b *builder) notef(file string, line int, format string, args ...any) {
	b.notes = append(b.notes, textfile.Messagef(file, line, format, args...))
}

func (b *builder) locate(place Place) Answer {
	answer, known := b.located[place]
	if !known {
		answer = b.host(Question{Verb: Locate, Place: place})
		b.located[place] = answer
	}
	return answer
}

// label names a place in messages.
func (b *builder) label(place Place) string {
	if place.Tree == 0 {
		return place.Name
	}
	if place.Tree > 0 {
		return fmt.Sprintf("%s (%s)", b.urls[place.Tree], place.Name)
	}
	origin := b.locate(place).Origin
	if origin.Source == "" {
		return cmp.Or(origin.Name, place.Name)
	}
	return origin.Source + "//" + origin.Name
}

// nameInRepository returns where a file really lies, or "" if that is in another source.
func (b *builder) nameInRepository(place Place) string {
	if place.Tree > 0 || place.Name == "" {
		return ""
	}
	found := b.locate(place)
	if found.Origin.Source != "" {
		return ""
	}
	return cmp.Or(found.Origin.Name, found.Place.Name)
}
