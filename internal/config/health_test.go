package config

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHealthRulesAreLayeredByKind(t *testing.T) {
	config, err := loadAlone(`
defaults:
  health: [{apiVersion: shop.io/v1, kind: Till, current: defaults}]
paths:
  - a
  - {path: b, health: [{apiVersion: shop.io/v2, kind: Cart, current: own, failed: broken, inProgress: ""}]}
  - {path: c, health: [{apiVersion: shop.io/v1, current: own}]}
health:
  - {apiVersion: shop.io/v1, current: top}
  - {apiVersion: shop.io/v1, kind: Cart, current: top}
  - {apiVersion: shop.io/v1, kind: Till, current: top}
`)
	require.NoError(t, err)
	rule := func(kind, current string) HealthRule {
		return HealthRule{Group: "shop.io", Kind: kind, Current: current}
	}
	own := HealthRule{Group: "shop.io", Kind: "Cart", Current: "own", Failed: "broken"}
	assert.Equal(t, []HealthRule{rule("Till", "defaults"), rule("Cart", "top"), rule("", "top")}, config.Paths[0].Health)
	assert.Equal(t, []HealthRule{own, rule("Till", "defaults"), rule("", "top")}, config.Paths[1].Health)
	assert.Equal(t, []HealthRule{rule("", "own")}, config.Paths[2].Health)

	data, err := json.Marshal(config.Paths[1])
	require.NoError(t, err)
	var stored Path
	require.NoError(t, json.Unmarshal(data, &stored))
	assert.True(t, stored.Equal(config.Paths[1]))
}

func TestNoHealthRulesLeaveTheStoredSettingsAsTheyWere(t *testing.T) {
	config, err := loadAlone("{health: [], paths: [{path: a, health: null}]}")
	require.NoError(t, err)
	assert.True(t, Defaults("a").Equal(config.Paths[0]))
	data, err := json.Marshal(config.Paths[0])
	require.NoError(t, err)
	assert.NotContains(t, string(data), "health")
}

func TestBadHealthRuleIsReportedWithItsLine(t *testing.T) {
	const cart = "- apiVersion: shop.io/v1\n  kind: Cart\n"
	for rules, want := range map[string]string{
		cart + "  current: status.phase = 1":   ":5: current cannot be used: it is not valid CEL at 1:14",
		cart + "  current: a\n  failed: 1 + 1": ":6: failed cannot be used: its result has the type int",
		cart + "  current: a\n  faild: b":      `:6: unknown key "faild"; the nearest known key is "failed"`,
		cart + "  current: !status.broken":     ":5: current starts with !",
		cart + "  current:":                    ":5: current has no value",
		cart + "  failed: a":                   ":3: this health rule has no current",
		"- {kind: Cart, current: a}":           ":3: this health rule has no apiVersion",
		"- {apiVersion: shop.io, current: a}":  `:3: apiVersion cannot be "shop.io"`,
		"- status.ready":                       ":3: a health rule must be a mapping",

		cart + "  current: a\n- {apiVersion: shop.io/v2, kind: Cart, current: b}": ":6: Cart.shop.io already has a health rule at line 3",
	} {
		_, err := loadAlone("paths: [a]\nhealth:\n" + rules)
		assert.ErrorContains(t, err, DefaultFile+want)
	}
}

func TestOnlyDifferentExpressionsCountTowardsTheLimit(t *testing.T) {
	text := "x-rules: &rules [{apiVersion: v1, current: a}]\npaths:\n"
	own := "paths:\n"
	for i := range maxExpressions + 1 {
		text += fmt.Sprintf("- {path: a%d, health: *rules}\n", i)
		own += fmt.Sprintf("- {path: a%d, health: [{apiVersion: v1, current: a%[1]d}]}\n", i)
	}
	_, err := loadAlone(text)
	assert.NoError(t, err)
	_, err = loadAlone(own)
	assert.ErrorContains(t, err, ":502: the file has more than 500 different expressions")
}

func TestCommonHealthRulesNeedNoPaths(t *testing.T) {
	rules, err := LoadCommonHealth(fstest.MapFS{"r.yaml": {Data: []byte("health: [{apiVersion: v1, kind: Pod, current: a}]")}}, "r.yaml")
	require.NoError(t, err)
	assert.Equal(t, []HealthRule{{Kind: "Pod", Current: "a"}}, rules)
}

func TestSchemaAndParserAgreeOnHealthRules(t *testing.T) {
	check := schemaChecker(t)
	for rule, valid := range map[string]bool{
		"{apiVersion: a.io/v1, kind: K, inProgress: a, failed: b, current: c}": true,
		"{apiVersion: v1, current: true}":                                      true,
		"{apiVersion: a.io, current: a}":                                       false,
		"{apiVersion: v1}":                                                     false,
		"{apiVersion: v1, current: a, ready: b}":                               false,
	} {
		for _, text := range []string{fileWithKeys("health: [" + rule + "]"), "{paths: [a], health: [" + rule + "]}"} {
			_, err := loadAlone(text)
			assert.Equal(t, valid, err == nil, "the parser on %s: %v", text, err)
			assert.Equal(t, valid, check(text) == nil, "the schema on %s", text)
		}
	}
}

func TestHealthRuleThatCouldMatchNoKindIsRefused(t *testing.T) {
	text := "version: 1\nhealth:\n  - apiVersion: cert-manager.io/v1\n    kind: Certificate.cert-manager.io\n    current: 'true'\n"
	_, err := LoadCommonHealth(fstest.MapFS{DefaultFile: {Data: []byte(text)}}, DefaultFile)
	assert.ErrorContains(t, err, "holdfast.yaml:4: kind")
}
