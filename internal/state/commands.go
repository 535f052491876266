package state

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const maxCommands = 1000

// takenCommands names the comments whose commands were begun. Its JSON form is a stored format.
type takenCommands struct {
	// Floor stands for all comments up to it, which no longer fit. GitHub's IDs only grow.
	Floor    int64   `json:"floor,omitempty"`
	Comments []int64 `json:"comments"`
}

// add reports whether the comment is new.
func (t *takenCommands) add(comment int64) bool {
	at, taken := slices.BinarySearch(t.Comments, comment)
	if taken || comment <= t.Floor {
		return false
	}
	if t.Comments = slices.Insert(t.Comments, at, comment); len(t.Comments) > maxCommands {
		t.Floor, t.Comments = t.Comments[0], t.Comments[1:]
	}
	return true
}

// TakeCommand stores that a comment's command is about to run, and is true only the first time.
// Whatever happens to the process or to its answer afterwards, the command cannot run again. It follows Load.
func (s *Store) TakeCommand(ctx context.Context, comment int64) (bool, error) {
	name := s.Instance.Name("commands")
	return s.update(ctx, name, func(stored *corev1.ConfigMap) (*corev1.ConfigMap, error) {
		var taken takenCommands
		if stored != nil {
			taken, _ = unpack[takenCommands](stored) // After damage, the answers on GitHub still tell.
		}
		if !taken.add(comment) {
			return nil, nil
		}
		blob, err := pack(taken)
		configMap := blobConfigMap(name, blob)
		s.mark(&configMap.ObjectMeta, commandsRecord)
		return configMap, err
	})
}
