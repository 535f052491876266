package sops

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMissingKeyIsToldFromADamagedFile(t *testing.T) {
	keyless, keyed := Ring{}, Ring{own: []grant{{}}}
	for err, want := range map[error]bool{
		keyless.noKeyFor([]Envelope{{Key: "arn"}}): true,
		keyless.noKeyFor([]Envelope{{PGP: true}}):  true,
		keyless.noKeyFor([]Envelope{{}}):           true,
		keyed.noKeyFor([]Envelope{{}}):             true,
		errNoKey:                                   true,
		ErrService:                                 true,
		errDamaged:                                 false,
		ErrPlain:                                   false,
		errors.New("SOPS/a.yaml is not YAML"):      false,
	} {
		assert.Equal(t, want, TellsOfKey("app/a.yaml: "+err.Error()), err.Error())
	}
}
