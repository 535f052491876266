package apply

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// rightRetry is how often one revert finds out, for all that need the same right, whether it is back.
const rightRetry = 10 * time.Second

// right is what a revert needs: to write a kind in a namespace, and to create one if the object is gone.
type right struct {
	user      string
	kind      schema.GroupKind
	namespace string
	creates   bool
}

func (j *job) rightFor(found *status.Drift) right {
	return right{j.settings.User(), found.GroupKind(), found.Namespace, found.Deleted}
}

// missingRights holds those that reverts were refused for. The zero value is ready.
type missingRights struct {
	mu      sync.Mutex
	missing map[right]*missingRight
}

type missingRight struct {
	message string
	nextTry time.Time
}

// await returns how long a revert must wait for the right. If it need not, the try is the caller's.
func (r *missingRights) await(needed right) (time.Duration, string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	missing := r.missing[needed]
	if missing == nil {
		return 0, ""
	}
	if left := time.Until(missing.nextTry); left > 0 {
		return wait.Jitter(left, 0.1), missing.message
	}
	missing.nextTry = time.Now().Add(rightRetry)
	return 0, ""
}

// lose returns what to say of drift that cannot be reverted without the right.
func (r *missingRights) lose(needed right, what string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.missing == nil {
		r.missing = map[right]*missingRight{}
	}
	message := fmt.Sprintf("%s may not %s, so drift is reported and left until that right is granted",
		cmp.Or(needed.user, "Holdfast"), what)
	r.missing[needed] = &missingRight{message: message, nextTry: time.Now().Add(rightRetry)}
	return message
}

// use is told of a revert that succeeded, and reports whether its right was missing until now.
func (r *missingRights) use(needed right) (wasMissing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wasMissing = r.missing[needed] != nil
	delete(r.missing, needed)
	return wasMissing
}
