package argo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// environment is Argo CD's build environment, which some options may refer to.
type environment struct {
	variables map[string]string
	// written counts the bytes that variables have added.
	written int
	err     error
}

// expand gives nothing for an unknown variable, and one dollar sign for two.
func (e *environment) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if e.written += len(e.variables[name]); e.written > 1<<20 {
			e.err = errors.New("its variables add more than 1 MiB; use fewer")
			return ""
		}
		if strings.HasPrefix(name, "ARGOCD_APP_REVISION") {
			e.err = fmt.Errorf("the variable %.64s is not supported; commit the value in its place", name)
		}
		return e.variables[name]
	})
}

// expandFile keeps the name of a source in front of a file's.
func (e *environment) expandFile(name string, sources []source) string {
	first, rest, _ := strings.Cut(name, "/")
	for _, s := range sources {
		if s.Ref != "" && first == "$"+s.Ref {
			return first + "/" + e.expand(rest)
		}
	}
	if _, known := e.variables[strings.TrimPrefix(first, "$")]; strings.HasPrefix(first, "$") && refName.MatchString(first[1:]) && !known {
		e.err = fmt.Errorf("no source has the ref of %.100q; add one, or correct the name", name)
	}
	return e.expand(name)
}

// readOptions fills in the options of each tool, since the render may be the one to detect it.
func (a *application) readOptions(s source, part *recipe.Part) (err error) {
	env := &environment{variables: map[string]string{
		"$": "$", "ARGOCD_APP_NAME": a.instanceName(), "ARGOCD_APP_NAMESPACE": a.spec.Destination.Namespace,
		"ARGOCD_APP_PROJECT_NAME": a.projectName(), "ARGOCD_APP_SOURCE_REPO_URL": s.RepoURL, "ARGOCD_APP_SOURCE_PATH": s.Path,
		"ARGOCD_APP_SOURCE_TARGET_REVISION": s.TargetRevision,
	}}
	if err := a.readChart(s.Helm, &part.Chart, env); err != nil {
		return err
	}
	if part.Overlay, err = overlayOf(s.Kustomize, env); err != nil {
		return err
	}
	if part.Tool == recipe.Kustomize {
		part.Chart.KubeVersion, part.Chart.APIVersions = s.Kustomize.KubeVersion, s.Kustomize.APIVersions
	}
	part.Directory = directoryOf(s.Directory, env)
	return env.err
}

func (a *application) readChart(helm helmOptions, chart *recipe.Chart, env *environment) (err error) {
	if helm.Version != "" && helm.Version != "v3" {
		return fmt.Errorf("helm.version %.16q is not supported; remove it", helm.Version)
	}
	chart.ReleaseName, chart.Namespace = cmp.Or(helm.ReleaseName, a.metadata.Name), cmp.Or(helm.Namespace, a.unit.Settings.Namespace)
	chart.KubeVersion, chart.APIVersions, chart.AsTemplate = helm.KubeVersion, helm.APIVersions, true
	chart.SkipCRDs, chart.SkipSchemaValidation = helm.SkipCRDs, helm.SkipSchemaValidation
	chart.IgnoreMissingValuesFiles = helm.IgnoreMissingValueFiles
	for _, name := range helm.ValueFiles {
		chart.ValuesFiles = append(chart.ValuesFiles, env.expandFile(name, a.spec.sources()))
	}

	field, values := "helm.valuesObject", []byte(helm.ValuesObject) // It replaces values, and is not merged with them.
	if len(values) == 0 || string(values) == "null" {
		field = "helm.values"
		if values, err = toJSON(field, []byte(helm.Values)); err != nil {
			return errors.New("helm.values is not YAML that can be read; correct it") // The reason may quote a password.
		}
	}
	if values[0] == '{' {
		chart.Values = []json.RawMessage{values}
	} else if string(values) != "null" {
		return fmt.Errorf("%s is not a mapping; write it as in a values file", field)
	}

	// Helm takes the forms in this order, wherever they stand.
	for _, form := range []recipe.ParameterForm{recipe.Set, recipe.SetString} {
		for _, p := range helm.Parameters {
			if p.ForceString == (form == recipe.SetString) {
				value := escapeCommas(env.expand(p.Value))
				chart.Parameters = append(chart.Parameters, recipe.Parameter{Name: p.Name, Value: value, As: form})
			}
		}
	}
	for _, p := range helm.FileParameters {
		file := env.expandFile(p.Path, a.spec.sources())
		chart.Parameters = append(chart.Parameters, recipe.Parameter{Name: p.Name, Value: file, As: recipe.SetFile})
	}
	return nil
}

// escapeCommas keeps a value in one piece, unless it is a list.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
}

func overlayOf(k kustomizeOptions, env *environment) (recipe.Overlay, error) {
	if k.Version != "" && !strings.HasPrefix(strings.TrimPrefix(k.Version, "v")+".", "5.") {
		return recipe.Overlay{}, fmt.Errorf("kustomize.version %.16q is not supported, since Holdfast has version 5; remove it", k.Version)
	}
	overlay := recipe.Overlay{
		Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix, Patches: k.Patches,
		Components: k.Components, IgnoreMissingComponents: k.IgnoreMissingComponents,
		CommonLabels: k.CommonLabels, ForceCommonLabels: k.ForceCommonLabels,
		LabelWithoutSelector: k.LabelWithoutSelector, LabelIncludeTemplates: k.LabelIncludeTemplates,
		CommonAnnotations: k.CommonAnnotations, ForceCommonAnnotations: k.ForceCommonAnnotations,
	}
	for key, value := range k.CommonLabels {
		overlay.CommonLabels[key] = env.expand(value)
	}
	if k.CommonAnnotationsEnvsubst {
		for key, value := range k.CommonAnnotations {
			overlay.CommonAnnotations[key] = env.expand(value)
		}
	}
	for _, text := range k.Images {
		image := imageOf(env.expand(text))
		if image.Name == "" || image == (recipe.Image{Name: image.Name}) {
			return overlay, cmp.Or(env.err, fmt.Errorf("kustomize.images cannot have %.100q; write NAME:TAG or NAME=NEW:TAG", text))
		}
		overlay.Images = append(overlay.Images, image)
	}
	for _, replicas := range k.Replicas {
		count, err := strconv.ParseInt(replicas.Count.String(), 10, 32)
		if err != nil {
			return overlay, fmt.Errorf("kustomize.replicas of %.64q is no whole number; correct its count", replicas.Name)
		}
		overlay.Replicas = append(overlay.Replicas, recipe.Replicas{Name: replicas.Name, Count: count})
	}
	return overlay, nil
}

// imageOf reads an argument of "kustomize edit set image".
func imageOf(text string) (image recipe.Image) {
	old, name, renames := strings.Cut(text, "=")
	if !renames {
		name = old
	}
	name, image.Digest, _ = strings.Cut(name, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name, image.NewTag = name[:colon], name[colon+1:]
	}
	if image.Name = name; renames {
		image.Name, image.NewName = old, name
	}
	return image
}

func directoryOf(d directoryOptions, env *environment) recipe.DirectoryOptions {
	for _, variables := range [][]recipe.JsonnetVariable{d.Jsonnet.ExtVars, d.Jsonnet.TLAs} {
		for i := range variables {
			variables[i].Value = env.expand(variables[i].Value)
		}
	}
	return recipe.DirectoryOptions{Recurse: d.Recurse, Include: d.Include, Exclude: d.Exclude, Jsonnet: recipe.Jsonnet(d.Jsonnet)}
}
