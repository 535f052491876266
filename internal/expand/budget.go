package expand

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/holdfast-gitops/holdfast/source"
)

// The readers run in the daemon's own process, and a short text can name a long one many times.
const (
	maxReadingTime  = 2 * time.Minute
	maxReadingBytes = 256 << 20
	// maxKeptTemplateBytes bounds a result that outlives its expansion.
	maxKeptTemplateBytes = 1 << 20
)

var (
	errTooSlow  = fmt.Errorf("reading the objects of its account's paths takes more than %s; declare fewer", maxReadingTime)
	errTooHeavy = fmt.Errorf("the values and patches of its account's children take more than %d MiB; use fewer", maxReadingBytes>>20)
)

// budget is what the readers have spent on the objects of one account's paths, so that one team cannot use up another's.
type budget struct {
	// time is that of the whole expansion, less the waits for other sources. Bytes are those of one round.
	time  time.Duration
	bytes int
}

func (x *expansion) budgetOf(n *node) *budget {
	user := n.Settings.User()
	if x.budgets[user] == nil {
		x.budgets[user] = &budget{}
	}
	return x.budgets[user]
}

// exceeded is nil while more may be read.
func (b *budget) exceeded() error {
	switch {
	case b.bytes > maxReadingBytes:
		return errTooHeavy
	case b.time > maxReadingTime:
		return errTooSlow
	}
	return nil
}

// maxListed bounds the names that one search of a source's files meets. Links to folders can make a pattern match without end.
const maxListed = 500_000

var errTooManyNames = fmt.Errorf("it lists more than %d files and folders; narrow its pattern, or remove links that loop", maxListed)

// listed is a source's files for one search.
type listed struct {
	*source.Snapshot
	world *world
	names int
}

// ReadDir also fails the child past the limit, since fs.Glob passes over errors.
func (l *listed) ReadDir(name string) ([]fs.DirEntry, error) {
	if l.names > maxListed {
		l.world.unanswered = errTooManyNames
		return nil, errTooManyNames
	}
	entries, err := fs.ReadDir(l.Snapshot, name)
	l.names += len(entries)
	return entries, err
}

// Stat finds nothing past the limit, so that a search ends at once.
func (l *listed) Stat(name string) (fs.FileInfo, error) {
	if l.names > maxListed {
		l.world.unanswered = errTooManyNames
		return nil, errTooManyNames
	}
	return l.Snapshot.Stat(name)
}
