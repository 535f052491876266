package doctor

import (
	"errors"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// keyFault finds the first failure to verify a commit or to decrypt a file. The status has only their texts.
func keyFault(cluster status.Cluster) (status.Check, bool) {
	if strings.Contains(cluster.ConfigError, "--verify-keys") {
		return keysPart.failed(cluster.ConfigError, "sign the commit, or add the signer's public key to the daemon's --verify-keys"), true
	}
	for _, path := range cluster.Paths {
		switch ready := path.Condition(status.Ready); {
		case ready.Reason != status.RenderFailed:
		case sops.TellsOfKey(ready.Message):
			return keysPart.failed(path.Path+": "+ready.Message,
				"give the daemon a key that the file is encrypted for, with SOPS_AGE_KEY, --age-key-file or --sops-key"), true
		case strings.Contains(ready.Message, " SOPS "):
			return keysPart.failed(path.Path+": "+ready.Message, "mend the file as the message says, since no key would open it"), true
		}
	}
	return status.Check{}, false
}

// unsignedIn returns the commit that a fetch has read and refused.
func unsignedIn(err error) (revision string, found bool) {
	if unsigned, found := errors.AsType[*source.UnsignedError](err); found {
		return unsigned.Revision, true
	}
	return "", false
}
