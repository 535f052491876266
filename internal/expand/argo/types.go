package argo

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// These types list every field that is understood, so that any other is refused by its name.

// unused is a field that changes nothing of what is deployed.
type unused = json.RawMessage

type metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type applicationSpec struct {
	Source               *source      `json:"source"`
	Sources              []source     `json:"sources"`
	Destination          destination  `json:"destination"`
	Project              string       `json:"project"`
	SyncPolicy           syncPolicy   `json:"syncPolicy"`
	IgnoreDifferences    []difference `json:"ignoreDifferences"`
	Info                 unused       `json:"info"`
	RevisionHistoryLimit unused       `json:"revisionHistoryLimit"`
}

type destination struct {
	Server    string `json:"server"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type syncPolicy struct {
	Automated *struct {
		Enabled  *bool `json:"enabled"`
		Prune    bool  `json:"prune"`
		SelfHeal bool  `json:"selfHeal"`
		// AllowEmpty gives way to Holdfast's guard, which holds a prune that empties a path.
		AllowEmpty bool `json:"allowEmpty"`
	} `json:"automated"`
	SyncOptions              []string `json:"syncOptions"`
	ManagedNamespaceMetadata *struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"managedNamespaceMetadata"`
	Retry unused `json:"retry"`
}

func (p syncPolicy) isAutomated() bool {
	return p.Automated != nil && (p.Automated.Enabled == nil || *p.Automated.Enabled)
}

type difference struct {
	Group                 string   `json:"group"`
	Kind                  string   `json:"kind"`
	Name                  string   `json:"name"`
	Namespace             string   `json:"namespace"`
	JSONPointers          []string `json:"jsonPointers"`
	JQPathExpressions     []string `json:"jqPathExpressions"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers"`
}

type source struct {
	RepoURL        string           `json:"repoURL"`
	Path           string           `json:"path"`
	TargetRevision string           `json:"targetRevision"`
	Chart          string           `json:"chart"`
	Ref            string           `json:"ref"`
	Name           string           `json:"name"`
	Helm           helmOptions      `json:"helm,omitzero"`
	Kustomize      kustomizeOptions `json:"kustomize,omitzero"`
	Directory      directoryOptions `json:"directory,omitzero"`
	Plugin         *plugin          `json:"plugin,omitzero"`
}

type helmOptions struct {
	ReleaseName             string          `json:"releaseName,omitempty"`
	Namespace               string          `json:"namespace,omitempty"`
	ValueFiles              []string        `json:"valueFiles,omitempty"`
	IgnoreMissingValueFiles bool            `json:"ignoreMissingValueFiles,omitempty"`
	Values                  string          `json:"values,omitempty"`
	ValuesObject            json.RawMessage `json:"valuesObject,omitempty"`
	Parameters              []struct {
		Name        string `json:"name"`
		Value       string `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters,omitempty"`
	FileParameters []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters,omitempty"`
	Version              string   `json:"version,omitempty"`
	KubeVersion          string   `json:"kubeVersion,omitempty"`
	APIVersions          []string `json:"apiVersions,omitempty"`
	SkipCRDs             bool     `json:"skipCrds,omitempty"`
	SkipSchemaValidation bool     `json:"skipSchemaValidation,omitempty"`
	// Tests never run, and a login never goes to another host.
	SkipTests       bool `json:"skipTests,omitempty"`
	PassCredentials bool `json:"passCredentials,omitempty"`
}

type kustomizeOptions struct {
	NamePrefix string   `json:"namePrefix,omitempty"`
	NameSuffix string   `json:"nameSuffix,omitempty"`
	Namespace  string   `json:"namespace,omitempty"`
	Images     []string `json:"images,omitempty"`
	Replicas   []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas,omitempty"`
	Patches                   []recipe.Patch    `json:"patches,omitempty"`
	Components                []string          `json:"components,omitempty"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents,omitempty"`
	CommonLabels              map[string]string `json:"commonLabels,omitempty"`
	ForceCommonLabels         bool              `json:"forceCommonLabels,omitempty"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector,omitempty"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates,omitempty"`
	CommonAnnotations         map[string]string `json:"commonAnnotations,omitempty"`
	ForceCommonAnnotations    bool              `json:"forceCommonAnnotations,omitempty"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst,omitempty"`
	Version                   string            `json:"version,omitempty"`
	KubeVersion               string            `json:"kubeVersion,omitempty"`
	APIVersions               []string          `json:"apiVersions,omitempty"`
}

type directoryOptions struct {
	Recurse bool   `json:"recurse,omitempty"`
	Include string `json:"include,omitempty"`
	Exclude string `json:"exclude,omitempty"`
	Jsonnet struct {
		ExtVars []recipe.JsonnetVariable `json:"extVars,omitempty"`
		TLAs    []recipe.JsonnetVariable `json:"tlas,omitempty"`
		Libs    []string                 `json:"libs,omitempty"`
	} `json:"jsonnet,omitzero"`
}

type plugin struct {
	Name       string            `json:"name,omitempty"`
	Env        []json.RawMessage `json:"env,omitempty"`
	Parameters []json.RawMessage `json:"parameters,omitempty"`
}
