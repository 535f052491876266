package argo

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

type generator struct {
	List     *listGenerator       `json:"list"`
	Clusters *clusterGenerator    `json:"clusters"`
	Git      *gitGenerator        `json:"git"`
	Matrix   *matrixGenerator     `json:"matrix"`
	Merge    *mergeGenerator      `json:"merge"`
	Selector metav1.LabelSelector `json:"selector"`
}

type listGenerator struct {
	Elements     []document `json:"elements"`
	ElementsYAML string     `json:"elementsYaml"`
	Template     document   `json:"template"`
}

type clusterGenerator struct {
	Selector metav1.LabelSelector `json:"selector"`
	Values   map[string]string    `json:"values"`
	FlatList bool                 `json:"flatList"`
	Template document             `json:"template"`
}

// generate returns a generator's rows of parameters, and its own template.
func (s *set) generate(place string, written document, depth int) (rows []document, template document, err error) {
	var g generator
	data, _ := json.Marshal(written) // It was decoded from JSON.
	if err := decode(place+".", data, &g); err != nil {
		return nil, nil, err
	}
	kinds := []bool{g.List != nil, g.Clusters != nil, g.Git != nil, g.Matrix != nil, g.Merge != nil}
	kinds = slices.DeleteFunc(kinds, func(has bool) bool { return !has })
	isLeaf := g.Matrix == nil && g.Merge == nil
	switch {
	case len(kinds) != 1:
		return nil, nil, fmt.Errorf("%s has %d generators; give it one of list, git, clusters, matrix and merge", place, len(kinds))
	case !isLeaf && depth > 1:
		return nil, nil, fmt.Errorf("%s is nested too deeply; Argo CD takes one matrix or merge inside another", place)
	case g.Matrix != nil:
		rows, err = s.matrix(place+".matrix", *g.Matrix, depth)
		template = g.Matrix.Template
	case g.Merge != nil:
		rows, err = s.merge(place+".merge", *g.Merge, depth)
		template = g.Merge.Template
	case g.List != nil:
		rows, err = s.list(*g.List)
		template = g.List.Template
	case g.Clusters != nil:
		rows, err = s.clusterRows(*g.Clusters)
		template = g.Clusters.Template
	default:
		rows, err = s.git(*g.Git)
		template = g.Git.Template
	}
	if err != nil && !isLeaf {
		return nil, nil, err
	} else if err == nil {
		rows, err = s.filter(rows, g.Selector)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", place, err)
	}
	return rows, template, nil
}

// filter also holds the rows to the set's limits.
func (s *set) filter(rows []document, selector metav1.LabelSelector) (kept []document, _ error) {
	if len(rows) > maxRows {
		return nil, errTooMany
	}
	for _, row := range rows {
		if err := s.budget.spend(weigh(row)); err != nil {
			return nil, err
		}
		flat, err := s.budget.flatten(row)
		if err != nil {
			return nil, err
		} else if selects(selector, flat) {
			kept = append(kept, row)
		}
	}
	return kept, checkSelector(selector)
}

func (s *set) list(g listGenerator) (rows []document, _ error) {
	for i, element := range g.Elements {
		if !s.spec.GoTemplate {
			flat := maps.Clone(element)
			if values, ok := element["values"].(document); ok {
				delete(flat, "values")
				for key, value := range values {
					flat["values."+key] = value
				}
			}
			for _, key := range slices.Sorted(maps.Keys(flat)) {
				if _, isText := flat[key].(string); !isText {
					return nil, fmt.Errorf("list.elements[%d].%.64s is not a text; put quotes around it, or set goTemplate", i, key)
				}
			}
			element = flat
		}
		rows = append(rows, element)
	}
	data, err := toJSON("list.elementsYaml", []byte(g.ElementsYAML))
	if err != nil {
		return nil, err
	}
	var more []document
	if json.Unmarshal(data, &more) != nil {
		return nil, errors.New("list.elementsYaml is not a list of mappings; correct it")
	}
	return append(rows, more...), nil
}

func (s *set) clusterRows(g clusterGenerator) (rows []document, _ error) {
	if err := checkSelector(g.Selector); err != nil {
		return nil, err
	}
	clusters, err := s.clusters()
	if err != nil && !isOutOfSight(err) {
		return nil, fmt.Errorf("reading Argo CD's cluster Secrets: %w", err)
	}
	// As in Argo CD, no selector matches this cluster while it has no labels, not even one that only excludes.
	hasSelector := len(g.Selector.MatchLabels)+len(g.Selector.MatchExpressions) > 0
	for _, c := range clusters {
		if hasSelector && (len(c.labels) == 0 || !selects(g.Selector, c.labels)) {
			continue
		}
		row := document{"name": c.name, "nameNormalized": gotemplate.Normalize(c.name), "server": c.server, "project": c.project}
		meta := row
		prefix := "metadata."
		if s.spec.GoTemplate && len(c.labels) > 0 {
			meta, prefix = document{}, ""
			row["metadata"] = meta
		}
		for name, texts := range map[string]map[string]string{"labels": c.labels, "annotations": c.annotations} {
			if len(texts) > 0 {
				s.put(meta, prefix+name, texts)
			}
		}
		rows = append(rows, row)
	}
	const note = "a clusters generator selects no known cluster; if it is for this one, declare the cluster's Secret with its labels"
	if len(rows) == 0 && !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
	if err := s.addValues(g.Values, rows); err != nil || !g.FlatList {
		return rows, err
	}
	list := make([]any, len(rows))
	for i, row := range rows {
		list[i] = row
	}
	return []document{{"clusters": list}}, nil
}
