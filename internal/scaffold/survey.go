package scaffold

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// repository is what one walk over the files has found.
type repository struct {
	files fs.FS
	// skips, unless nil, spares the reading of manifests.
	skips func(file string) bool
	// folders holds those with something to deploy, parents first.
	folders []*folder
	// uses maps a folder to the files and folders that its kustomization, chart or module takes in.
	uses map[string][]string
	// used has all of those, and patches the files that change objects rather than declare them.
	used, patches map[string]bool
	// objects are Flux's and Argo CD's, and toolFolders all with a sign of those tools.
	objects     []object
	toolFolders map[string]bool
	notes       []string
}

type folder struct {
	name string
	kind config.Type
	// part says that it cannot be deployed by itself: a component, a library chart or a shared module.
	part      bool
	manifests []string
	// kustomization is the file of one, and tool is whose objects a chart's templates make.
	kustomization, tool string
}

// object is a document of a file.
type object struct {
	file string
	root *yaml.Node
}

func (o object) text(keys ...string) string { return yamldoc.Text(o.root, keys...) }
func (o object) name() string               { return o.text("metadata", "name") }
func (o object) namespace() string          { return o.text("metadata", "namespace") }
func (o object) group() string              { return resource.GroupOf(o.text("apiVersion")) }

func (o object) is(group, kind string) bool { return o.group() == group && o.text("kind") == kind }

var (
	// manifestStart recognises one that does not parse, so that its folder is reported and not passed over.
	manifestStart = lazy.MustCompile(`(?m)^apiVersion:`)

	skippedFolders = []string{"node_modules", "testdata"}
	// Only Kubernetes' own groups have no dot.
	dotlessGroups = []string{"", "apps", "autoscaling", "batch", "extensions", "policy"}
	// toolGroups are those of files that look like objects and configure a program.
	toolGroups = []string{"backstage.io", "eksctl.io", "kind.x-k8s.io", "kustomize.config.k8s.io"}
)

func survey(ctx context.Context, files fs.FS) (*repository, error) {
	r := newRepository(files)
	return r, r.walk(ctx, ".")
}

func newRepository(files fs.FS) *repository {
	return &repository{
		files: files, uses: map[string][]string{}, used: map[string]bool{}, patches: map[string]bool{}, toolFolders: map[string]bool{},
	}
}

func (r *repository) walk(ctx context.Context, name string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	entries, err := fs.ReadDir(r.files, name)
	if err != nil {
		r.notes = append(r.notes, "not looked at: "+err.Error())
		return nil
	}
	f := &folder{name: name}
	var subfolders []string
	for _, entry := range entries {
		switch file := path.Join(name, entry.Name()); {
		case entry.IsDir():
			if !strings.HasPrefix(entry.Name(), ".") && !slices.Contains(skippedFolders, entry.Name()) {
				subfolders = append(subfolders, file)
			}
		case slices.Contains(konfig.RecognizedKustomizationFileNames(), entry.Name()):
			r.readKustomization(f, file)
		case entry.Name() == ".sourceignore", strings.HasPrefix(entry.Name(), ".argocd-source"):
			r.toolFolders[name] = true
		case entry.Name() == "Chart.yaml":
			r.readChart(f, file)
		case terraform.ConfigurationFile.MatchString(entry.Name()):
			r.readTerraform(f, file)
		case build.Matters(entry.Name()) && (r.skips == nil || !r.skips(file)):
			r.readManifest(f, file)
		}
	}
	if f.kind == "" && len(f.manifests) > 0 {
		f.kind = config.TypePlain
	}
	if f.kind != "" {
		r.folders = append(r.folders, f)
	}
	if f.kind == config.TypeHelm {
		return nil // Its subfolders hold templates and subcharts.
	}
	for _, subfolder := range subfolders {
		if err := r.walk(ctx, subfolder); err != nil {
			return err
		}
	}
	return nil
}

// read returns a file as text, or as it is if it cannot be decoded. The check of its path then says why.
func (r *repository) read(file string) []byte {
	data, err := fs.ReadFile(r.files, file)
	if err != nil {
		r.notes = append(r.notes, "not looked at: "+err.Error())
	}
	if text, err := textfile.Decode(file, data); err == nil {
		return text
	}
	return data
}

// firstDocument returns nil if there is none that can be read.
func firstDocument(file string, text []byte) *yaml.Node {
	for doc := range yamldoc.Documents(file, text) {
		return doc.Root
	}
	return nil
}

func (r *repository) readManifest(f *folder, file string) {
	text := r.read(file)
	if !bytes.Contains(text, []byte("apiVersion")) {
		return
	}
	found := false
	for doc := range yamldoc.Documents(file, text) {
		if doc.Root == nil {
			found = found || manifestStart.Match(text)
			if bytes.Contains(text, []byte(fluxDomain)) || bytes.Contains(text, []byte(argoGroup)) {
				r.notes = append(r.notes, fmt.Sprint("not read: ", doc.Problems[len(doc.Problems)-1]))
				r.toolFolders[f.name] = true
			}
			continue
		}
		if yamldoc.Field(doc.Root, "sops", "mac") != nil {
			r.notes = appendNew(r.notes, encryptedNote)
		}
		roots := []*yaml.Node{doc.Root}
		if strings.HasSuffix(yamldoc.Text(doc.Root, "kind"), "List") {
			roots = append(roots, yamldoc.Items(yamldoc.Field(doc.Root, "items"))...)
		}
		for _, root := range roots {
			o := object{file, root}
			found = found || o.isForCluster()
			if toolOf(o.group(), o.text("kind")) != "" {
				r.objects, r.toolFolders[f.name] = append(r.objects, o), true
			}
		}
	}
	if found {
		f.manifests = append(f.manifests, file)
	}
}

const encryptedNote = "some files are encrypted with SOPS; " +
	"give the daemon and `holdfast validate` their keys, or validate with --no-decrypt"

func (o object) isForCluster() bool {
	group := o.group()
	return o.text("apiVersion") != "" && o.text("kind") != "" && (o.name() != "" || yamldoc.Field(o.root, "items") != nil) &&
		o.text("metadata", "annotations", konfig.IgnoredByKustomizeAnnotation) != "true" &&
		(strings.Contains(group, ".") || slices.Contains(dotlessGroups, group)) && !slices.Contains(toolGroups, group)
}

// folder returns nil for one with nothing to deploy directly in it, and kindOf "".
func (r *repository) folder(name string) *folder {
	for _, f := range r.folders {
		if f.name == name {
			return f
		}
	}
	return nil
}

func (r *repository) kindOf(name string) config.Type {
	if f := r.folder(name); f != nil {
		return f.kind
	}
	return ""
}
