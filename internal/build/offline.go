package build

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/parts"
)

// NotFetched is the refusal that an offline build gets for all that is remote.
const NotFetched = "it is not fetched offline"

// goesWithout reports whether a refusal is NotFetched, in which case the caller is to go on as well as it can.
func (b *builder) goesWithout(refusal string) bool {
	is := b.job.Offline && strings.Contains(refusal, NotFetched)
	b.unfetched = b.unfetched || is
	return is
}

// faults returns the problems that are not just for want of something remote.
func (b *builder) faults(problems error) string {
	return strings.Join(slices.DeleteFunc(strings.Split(problems.Error(), "\n"), b.goesWithout), "\n")
}

// dropUnfetched takes out of a kustomization the bases that folder has blanked.
func (k *kustomizer) dropUnfetched(c *kustomization) {
	for _, list := range []*[]string{&c.Resources, &c.Components, &c.Generators, &c.Transformers, &c.Validators} {
		if k.unfetched && slices.Contains(*list, "") {
			*list = slices.DeleteFunc(*list, func(item string) bool { return item == "" })
			c.input.text = parts.Rewritten(c.Kustomization)
		}
	}
}
