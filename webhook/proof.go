package webhook

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"net/http"
	"slices"
	"strings"
)

// signingPrefix starts a signing token of GitLab's, the rest of which is the key in base64.
const signingPrefix = "whsec_"

// proof is a delivery's claim to know the secret. It holds if the sum, once the body has been written to it, is among those offered.
type proof struct {
	hash.Hash
	offered [][]byte
}

func (p proof) holds() bool {
	sum := p.Sum(nil)
	return slices.ContainsFunc(p.offered, func(offered []byte) bool { return hmac.Equal(sum, offered) })
}

// proofIn returns nil for a delivery whose headers have settled that it is genuine, and a refusal where they settle that it is not.
func proofIn(header http.Header, secret []byte) (p *proof, refusal string) {
	encoded, isSigningToken := bytes.CutPrefix(secret, []byte(signingPrefix))
	key, err := base64.StdEncoding.DecodeString(string(encoded))
	isSigningToken = isSigningToken && err == nil && len(key) > 0
	switch signatures, token := header.Get("Webhook-Signature"), header.Get("X-Gitlab-Token"); {
	case signatures != "" && isSigningToken:
		return standardProof(header, signatures, key), ""
	case token != "":
		// Sums are compared, so that the time does not tell the secret's length.
		if given, want := sha256.Sum256([]byte(token)), sha256.Sum256(secret); !hmac.Equal(given[:], want[:]) {
			return nil, "X-Gitlab-Token does not match: give GitLab and HOLDFAST_WEBHOOK_SECRET the same secret"
		}
		return nil, ""
	case signatures != "":
		return nil, "the delivery is signed with a signing token: give HOLDFAST_WEBHOOK_SECRET all of it, with " + signingPrefix
	case header.Get("X-Gitlab-Event") != "":
		return nil, "the delivery has no proof of its sender: set the webhook's signing token or secret token on GitLab"
	}
	digest, isSHA256 := strings.CutPrefix(header.Get("X-Hub-Signature-256"), "sha256=")
	if !isSHA256 {
		digest = cmp.Or(header.Get("X-Gitea-Signature"), header.Get("X-Forgejo-Signature"))
	}
	signature, err := hex.DecodeString(digest)
	if err != nil || len(signature) != sha256.Size {
		return nil, "X-Hub-Signature-256 is missing or malformed: set the webhook's secret on " + sender(header)
	}
	return &proof{hmac.New(sha256.New, secret), [][]byte{signature}}, ""
}

// standardProof follows Standard Webhooks, but for its limit on age: a delivery may be late or repeated here, as those of any host.
func standardProof(header http.Header, signatures string, key []byte) *proof {
	p := &proof{Hash: hmac.New(sha256.New, key)}
	p.Write([]byte(header.Get("Webhook-Id") + "." + header.Get("Webhook-Timestamp") + "."))
	for signature := range strings.FieldsSeq(signatures) {
		encoded, isHMAC := strings.CutPrefix(signature, "v1,")
		if offered, err := base64.StdEncoding.DecodeString(encoded); isHMAC && err == nil {
			p.offered = append(p.offered, offered)
		}
	}
	return p
}

// sender names the host that a delivery says it is from.
func sender(header http.Header) string {
	switch {
	case header.Get("X-Gitlab-Event") != "":
		return "GitLab"
	case header.Get("X-Forgejo-Event") != "":
		return "Forgejo"
	case header.Get("X-Gitea-Event") != "":
		return "Gitea"
	}
	return "GitHub"
}
