package report

import (
	"fmt"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// contexts names the commit statuses of one cluster. Its value is the context
// of the cluster's summary.
type contexts string

// These bounds keep a context below GitHub's 255 characters.
const (
	maxClusterName = 63
	maxPathName    = 150
)

var (
	oddInCluster = lazy.MustCompile(`[^A-Za-z0-9._-]`)
	oddInPath    = lazy.MustCompile(`[^A-Za-z0-9._/-]`)
)

func contextsOf(cluster string) contexts {
	return contexts("holdfast/" + distinctName(cluster, oddInCluster, maxClusterName))
}

func (c contexts) summary() string          { return string(c) }
func (c contexts) sync(path string) string  { return string(c) + "/" + pathName(path) + "/sync" }
func (c contexts) drift(path string) string { return string(c) + "/" + pathName(path) + "/drift" }

// driftOverview stands in for the drift statuses of very many paths.
func (c contexts) driftOverview() string { return string(c) + "/drift" }

// preview is the check on pull requests and merge groups.
func (c contexts) preview() string { return string(c) + "/preview" }

// owns is true for the statuses that follow from the cluster's status.
func (c contexts) owns(context string) bool {
	return context != c.preview() && (context == string(c) || strings.HasPrefix(context, string(c)+"/"))
}

func isDriftContext(context string) bool {
	// A cluster may be called "drift"; its summary has only one slash.
	return strings.HasSuffix(context, "/drift") && strings.Count(context, "/") > 1
}

func pathName(path string) string {
	if path == "." {
		return "(root)"
	}
	return distinctName(path, oddInPath, maxPathName)
}

// distinctName fits a name into a context. GitHub ignores case there, so a
// name with capitals gets a hash, as does one that had to be changed.
func distinctName(name string, odd *lazy.Regexp, limit int) string {
	fitted := odd.ReplaceAllString(name, "_")
	fitted = fitted[:min(len(fitted), limit)]
	if strings.ToLower(fitted) == name {
		return name
	}
	return fitted + "~" + digest.Of(name)[:8]
}

// shortDigest is how markers name a cluster or a path.
func shortDigest(text string) string { return digest.Of(text)[:16] }

// marker is the hidden first line by which an issue is found again. It holds
// digests, so that no name can end the comment.
type marker struct {
	issueKey
	cluster string
	// owner tells clusters of one name apart. It is empty where unknown.
	owner string
	// given holds the digests of the labels and assignees that the issue was given, with spaces between them.
	given string
}

// issueKey tells one cluster's issues apart.
type issueKey struct {
	topic topic
	path  string
}

// topic is what an issue is about.
type topic string

const (
	driftTopic   topic = "drift"
	failureTopic topic = "failure"
)

// overviewPath is the path in the marker of the issue that covers very many paths.
const overviewPath = ""

var markerPattern = lazy.MustCompile(
	`\A<!-- holdfast:(drift|failure) cluster=(\w+) path=(\w+) owner=(\w*) -->(?:<!-- given ([0-9a-f ]+) -->)?`)

func newMarker(about topic, cluster, path, clusterID string) marker {
	m := marker{issueKey: issueKey{about, shortDigest(path)}, cluster: shortDigest(cluster)}
	if clusterID != "" {
		m.owner = shortDigest(clusterID)
	}
	return m
}

// sameOwner gives a cluster that cannot tell who it is the benefit of the doubt.
func sameOwner(a, b string) bool { return a == b || a == "" || b == "" }

// parseMarker looks only at the start of a body, where no text from a cluster can be.
func parseMarker(body string) (marker, bool) {
	match := markerPattern.FindStringSubmatch(body)
	if match == nil {
		return marker{}, false
	}
	return marker{issueKey: issueKey{topic(match[1]), match[3]}, cluster: match[2], owner: match[4], given: match[5]}, true
}

func (m marker) String() string {
	text := fmt.Sprintf("<!-- holdfast:%s cluster=%s path=%s owner=%s -->", m.topic, m.cluster, m.path, m.owner)
	if m.given != "" {
		text += "<!-- given " + m.given + " -->"
	}
	return text
}
