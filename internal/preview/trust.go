package preview

import (
	"cmp"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

// limit says how a path is planned that does not get the account that a proposal gives it.
type limit struct {
	kind limitKind
	// asked is the account in the proposal, and is zero for the daemon's own.
	asked config.ServiceAccount
}

type limitKind int

const (
	// kept is for a path that the base has, and that is planned with the account that it has there.
	kept limitKind = iota + 1
	// borrowed is for a new one, which is planned with the account of the path around it.
	borrowed
	// withheld is for a new one that the base has no account for. Nothing of it is sent.
	withheld
)

// trust is what the settings in force let a proposal do.
type trust struct {
	inForce, proposed map[string]config.Path
}

func byName(c *config.Config) map[string]config.Path {
	all := map[string]config.Path{}
	maps.Copy(all, c.Elsewhere)
	for _, p := range c.Paths {
		all[p.Path] = p
	}
	return all
}

// withinRights returns the proposed configuration with no more rights, and no more live values on show, than the one in force gives.
// All else is the proposal's own, since a plan writes nothing.
func withinRights(proposed, inForce *config.Config) (*config.Config, map[string]limit) {
	t, limits := trust{byName(inForce), byName(proposed)}, map[string]limit{}
	trusted := &config.Config{Paths: slices.Clone(proposed.Paths), Elsewhere: proposed.Elsewhere, Folders: proposed.Folders}
	for i, p := range proposed.Paths {
		account, kind := t.accountOf(p)
		if trusted.Paths[i].ServiceAccount = account; kind != 0 {
			limits[p.Path] = limit{kind, p.ServiceAccount}
		}
		if shown := t.showValuesOf(p); p.ShowValues.ShowsMoreThan(shown) {
			trusted.Paths[i].ShowValues = shown
		}
	}
	return trusted, limits
}

// accountOf returns no limit where that is the path's own. Any account counts as less than the daemon's own rights.
func (t trust) accountOf(p config.Path) (config.ServiceAccount, limitKind) {
	within := func(ceiling config.ServiceAccount, otherwise limitKind) (config.ServiceAccount, limitKind) {
		if ceiling.Name == "" || ceiling == p.ServiceAccount {
			return p.ServiceAccount, 0
		}
		return ceiling, otherwise
	}
	if base, found := t.inForce[p.Path]; found {
		return within(base.ServiceAccount, kept)
	}
	if parent, found := t.proposed[p.Parent]; found {
		account, kind := t.accountOf(parent)
		if kind == withheld {
			return p.ServiceAccount, withheld
		}
		return within(account, borrowed)
	}
	// What any path may send, a proposal could send by putting it there.
	var outer config.Path
	isGiven := len(t.inForce) == 0
	for _, base := range t.inForce {
		if base.IsChild() {
			continue
		} else if config.Contains(base.Path, p.Path) && (outer.Path == "" || config.Contains(outer.Path, base.Path)) {
			outer = base
		}
		isGiven = isGiven || base.User() == "" || base.User() == p.User()
	}
	switch {
	case outer.Path != "":
		return within(outer.ServiceAccount, borrowed)
	case isGiven:
		return p.ServiceAccount, 0
	}
	return p.ServiceAccount, withheld
}

// showValuesOf gives a new path no more than any path has.
func (t trust) showValuesOf(p config.Path) config.ShowValues {
	if base, found := t.inForce[p.Path]; found {
		return base.ShowValues
	}
	least := config.ShowAuto
	for _, base := range t.inForce {
		if least.ShowsMoreThan(base.ShowValues) {
			least = base.ShowValues
		}
	}
	return least
}

func has(c *config.Config, name string) bool {
	_, found := c.Find(name)
	return found
}

// policyOf lists what changes for this cluster. A path that comes or goes by its clusters shows as a change of that key.
func policyOf(inForce, proposed *config.Config) (changes, lifted []config.Change) {
	with := func(c, other *config.Config) []config.Path {
		paths := slices.Clone(c.Paths)
		for _, p := range other.Paths {
			if elsewhere, found := c.Elsewhere[p.Path]; found && !has(c, p.Path) {
				paths = append(paths, elsewhere)
			}
		}
		return slices.SortedFunc(slices.Values(paths), func(a, b config.Path) int { return cmp.Compare(a.Path, b.Path) })
	}
	return config.Changes(with(inForce, proposed), with(proposed, inForce)), config.Lifted(with(inForce, proposed), proposed.Paths)
}
