// Package recipe says how a path that Flux's or Argo CD's objects declare is rendered. It is plain data,
// which the readers of those objects make and package render carries out.
//
// The JSON form leaves out what may come from a Secret, so only reflect.DeepEqual tells whether two recipes are the same.
package recipe

import "encoding/json"

// Recipe gives the objects of one path.
type Recipe struct {
	// Parts are rendered in order. Of an object that several parts declare, the last declaration counts.
	Parts []Part `json:"parts,omitzero"`
	// Refs are the sources that a chart's files can name, as in "$values/prod.yaml". The keys have no dollar sign.
	Refs map[string]Source `json:"refs,omitzero"`
	// Namespace, if set, is added to the objects unless they have it already.
	Namespace *Namespace `json:"namespace,omitzero"`
	// Keys is the data of a Flux decryption Secret. The operator's keys are tried as well.
	Keys map[string][]byte `json:"-"`
	// Sensitive holds the texts among the variables and values that came from Secrets, so that they are masked in the result.
	Sensitive []string `json:"-"`
	// Incomplete says that stand-ins took the place of variables or values, because there was no cluster or key.
	// A chart that refuses its values then gives a note and no objects, and an undefined variable gives a note.
	Incomplete bool `json:"incomplete,omitzero"`
}

// Namespace is one that the tool creates for a path. It is never pruned.
type Namespace struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitzero"`
	Annotations map[string]string `json:"annotations,omitzero"`
}

// Part is one folder or chart, and what is done to it.
type Part struct {
	Source Source `json:"source,omitzero"`
	// Folder is counted from the source's root, which is "" or ".". It may begin with "./" or "/".
	// For Helm, it is the chart's folder or archive, and is empty for a chart repository or a chart in an OCI registry.
	Folder string `json:"folder,omitzero"`
	Tool   Tool   `json:"tool,omitzero"`
	// Overlay is for the tools Flux and Kustomize.
	Overlay Overlay `json:"overlay,omitzero"`
	// Directory is for the tool Directory.
	Directory DirectoryOptions `json:"directory,omitzero"`
	// Chart is for the tool Helm.
	Chart Chart `json:"chart,omitzero"`
	// PostBuild is nil where no variables are substituted.
	PostBuild *PostBuild `json:"postBuild,omitzero"`
	// Labels and Annotations are Flux's commonMetadata. They are set last, on each object's own metadata alone.
	Labels      map[string]string `json:"labels,omitzero"`
	Annotations map[string]string `json:"annotations,omitzero"`
}

// Tool says how a part becomes objects.
type Tool string

// The tools.
const (
	// Detect chooses as Argo CD does: Kustomize for a kustomization, else Helm for a Chart.yaml, else Directory.
	Detect Tool = ""
	// Flux builds a folder's kustomization, or makes one of the manifests and kustomizations below the folder.
	Flux Tool = "flux"
	// Kustomize needs a kustomization, and edits it as Argo CD does.
	Kustomize Tool = "kustomize"
	// Directory reads YAML, JSON and Jsonnet files as Argo CD does.
	Directory Tool = "directory"
	Helm      Tool = "helm"
)

// PostBuild has Flux's substitution run on each object that does not opt out.
type PostBuild struct {
	// Variables is the outcome of substituteFrom and substitute. As in Flux, nothing is substituted if it is empty, unless Always is set.
	Variables map[string]string `json:"-"`
	Always    bool              `json:"always,omitzero"`
}

// Overlay is merged into the folder's own kustomization, as both tools do.
type Overlay struct {
	Namespace  string  `json:"namespace,omitzero"`
	NamePrefix string  `json:"namePrefix,omitzero"`
	NameSuffix string  `json:"nameSuffix,omitzero"`
	Patches    []Patch `json:"patches,omitzero"`
	Images     []Image `json:"images,omitzero"`
	// Components are counted from the part's folder.
	Components              []string `json:"components,omitzero"`
	IgnoreMissingComponents bool     `json:"ignoreMissingComponents,omitzero"`
	BuildMetadata           []string `json:"buildMetadata,omitzero"`

	// The rest is Argo CD's.
	Replicas              []Replicas        `json:"replicas,omitzero"`
	CommonLabels          map[string]string `json:"commonLabels,omitzero"`
	CommonAnnotations     map[string]string `json:"commonAnnotations,omitzero"`
	LabelWithoutSelector  bool              `json:"labelWithoutSelector,omitzero"`
	LabelIncludeTemplates bool              `json:"labelIncludeTemplates,omitzero"`
	// Without these, a key that the kustomization already has is an error.
	ForceCommonLabels      bool `json:"forceCommonLabels,omitzero"`
	ForceCommonAnnotations bool `json:"forceCommonAnnotations,omitzero"`
}

