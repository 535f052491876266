package config

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestChangesAreGroupedAndCoverEverySetting(t *testing.T) {
	reverting := func(name string) Path {
		p := Defaults(name)
		p.Drift = DriftRevert
		return p
	}
	assert.Equal(t, []Change{{"added", []string{"c"}}, {"drift: notify -> revert", []string{"a", "c"}}, {"removed", []string{"b"}}},
		Changes([]Path{Defaults("a"), Defaults("b")}, []Path{reverting("a"), reverting("c")}))
	// The path's name, its template, Helm's inline values, the three that place a child in its tree, and its expansion are left out.
	settings := len(reflect.VisibleFields(reflect.TypeFor[Path]())) - 7 // Helm, Terraform and the embedded groups only hold others.
	settings += reflect.TypeFor[Helm]().NumField() + reflect.TypeFor[Terraform]().NumField()
	assert.Len(t, Path{}.asText(), settings-7)
	secret := Defaults("a")
	secret.Helm.Values = []byte(`{"word":"secret"}`)
	assert.Equal(t, []Change{{valuesChanged, []string{"a"}}}, Changes([]Path{Defaults("a")}, []Path{secret}))
}
