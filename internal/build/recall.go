package build

import (
	"encoding/json"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// Earlier is what an earlier build of the path left. Its objects lack their JSON and their files.
type Earlier struct {
	Memos   []parts.Memo
	Objects []Object
}

// recollection is a build's dealings with the one before it and the next.
type recollection struct {
	*parts.Memory
	// effects counts what a memo could not repeat.
	effects int
	// retry, unless nil, is the job to do instead, as this build has taken a way that leads nowhere.
	retry   *Job
	secrets parts.SetSum
	// hashes holds those of the files that were read.
	hashes map[Place]string
}

func newRecollection(earlier Earlier) recollection {
	return recollection{Memory: parts.NewMemory(earlier.Memos), hashes: map[Place]string{}}
}

// stamp returns what stands for a file's content, or "" if that is not known or of no use.
func (b *builder) stamp(place Place) string {
	if hash, isRead := b.memory.hashes[place]; isRead || b.memory.IsEmpty() {
		return hash
	}
	return b.host(Question{Verb: Stamp, Place: place}).Hash
}

// finishKey covers all that finish depends on besides an object. Private says that this includes sensitive texts.
func (b *builder) finishKey() (key parts.Key, private bool) {
	m, p := &b.memory, &b.part
	if p.key == "" {
		settings := p.Part // Without what is done before finish, and often changes.
		settings.Source, settings.Overlay = recipe.Source{}, recipe.Overlay{}
		text, _ := json.Marshal(settings) // It is plain data.
		incomplete := b.job.Recipe != nil && b.job.Recipe.Incomplete
		p.key = parts.Sum(fmt.Sprintf("%s %#v %v", text, p.PostBuild, []bool{b.isArgos(), b.job.Offline, incomplete}))
	}
	if p.variables == nil {
		return parts.Sum(string(p.key), fmt.Sprint(b.details.Charted)), false
	}
	secrets := m.secrets.Of(b.details.Sensitive)
	return parts.Sum(p.key, parts.Key(fmt.Sprint(b.details.Charted)), secrets), len(b.details.Sensitive) > 0
}

// recall adds the objects of an earlier build's memo, if there is one. place says where each is declared now.
func (b *builder) recall(key parts.Key, place func(i int, object *Object)) bool {
	memo := b.memory.Recall(key)
	if memo == nil {
		return false
	}
	b.details.Work.Reused++
	b.remember(func() {
		for i, object := range b.job.Earlier.Objects[memo.First:][:memo.Count] {
			object.Earlier = memo.First + i + 1
			place(i, &object)
			b.add(object, "", "")
		}
		b.notes = append(b.notes, memo.Notes...)
	}, func([]string) (parts.Key, bool) { return key, memo.Private })
	return true
}

// remember leaves a memo of the objects and notes that work adds, unless it did anything else or key gives "".
func (b *builder) remember(work func(), key func(notes []string) (_ parts.Key, private bool)) {
	first, notes, effects := len(b.objects), len(b.notes), b.memory.effects+len(b.details.Sensitive)
	work()
	memo := parts.Memo{First: first, Count: len(b.objects) - first, Notes: append([]string(nil), b.notes[notes:]...)}
	if memo.Key, memo.Private = key(memo.Notes); memo.Key != "" && effects == b.memory.effects+len(b.details.Sensitive) {
		b.memory.Leave(memo)
	}
}

// once has read add the objects of a file, unless an earlier build has read the same.
func (b *builder) once(reader string, place Place, read func()) {
	label := b.label(place)
	settings, private := b.finishKey()
	key := func() parts.Key {
		if hash := b.stamp(place); hash != "" {
			return parts.Sum(reader, label, hash, string(settings))
		}
		return ""
	}
	if !b.recall(key(), func(_ int, object *Object) { object.File = label }) {
		b.details.Work.Built++
		b.remember(read, func([]string) (parts.Key, bool) { return key(), private })
	}
}

// repeat is told of an object that is declared again, which makes both declarations depend on each other.
func (b *builder) repeat(first int, again Object) {
	b.memory.effects++
	b.memory.Spoil(first)
	if first >= b.part.start && (again.Earlier > 0 || b.objects[first].Earlier > 0) && b.memory.retry == nil {
		b.memory.retry = new(b.job) // Their JSON is needed to compare them.
		b.memory.retry.Earlier = Earlier{}
	}
}
