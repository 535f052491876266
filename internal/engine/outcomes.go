package engine

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/state"
)

// requestOutcome is what came of one request, so that to store its answer can be tried again without doing it twice.
type requestOutcome struct {
	uid   types.UID
	filed time.Time

	mu     sync.Mutex
	answer *state.Answer
}

func (r *requestOutcome) once(carryOut func() (*state.Answer, error)) (_ *state.Answer, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answer == nil {
		if r.answer, err = carryOut(); err != nil {
			return nil, err
		}
	}
	return new(*r.answer), nil
}

// requestOutcomes holds the outcome of each request for as long as its ConfigMap exists.
type requestOutcomes struct {
	mu     sync.Mutex
	byName map[string]*requestOutcome
}

func (rs *requestOutcomes) of(configMap *corev1.ConfigMap) *requestOutcome {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byName == nil {
		rs.byName = map[string]*requestOutcome{}
	}
	if known := rs.byName[configMap.Name]; known == nil || known.uid != configMap.UID {
		rs.byName[configMap.Name] = &requestOutcome{uid: configMap.UID, filed: configMap.CreationTimestamp.Time}
	}
	return rs.byName[configMap.Name]
}

func (rs *requestOutcomes) forget(name string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.byName, name)
}

// filedRequest is an override that was asked for before the start. It holds on to its outcome,
// since it may be tried again after the request has been answered and deleted.
type filedRequest struct {
	request state.Request
	outcome *requestOutcome
}

// unanswered returns the overrides among the stored requests that are still to be acted on.
func (rs *requestOutcomes) unanswered(stored []*corev1.ConfigMap) (filed []filedRequest) {
	for _, configMap := range stored {
		if request, err := state.RequestIn(configMap); err == nil && request.IsOverride() && request.Answer == nil {
			filed = append(filed, filedRequest{request, rs.of(configMap)})
		}
	}
	return filed
}
