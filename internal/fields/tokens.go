package fields

import (
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// tokenShape is the form of a credential that its issuer made easy to recognise.
type tokenShape struct {
	// hint is in every match, and is much cheaper to look for.
	hint    string
	pattern *lazy.Regexp
}

func shape(hint, pattern string) tokenShape { return tokenShape{hint, lazy.MustCompile(pattern)} }

var tokenShapes = []tokenShape{
	shape("gh", `gh[pousr]_[A-Za-z0-9]{20,}`),
	shape("github_pat_", `github_pat_\w{20,}`),
	shape("gl", `gl(?:pat|dt|rt|ptt)-[\w-]{20,}|glsa_\w{32,}`),
	shape("IA", `\bA[KS]IA[A-Z0-9]{16}\b`),
	shape("xox", `xox[abeprs]-\d[\w-]{10,}`),
	shape("xapp-", `xapp-\d-[\w-]{10,}`),
	shape("hooks.slack.com/", `hooks\.slack\.com/\w+/[\w/]{20,}`),
	shape("/api/webhooks/", `/api/webhooks/\d+/[\w-]{30,}`),
	shape("k_", `\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}`),
	shape("whsec_", `whsec_[A-Za-z0-9+/]{24,}`),
	shape("sk-", `\bsk-(?:(?:proj|ant|svcacct)-[\w-]{20,}|[A-Za-z0-9]{32,})`),
	shape("AIza", `AIza[\w-]{30,}`),
	shape("ya29.", `ya29\.[\w-]{20,}`),
	shape("GOCSPX-", `GOCSPX-[\w-]{20,}`),
	shape("eyJ", `eyJ[\w-]{8,}\.[\w-]{3,}\.[\w-]*`),
	shape("SG.", `SG\.[\w-]{16,}\.[\w-]{16,}`),
	shape("hv", `\bhv[sb]\.[\w-]{20,}`),
	shape("npm_", `npm_[A-Za-z0-9]{30,}`),
	shape("pypi-", `pypi-Ag[\w-]{30,}`),
	shape("hf_", `\bhf_[A-Za-z0-9]{30,}`),
	shape("dckr_pat_", `dckr_pat_[\w-]{20,}`),
	shape("_v1_", `do[opr]_v1_[a-f0-9]{40,}`),
	shape("shp", `shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}`),
	shape("AGE-SECRET-KEY-", `AGE-SECRET-KEY-1[A-Z0-9]{20,}`),
	shape("Bearer ", `Bearer [\w.~+/-]{20,}`),
}

// shortestToken is the run of word characters and hyphens that every shape has.
const shortestToken = 15

// mayHoldToken spares most texts the search for each shape.
func mayHoldToken(text string) bool {
	run := 0
	for i := range len(text) {
		if c := text[i]; c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-' {
			if run++; run == shortestToken {
				return true
			}
		} else {
			run = 0
		}
	}
	return false
}

func maskTokens(text string) string {
	if !mayHoldToken(text) {
		return text
	}
	for _, shape := range tokenShapes {
		if strings.Contains(text, shape.hint) {
			text = shape.pattern.ReplaceAllLiteralString(text, hiddenText)
		}
	}
	return text
}

func holdsToken(text string) bool { return maskTokens(text) != text }
