package audit

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestTheLogQuotesTheClusterOnlyForAPathThatOptsIn(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	said := "refused: " + fields.Quote("CANARY")
	log := Withholding(zap.New(core)).With(zap.String("context", said))
	log.Debug(said, zap.Error(errors.New(said)), zap.String("detail", said))
	for _, show := range []config.ShowValues{config.ShowAuto, config.ShowNever, "", config.ShowAlways} {
		Entry{Message: said, ShowValues: show, Changes: []fields.Change{{Path: "a", Op: fields.Added, New: []byte(`"CANARY"`)}}}.Log(log)
	}
	var leaks []int
	for _, line := range logs.All() {
		leaks = append(leaks, strings.Count(fmt.Sprint(line.Message, line.ContextMap()), "CANARY"))
	}
	assert.Equal(t, []int{0, 0, 0, 0, 2}, leaks)
}
