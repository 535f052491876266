package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

type matrixGenerator struct {
	Generators []document `json:"generators"`
	Template   document   `json:"template"`
}

type mergeGenerator struct {
	Generators []document `json:"generators"`
	MergeKeys  []string   `json:"mergeKeys"`
	Template   document   `json:"template"`
}

// matrix pairs each row of the first generator with those that the second gives for it.
func (s *set) matrix(place string, g matrixGenerator, depth int) (rows []document, _ error) {
	if len(g.Generators) != 2 {
		return nil, fmt.Errorf("%s has %d generators; give it two", place, len(g.Generators))
	}
	firsts, _, err := s.generate(place+".generators[0]", g.Generators[0], depth+1)
	if err != nil {
		return nil, err
	}
	second := place + ".generators[1]"
	generators, err := s.fillGenerator(g.Generators[1], firsts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", second, err)
	}
	for i, first := range firsts {
		others, _, err := s.generate(second, generators[i], depth+1)
		if err != nil {
			return nil, err
		} else if len(rows)+len(others) > maxRows {
			return nil, errTooMany
		} else if err := s.budget.spend(weigh(first) * len(others)); err != nil {
			return nil, err
		}
		for _, other := range others {
			row, err := s.pair(first, other)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", place, err)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (s *set) pair(first, other document) (document, error) {
	if s.spec.GoTemplate {
		return overlay(other, first), nil
	}
	row := document{}
	for _, side := range []document{first, other} {
		for _, key := range slices.Sorted(maps.Keys(side)) {
			text := fmt.Sprint(side[key])
			if earlier, found := row[key]; found && earlier != text {
				return nil, fmt.Errorf("its generators give %.64q different values; rename one, or set pathParamPrefix", key)
			}
			row[key] = text
		}
	}
	return row, nil
}

// fillGenerator fills a matrix's second generator with each row of the first.
// A text among its values that lacks a parameter is left for the generator itself to fill.
func (s *set) fillGenerator(g document, rows []document) (generators []document, _ error) {
	rest, values := maps.Clone(g), document{}
	for _, kind := range []string{"git", "clusters"} {
		if inner, ok := g[kind].(document); ok && inner["values"] != nil {
			inner = maps.Clone(inner)
			values[kind] = document{"values": inner["values"]}
			delete(inner, "values")
			rest[kind] = inner
		}
	}
	rests, err := s.fill(rest, rows, s.spec.GoTemplateOptions)
	filledValues, valuesErr := s.fill(values, rows, []string{"missingkey=error"})
	if err = cmp.Or(err, valuesErr); err != nil {
		return nil, err
	}
	for i := range rows {
		if rests[i].err != nil || !filledValues[i].onlyLacksKeys {
			return nil, cmp.Or(rests[i].err, filledValues[i].err)
		}
		generators = append(generators, overlay(rests[i].document, filledValues[i].document))
	}
	return generators, nil
}

// merge has later generators override the rows of the first that agree with theirs in the merge keys.
func (s *set) merge(place string, g mergeGenerator, depth int) (rows []document, _ error) {
	if len(g.Generators) < 2 || len(g.MergeKeys) == 0 {
		return nil, fmt.Errorf("%s needs mergeKeys and at least two generators; add them", place)
	}
	positions := map[string]int{}
	for i, written := range g.Generators {
		inner := fmt.Sprintf("%s.generators[%d]", place, i)
		generated, _, err := s.generate(inner, written, depth+1)
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for _, row := range generated {
			values := document{}
			for _, name := range g.MergeKeys {
				values[name] = row[name]
			}
			data, _ := json.Marshal(values) // They were decoded from JSON.
			key := string(data)
			if err := s.budget.spend(len(key)); err != nil {
				return nil, err
			} else if seen[key] {
				return nil, fmt.Errorf("%s gives %.200s twice; choose mergeKeys that tell its rows apart", inner, key)
			}
			seen[key] = true
			if position, found := positions[key]; found {
				rows[position] = overlay(rows[position], row)
			} else if i == 0 {
				positions[key], rows = len(rows), append(rows, row)
			}
		}
	}
	return rows, nil
}
