package render

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/internal/versions"
)

// answerChart takes the questions that are not about a tree or a kustomization's URL.
func (h *host) answerChart(ctx context.Context, question build.Question) (answer build.Answer, handled bool) {
	var data []byte
	var err error
	switch question.Verb {
	case build.Unwrap:
		if data, err = h.unwrap(ctx, question.Demand); errors.Is(err, sops.ErrService) {
			return h.failed(err), true
		} else if err != nil {
			// A refusal lasts, unless a file may yet get the key.
			h.transient = h.transient || h.keysMayChange && !errors.Is(err, ErrEncrypted)
			return build.Answer{Kind: build.Refused, Refusal: err.Error()}, true
		}
	case build.Substitute:
		if h.substitute == nil {
			break
		}
		text, err := h.substitute(question.Text)
		if data = []byte(text); err != nil {
			return build.Answer{Kind: build.Refused, Refusal: err.Error()}, true
		}
	case build.Whole:
		h.whole = question.Text
	case build.Open:
		return h.open(ctx, *question.Source), true
	case build.Commit:
		h.record.commit = h.trees[0].Revision()
		return build.Answer{Revision: h.record.commit}, true
	case build.Index:
		if question.Source == nil || versions.IsExact(question.Archive.Version) {
			data, _, err = h.remotes.of(question.Source).index(ctx, question.URL, indexLifetime)
		} else {
			data, err = h.polled(h.remotes.of(question.Source).index(ctx, question.URL, intervalOf(*question.Source)))
		}
		h.awaitsChart = err == nil
	case build.Tags:
		data, err = h.polled(h.remotes.of(question.Source).tags(ctx, question.URL, intervalOf(*question.Source)))
		h.awaitsChart = err == nil
	case build.Chart:
		if data, err = h.remotes.of(question.Source).chart(ctx, question.Archive); data != nil {
			h.awaitsChart = false
		}
		if wanted := question.Archive; data != nil && question.Source != nil {
			h.took(recipe.Revision{Source: build.Redact(wanted.Repo + "/" + wanted.Name), Revision: wanted.Version}, time.Time{})
		}
	case build.Capabilities, build.Lookup, build.Generated, build.Revision:
		if h.cluster != nil {
			data, err = h.askCluster(ctx, question)
		}
	default:
		return answer, false
	}
	if answer.Data = data; data != nil {
		answer.Kind = build.File
	}
	return h.fetched(answer, time.Time{}, err), true
}

func (h *host) askCluster(ctx context.Context, question build.Question) ([]byte, error) {
	switch question.Verb {
	case build.Capabilities:
		return encoded(h.cluster.Capabilities(ctx))
	case build.Generated:
		return encoded(h.cluster.Generated(ctx))
	case build.Revision:
		return encoded(build.RevisionIn(ctx, h.cluster, question.Release))
	default:
		h.askedCluster = true
		return h.cluster.Lookup(ctx, question.Object)
	}
}

func encoded[T any](value T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