// Patch has the JSON form of an item of kustomize's patches.
type Patch struct {
	Patch   string          `json:"patch,omitzero"`
	Path    string          `json:"path,omitzero"`
	Target  *Selector       `json:"target,omitzero"`
	Options map[string]bool `json:"options,omitzero"`
}

// Selector has the JSON form of a patch's target.
type Selector struct {
	Group              string `json:"group,omitzero"`
	Version            string `json:"version,omitzero"`
	Kind               string `json:"kind,omitzero"`
	Namespace          string `json:"namespace,omitzero"`
	Name               string `json:"name,omitzero"`
	LabelSelector      string `json:"labelSelector,omitzero"`
	AnnotationSelector string `json:"annotationSelector,omitzero"`
}

// Image has the JSON form of an item of kustomize's images.
type Image struct {
	Name    string `json:"name,omitzero"`
	NewName string `json:"newName,omitzero"`
	NewTag  string `json:"newTag,omitzero"`
	Digest  string `json:"digest,omitzero"`
}

// Replicas has the JSON form of an item of kustomize's replicas.
type Replicas struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// Chart says how a chart is rendered. Its values are, from the weakest: the chart's own, ValuesFiles, Values and Parameters.
type Chart struct {
	// Name and Version choose from a chart repository. Version may be a range, and is the newest release if empty.
	Name    string `json:"name,omitzero"`
	Version string `json:"version,omitzero"`
	// ReleaseName defaults to the chart's name, and Namespace to that of the path.
	ReleaseName string `json:"releaseName,omitzero"`
	Namespace   string `json:"namespace,omitzero"`
	// ValuesFiles are counted from the chart's folder, from the source's root if they begin with "/", or from one of
	// the recipe's Refs. They may be URLs or patterns. For a packaged chart, they are files inside it.
	ValuesFiles              []string `json:"valuesFiles,omitzero"`
	IgnoreMissingValuesFiles bool     `json:"ignoreMissingValuesFiles,omitzero"`
	// FilesReplaceDefaults is Flux's meaning of ValuesFiles: they are counted from the source's root, and replace the chart's own values.
	FilesReplaceDefaults bool `json:"filesReplaceDefaults,omitzero"`
	// Values are YAML or JSON documents, of which a later one wins.
	Values     []json.RawMessage `json:"-"`
	Parameters []Parameter       `json:"-"`
	// PostRenderers run in order, on all but the crds folder and, without PostRenderHooks, the hooks. Only their patches and images count.
	PostRenderers   []Overlay `json:"postRenderers,omitzero"`
	PostRenderHooks bool      `json:"postRenderHooks,omitzero"`
	// VersionFromRevision ends the chart's version with "+" and twelve digits of the source's commit or digest, as Flux does.
	VersionFromRevision bool `json:"versionFromRevision,omitzero"`
	// AsTemplate renders it as Argo CD does: it is always told of a first install, lookup finds nothing, and its hooks are Argo CD's.
	AsTemplate bool `json:"asTemplate,omitzero"`

	// CreateOnlyCRDs has those of the crds folder created if they are missing, and never updated.
	CreateOnlyCRDs       bool `json:"createOnlyCRDs,omitzero"`
	SkipCRDs             bool `json:"skipCRDs,omitzero"`
	SkipHooks            bool `json:"skipHooks,omitzero"`
	SkipSchemaValidation bool `json:"skipSchemaValidation,omitzero"`
	// KubeVersion and APIVersions replace the cluster's version and add to its APIs, also for the helmCharts of a kustomization.
	KubeVersion string   `json:"kubeVersion,omitzero"`
	APIVersions []string `json:"apiVersions,omitzero"`
}

// Parameter is what Helm's --set NAME=VALUE takes. Value is passed as it is, so a comma in it needs a backslash.
type Parameter struct {
	Name, Value string
	As          ParameterForm
}

// ParameterForm chooses among Helm's flags.
type ParameterForm string

// The forms. For SetFile, the value names a file as ValuesFiles do.
const (
	Set        ParameterForm = ""
	SetString  ParameterForm = "string"
	SetLiteral ParameterForm = "literal"
	SetFile    ParameterForm = "file"
)

// DirectoryOptions are those of Argo CD's directory source.
type DirectoryOptions struct {
	Recurse bool `json:"recurse,omitzero"`
	// Include and Exclude are Argo CD's patterns, for a file's name from the folder.
	Include string  `json:"include,omitzero"`
	Exclude string  `json:"exclude,omitzero"`
	Jsonnet Jsonnet `json:"jsonnet,omitzero"`
}

// Jsonnet is what a directory's Jsonnet files are given.
type Jsonnet struct {
	ExtVars []JsonnetVariable `json:"extVars,omitzero"`
	TLAs    []JsonnetVariable `json:"tlas,omitzero"`
	// Libs are counted from the source's root.
	Libs []string `json:"libs,omitzero"`
}

// JsonnetVariable has the JSON form that Argo CD gives it.
type JsonnetVariable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Code  bool   `json:"code,omitzero"`
}
