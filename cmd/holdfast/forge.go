package main

// forgeFlags say which host Holdfast reports to.
type forgeFlags struct {
	githubFlags
}
