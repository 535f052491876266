package controlplane

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	auditPolicyFile = "audit-policy.yaml"
	auditLogFile    = "audit.log"

	// RecordedNamespace is the one in which the audit log also has what each write resulted in.
	RecordedNamespace = "recorded"

	auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    users: [system:apiserver, system:kube-controller-manager, system:anonymous]
  - level: None
    userGroups: [system:serviceaccounts:kube-system]
  - level: RequestResponse
    namespaces: [` + RecordedNamespace + `]
    verbs: [create, update, patch, delete]
    omitManagedFields: true
  - level: Metadata
`
)

// Request is one request that the API server answered.
type Request struct {
	Verb        string // get, list, watch, create, update, patch, delete or deletecollection
	Resource    string // empty for discovery and other requests without an object
	Subresource string
	Namespace   string
	Name        string
	URI         string
	Code        int
	Time        time.Time // when the server received it
	User        string
	Response    json.RawMessage // only for writes in RecordedNamespace
}

type auditEvent struct {
	AuditID                  string
	Verb                     string
	RequestURI               string
	User                     struct{ Username string }
	ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
	ResponseObject           json.RawMessage
	RequestReceivedTimestamp time.Time
}

// Requests returns what the server has received from a user since a time,
// including what that user sent while impersonating another. A service account
// is named system:serviceaccount:NAMESPACE:NAME. A watch is listed once, when it
// starts. A request may be logged just after its client has the answer.
func (c *ControlPlane) Requests(user string, since time.Time) ([]Request, error) {
	since = since.Truncate(time.Microsecond) // the log's precision
	return c.readAudit(strconv.Quote(user), func(r Request) bool { return r.User == user && !r.Time.Before(since) })
}

// RecordedWrites returns everyone's successful writes in RecordedNamespace, in the order in which the server received them.
func (c *ControlPlane) RecordedWrites() ([]Request, error) {
	writes, err := c.readAudit(`"responseObject"`, func(r Request) bool {
		return r.Namespace == RecordedNamespace && r.Code < http.StatusMultipleChoices && !strings.Contains(r.URI, "dryRun")
	})
	slices.SortStableFunc(writes, func(a, b Request) int { return a.Time.Compare(b.Time) })
	return writes, err
}

// readAudit decodes only the lines that hold the text.
func (c *ControlPlane) readAudit(text string, matches func(Request) bool) ([]Request, error) {
	log, err := os.Open(c.path(auditLogFile))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	var requests []Request
	seen := map[string]bool{}
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return requests, nil // an unfinished line is still being written
		}
		if err != nil {
			return nil, err
		}
		if !bytes.Contains(line, []byte(text)) {
			continue
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("read %s: %w", log.Name(), err)
		}
		request := Request{
			Verb:        event.Verb,
			Resource:    event.ObjectRef.Resource,
			Subresource: event.ObjectRef.Subresource,
			Namespace:   event.ObjectRef.Namespace,
			Name:        event.ObjectRef.Name,
			URI:         event.RequestURI,
			Code:        event.ResponseStatus.Code,
			Time:        event.RequestReceivedTimestamp,
			User:        event.User.Username,
			Response:    event.ResponseObject,
		}
		if matches(request) && !seen[event.AuditID] {
			seen[event.AuditID], requests = true, append(requests, request)
		}
	}
}
