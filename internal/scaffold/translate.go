package scaffold

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/render"
)

const (
	fluxDomain         = ".toolkit.fluxcd.io"
	fluxKustomizeGroup = "kustomize" + fluxDomain
	argoGroup          = "argoproj.io"
)

// toolOf names the tool whose configuration a kind is, or returns "".
func toolOf(group, kind string) string {
	switch {
	case strings.HasSuffix(group, fluxDomain):
		return "Flux"
	case group == argoGroup && slices.Contains([]string{"Application", "ApplicationSet", "AppProject"}, kind):
		return "Argo CD"
	}
	return ""
}

func toolOfObject(o render.Object) string { return toolOf(resource.GroupOf(o.APIVersion), o.Kind) }

// translator turns the other tools' objects into entries.
type translator struct {
	*Draft
	repo *repository
	// own holds the repository's addresses. It is empty if no object names one of them, as in a
	// mirror; a source then counts as this repository if its folder is here, and goes into assumed.
	own     []string
	assumed map[string]bool
	flux    []fluxEntry
}

// translate adds an entry for each object in scope, and for those that they deploy in turn.
// It reports whether the other tool is in use, in scope or elsewhere.
func (d *Draft) translate(repo *repository, scope string, remotes []string) (found bool) {
	t := &translator{Draft: d, repo: repo, own: ownAddresses(repo, remotes), assumed: map[string]bool{}}
	reached := []func(string) bool{func(file string) bool { return within(scope, file) }, repo.reads(scope)}
	pending := slices.Clone(repo.objects)
	for {
		next := slices.IndexFunc(pending, func(o object) bool {
			return slices.ContainsFunc(reached, func(reads func(string) bool) bool { return reads(o.file) })
		})
		if next < 0 {
			break
		}
		o, before := pending[next], len(d.Entries)
		pending, found = slices.Delete(pending, next, next+1), true
		t.object(o)
		for _, e := range d.Entries[before:] {
			if e.LeftOut == "" && scope != "." {
				reached = append(reached, repo.reads(e.Path))
			}
		}
	}
	t.linkFlux()
	if elsewhere := deployingFolders(pending); len(elsewhere) > 0 && len(d.Entries) == 0 {
		found = true
		d.notef("Flux's or Argo CD's objects in %s may deploy this folder, and were not translated; "+
			"run init on their folder to carry their settings over", firstFew(elsewhere))
	}
	if len(t.assumed) > 0 {
		d.notef("no Git remote of this folder is among the sources, so these were taken for this repository: %s",
			strings.Join(slices.Sorted(maps.Keys(t.assumed)), ", "))
	}
	if found {
		d.notef("every path starts as apply: never; " +
			"compare, stop the other tool without letting it prune, then set apply: always and adopt: true")
	}
	return found
}

// deployingFolders lists those that hold a Kustomization, an Application or an ApplicationSet.
func deployingFolders(objects []object) []string {
	folders := map[string]bool{}
	for _, o := range objects {
		if o.is(fluxKustomizeGroup, "Kustomization") || o.is(argoGroup, "Application") || o.is(argoGroup, "ApplicationSet") {
			folders[path.Dir(o.file)] = true
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

func (t *translator) object(o object) {
	isKustomization, isApplication := o.is(fluxKustomizeGroup, "Kustomization"), o.is(argoGroup, "Application")
	switch {
	case o.is(argoGroup, "ApplicationSet"):
		t.notef("%s is not translated; write a pattern such as apps/* for its folders, and clusters for its clusters", o)
	case !isKustomization && !isApplication:
	case t.repo.patches[o.file]:
		t.notef("%s is a patch, and is not carried over; make its change in the path by hand", o)
	case isKustomization:
		t.kustomization(o)
	default:
		t.application(o)
	}
}

// address reduces a repository's URL to what its HTTPS and SSH forms share. That has no credentials.
func address(url string) string {
	endpoint, err := transport.NewEndpoint(url)
	if err != nil || url == "" || endpoint.Protocol == "file" {
		return ""
	}
	name, _, _ := strings.Cut(endpoint.Path, "?")
	return strings.ToLower(endpoint.Host + "/" + strings.TrimSuffix(strings.Trim(name, "/"), ".git"))
}

func ownAddresses(repo *repository, remotes []string) (own []string) {
	for _, o := range repo.objects {
		urls := []string{o.text("spec", "url")}
		for _, source := range argoSources(o) {
			urls = append(urls, yamldoc.Text(source, "repoURL"))
		}
		for _, url := range urls {
			named := address(url)
			if named != "" && slices.ContainsFunc(remotes, func(remote string) bool { return address(remote) == named }) {
				own = append(own, named)
			}
		}
	}
	return own
}

func (t *translator) isForeign(url string) bool {
	return len(t.own) > 0 && address(url) != "" && !slices.Contains(t.own, address(url))
}

// locate gives the entry its folder and type, or leaves it out if the folder is not of this repository.
func (t *translator) locate(e *Entry, url, folder string) {
	e.Path = fromRoot(folder)
	switch {
	case t.isForeign(url):
		e.leaveOutf("it comes from %s, and a daemon follows one repository; copy the folder here, or install a second daemon", address(url))
	case !fs.ValidPath(e.Path) || !t.repo.hasFolder(e.Path):
		e.leaveOutf("the folder is not in this repository; copy it here from %s", cmp.Or(address(url), "its source"))
	case len(t.own) == 0 && address(url) != "" && e.LeftOut == "":
		t.assumed[address(url)] = true
	}
	if kind := t.repo.kindOf(e.Path); kind == config.TypeKustomize || kind == config.TypeHelm {
		e.Type = kind
	} else if t.repo.hasFolder(e.Path) {
		e.Type = config.TypePlain
	}
}

func (t *translator) add(e *Entry) {
	if first := t.at(e.Path); first != nil {
		e.leaveOutf("the folder is already the path of %s; give this one an overlay of its own, or choose between them with clusters",
			first.Origin)
	}
	t.Entries = append(t.Entries, e)
}

// noteRevision points out a ref that the daemon is not likely to follow.
func noteRevision(e *Entry, revision string) {
	if !slices.Contains([]string{"", "HEAD", "main", "master"}, revision) {
		e.notef("it followed the revision %s, and all paths follow the daemon's --branch or --tag", revision)
	}
}

// noteUnknownKeys lists the keys of a mapping that are not known, so that a new field of the other tool is never dropped in silence.
func noteUnknownKeys(e *Entry, node *yaml.Node, prefix string, advice map[string]string, known ...string) {
	for key, value := range yamldoc.Pairs(node) {
		isSet := len(value.Content) > 0 || yamldoc.Text(value) != "" && yamldoc.Text(value) != "false"
		if isSet && !slices.Contains(known, key.Value) {
			e.notef("%s.%s is not carried over%s", prefix, key.Value, strings.TrimSuffix("; "+advice[key.Value], "; "))
		}
	}
}

// isTrue reads a boolean as kubectl does.
func isTrue(node *yaml.Node, keys ...string) bool {
	return slices.Contains([]string{"true", "yes", "y", "on"}, strings.ToLower(yamldoc.Text(node, keys...)))
}
