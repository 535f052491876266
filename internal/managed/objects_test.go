package managed_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

// remarks each make an object that is at rest notable.
var remarks = []func(*managed.Object){
	func(obj *managed.Object) { obj.Record = nil },
	func(obj *managed.Object) { obj.Checked = false },
	func(obj *managed.Object) { obj.Unknown = "forbidden" },
	func(obj *managed.Object) { obj.Drift = &status.Drift{ID: obj.ID} },
	func(obj *managed.Object) { obj.HeldRevert = "a volume" },
	func(obj *managed.Object) { obj.LeftBy = "a mark" },
	func(obj *managed.Object) { obj.Leaving = true },
	func(obj *managed.Object) { obj.Lost = true },
	func(obj *managed.Object) { obj.Stale = true },
	func(obj *managed.Object) { obj.Doubtful = true },
}

func TestWhatIsKeptOfAPathsObjectsIsWhatALookAtEachGives(t *testing.T) {
	s, random := memstate.New(t), rand.New(rand.NewPCG(2, 0))
	s.Commit(config.Defaults("a"), config.Defaults("b"))
	remarked := map[resource.ID]bool{}
	for range 2000 {
		s.Update(func(c *managed.Change) {
			one, path := id(fmt.Sprint(random.IntN(5))), []string{"a", "b"}[random.IntN(2)]
			switch random.IntN(5) {
			case 0:
				c.Forget(one)
			case 1:
				entries, _ := c.Entries(c.Path(path))
				c.NoteListed(path, entries)
			default:
				obj := c.Object(one)
				if !obj.Exists() || random.IntN(4) == 0 {
					obj = c.Own(path, one)
				}
				obj.Comparison = managed.Comparison{Checked: true}
				obj.Leaving, obj.Lost, obj.Stale, obj.Doubtful = false, false, false, false
				obj.Record = &plan.Record{ID: one, APIVersion: fmt.Sprint("v", random.IntN(3)), Digest: fmt.Sprint(random.IntN(3))}
				if remarked[one] = random.IntN(3) == 0; remarked[one] {
					remarks[random.IntN(len(remarks))](&obj)
				}
				c.Put(obj)
			}
		})
		v, guarded := s.View(), managed.Kinds{}
		for p := range v.Paths() {
			var content uint32
			listsAll := true
			for obj := range p.Objects() {
				if listsAll = listsAll && p.Listed[obj.ID]; obj.IsApplied() {
					content += crc32.ChecksumIEEE([]byte(obj.Record.Digest))
				}
				if p.Guards(obj) {
					guarded[obj.GVK()] = false
				}
			}
			for listed := range p.Listed {
				owner, _ := v.Find(listed)
				listsAll = listsAll && (owner == p || owner != nil && !owner.Listed[listed])
			}
			_, areListed := v.Entries(p)
			require.Equal(t, listsAll, areListed)
			require.Equal(t, fmt.Sprintf("%08x", content), p.Content())
			require.Equal(t, p.Select(func(obj managed.Object) bool { return remarked[obj.ID] }),
				p.SelectNotable(func(managed.Object) bool { return true }))
		}
		require.Equal(t, guarded, v.Guarded().Kinds)
	}
}
