package review

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/preview"
	"github.com/holdfast-gitops/holdfast/webhook"
)

const (
	// lookInterval is how often the results are held against what the daemon knows. That takes no request.
	lookInterval = time.Second
	// After a burst, a pull request is previewed again only so often, however restless the cluster is.
	refreshBurst    = 10
	refreshInterval = 30 * time.Second
)

// watched is an open pull request.
type watched struct {
	forge.Pull
	// result is a digest of what it shows. That follows from the paths in restsOn, which each cluster had as in sums.
	result    string
	restsOn   []string
	sums      map[string]string
	refreshes *rate.Limiter
}

func newWatched(pull forge.Pull) *watched {
	return &watched{Pull: pull, refreshes: rate.NewLimiter(rate.Every(refreshInterval), refreshBurst)}
}

// views holds those of the clusters that can be reached, by name. The daemon's own is under "".
type views map[string]*managed.View

type bases map[string]*preview.Basis

func (p *previewer) views() views {
	all := views{"": p.engine.View()}
	if p.Members != nil {
		members, _ := p.Members() // A preview tells of the error.
		for name, e := range members {
			if e != nil && e.View().Cluster.Unreachable == "" {
				all[name] = e.View()
			}
		}
	}
	return all
}

func (all views) bases() bases {
	b := bases{}
	for name, v := range all {
		b[name] = preview.BasisOf(v)
	}
	return b
}

func (b bases) sums(paths []string) (sums map[string]string, steady bool) {
	sums, steady = map[string]string{}, true
	for name, basis := range b {
		sum, isSteady := basis.Sum(paths)
		sums[name], steady = sum, steady && isSteady
	}
	return sums, steady
}

// look queues the pull requests whose results may be out of date. To lose a cluster is no reason, since that would only hide its part.
func (p *previewer) look(context.Context) error {
	now := p.views()
	if p.nextLook = time.Now().Add(lookInterval); maps.Equal(now, p.looked) {
		return nil
	}
	p.looked = now
	b := now.bases()
	for _, w := range p.open {
		sums, steady := b.sums(w.restsOn)
		maps.DeleteFunc(sums, func(name, sum string) bool { return w.sums[name] == sum })
		if steady && len(sums) > 0 {
			p.refresh(w)
		}
	}
	return nil
}

// refresh queues a pull request that has a result, unless it is queued.
func (p *previewer) refresh(w *watched) {
	if w.result != "" && !slices.ContainsFunc(p.queue, func(j *job) bool { return j.Number == w.Number }) {
		p.queue = append(p.queue, &job{Pull: w.Pull, again: true, queued: time.Now(), due: time.Now().Add(w.refreshes.Reserve().Delay())})
	}
}

// restate is for a new pipeline, by which GitLab then gates the merge, and which has no status yet. One that has it gets no write.
func (p *previewer) restate(event webhook.Event) {
	for _, w := range p.open {
		if w.Number == event.Number || w.Head == event.Head {
			w.result = "unknown"
			p.refresh(w)
		}
	}
}
