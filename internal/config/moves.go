package config

// LiftedByMove is Lifted for objects that go from one path to another, as when a folder is renamed.
func LiftedByMove(from, to Path) []Change {
	// These guard no object that exists, or name paths that may be renamed too.
	from.Path, from.Namespace, from.Expand, from.DependsOn = to.Path, to.Namespace, to.Expand, to.DependsOn
	return Lifted([]Path{from}, []Path{to})
}
