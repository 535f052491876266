package argo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

type setSpec struct {
	GoTemplate        bool       `json:"goTemplate"`
	GoTemplateOptions []string   `json:"goTemplateOptions"`
	Generators        []document `json:"generators"`
	Template          document   `json:"template"`
	TemplatePatch     string     `json:"templatePatch"`
	SyncPolicy        struct {
		PreserveResourcesOnDeletion bool   `json:"preserveResourcesOnDeletion"`
		ApplicationsSync            string `json:"applicationsSync"`
	} `json:"syncPolicy"`
	Strategy struct {
		Type          string `json:"type"`
		RollingSync   unused `json:"rollingSync"`
		DeletionOrder unused `json:"deletionOrder"`
	} `json:"strategy"`
	// Nested selectors always apply, and the other two concern edits to Applications in the cluster.
	ApplyNestedSelectors         unused `json:"applyNestedSelectors"`
	PreservedFields              unused `json:"preservedFields"`
	IgnoreApplicationDifferences unused `json:"ignoreApplicationDifferences"`
}

// The limits on one ApplicationSet.
const (
	maxRows      = 5000
	maxSetWeight = 64 << 20
	maxSetTime   = 30 * time.Second
)

// set is an ApplicationSet that is being read.
type set struct {
	installation
	spec     setSpec
	budget   budget
	listings map[[2]string]listing // by URL and revision
	notes    []string
	needs    []string
}

// readSet gives the Applications that can be listed, and one more unit that stands for any that cannot.
func readSet(object unit.Object, world unit.World) (reading unit.Reading) {
	s := &set{budget: budget{left: maxSetWeight, until: time.Now().Add(maxSetTime)}, listings: map[[2]string]listing{}}
	applications, err := s.generateAll(object, world)
	count := map[string]int{}
	for _, application := range applications {
		count[application.Name]++
	}
	for _, application := range applications {
		if count[application.Name] == 0 {
			continue
		}
		u := readApplication(application, world)
		if count[application.Name] > 1 {
			u.Elsewhere, u.Err = false, errors.New("several of its Applications have this name; give the template's name more parameters")
		}
		if policy := s.spec.SyncPolicy; u.Settings.Prune == config.PruneAlways &&
			(policy.PreserveResourcesOnDeletion || policy.ApplicationsSync == "create-update") {
			u.Settings.Prune = config.PruneGuarded // which holds the objects of an Application that vanishes
		}
		reading.Units, count[application.Name] = append(reading.Units, u), 0
	}
	if err != nil || len(s.needs) > 0 {
		reading.Units = append(reading.Units, unit.Unit{
			Name: unit.Name(config.ApplicationSet, object.Namespace, object.Name), Settings: world.Inherited(),
			Err: err, Needs: s.needs, Partial: true, Interval: pollInterval,
		})
	}
	reading.Notes = s.notes
	return reading
}

// generateAll goes on after a failure, and returns the first.
func (s *set) generateAll(object unit.Object, world unit.World) (applications []unit.Object, failure error) {
	if _, err := decodeObject(object.JSON, &s.spec); err != nil {
		return nil, err
	} else if err := s.spec.check(); err != nil {
		return nil, err
	} else if s.installation, err = installationFor(object.Namespace, world); err != nil {
		return nil, err
	}
	for i, g := range s.spec.Generators {
		place := fmt.Sprintf("spec.generators[%d]", i)
		rows, own, err := s.generate(place, g, 0)
		if err == nil && len(applications)+len(rows) > maxRows {
			return applications, errTooMany
		} else if err == nil {
			var generated []unit.Object
			generated, err = s.instantiate(object, own, rows)
			applications = append(applications, generated...)
		}
		if !errors.Is(err, unit.ErrNotFetched) {
			failure = cmp.Or(failure, err)
		}
	}
	return applications, failure
}

func (spec setSpec) check() error {
	switch sync := spec.SyncPolicy.ApplicationsSync; {
	case len(spec.Generators) == 0:
		return errors.New("spec.generators is empty; add one")
	case cmp.Or(spec.Strategy.Type, "AllAtOnce") != "AllAtOnce":
		return fmt.Errorf("spec.strategy.type %.32q is not supported; remove it, and order the children with dependsOn", spec.Strategy.Type)
	case !slices.Contains([]string{"", "sync", "create-update"}, sync):
		return fmt.Errorf("spec.syncPolicy.applicationsSync %.32q is not supported, since Applications follow each commit; remove it", sync)
	}
	for _, option := range spec.GoTemplateOptions {
		if !gotemplate.IsOption(option) {
			return fmt.Errorf("spec.goTemplateOptions cannot have %.64q; write one like missingkey=error", option)
		}
	}
	return nil
}

// instantiate makes an Application for each row, from the set's template under the generator's own. It keeps the set's kind and place.
func (s *set) instantiate(object unit.Object, own document, rows []document) (applications []unit.Object, failure error) {
	template := overlay(s.spec.Template, withoutEmpty(own))
	filled, err := s.fill(document{"template": template, "patch": s.spec.TemplatePatch}, rows, s.spec.GoTemplateOptions)
	if err != nil {
		return nil, err
	}
	for _, result := range filled {
		if result.err != nil {
			failure = cmp.Or(failure, fmt.Errorf("spec.template or spec.templatePatch fails: %w; correct it", result.err))
			continue
		}
		application := object
		patch, _ := result.document["patch"].(string)
		if application.Name, application.JSON, err = patched(result.document["template"], patch); err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		applications = append(applications, application)
	}
	return applications, failure
}

// patched applies a templatePatch, which cannot change the project.
func patched(template any, text string) (name string, data []byte, _ error) {
	patch, err := toJSON("spec.templatePatch", []byte(text))
	if err != nil {
		return "", nil, err
	}
	var application struct {
		Metadata struct{ Name string }
		Spec     struct{ Project string }
	}
	data, _ = json.Marshal(template) // It was decoded from JSON.
	if err := json.Unmarshal(data, &application); err != nil {
		return "", nil, explain("spec.template.", err)
	}
	if string(patch) != "null" {
		project, _ := json.Marshal(document{"spec": document{"project": application.Spec.Project}})
		for _, patch := range [][]byte{patch, project} {
			if data, err = jsonpatch.MergePatch(data, patch); err != nil || json.Unmarshal(data, &application) != nil {
				return "", nil, errors.New("spec.templatePatch does not give a part of an Application; correct it")
			}
		}
	}
	if name = application.Metadata.Name; len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", nil, fmt.Errorf("spec.template gives the name %.100q; make it one of lower-case letters, digits, dots and hyphens", name)
	}
	return name, data, nil
}
