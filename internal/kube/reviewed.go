package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/transport"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

const reviewsPath = "/apis/authorization.k8s.io/v1/"

// objectsPath gives the group, version, namespace, resource and name. It matches no subresource.
var objectsPath = lazy.MustCompile(`^/(?:api|apis/([^/]+))/([^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?$`)

// reviewed lets a read-only daemon read with an account's rights. It may not impersonate, since that would let it write.
// So it asks the server whether the account may make a request, and then makes that as itself. It never does so for a write.
type reviewed struct {
	next http.RoundTripper
	user string
	// prefix is the path of the server's URL.
	prefix string
}

func (t reviewed) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusForbidden {
		return response, err
	}
	refusal, err := io.ReadAll(response.Body)
	if _ = response.Body.Close(); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(refusal))
	asked, isQuestion := t.attributesOf(request)
	if asked == nil || !bytes.Contains(refusal, []byte("cannot impersonate resource")) {
		return response, nil
	}
	own := request.Clone(request.Context())
	own.Header.Del(transport.ImpersonateUserHeader)
	verdict, err := t.review(own, asked)
	switch {
	case err != nil:
		return nil, err
	case verdict.StatusCode == http.StatusForbidden:
		_ = verdict.Body.Close()
		return response, nil // The daemon may not ask either.
	case isQuestion || verdict.StatusCode != http.StatusCreated:
		return verdict, nil
	}
	defer func() { _ = verdict.Body.Close() }()
	var review authorizationv1.SubjectAccessReview
	if err := json.NewDecoder(verdict.Body).Decode(&review); err != nil {
		return nil, err
	} else if review.Status.Allowed {
		return t.next.RoundTrip(own)
	}
	status := apierrors.NewForbidden(schema.GroupResource{Group: asked.Group, Resource: asked.Resource}, asked.Name,
		fmt.Errorf("the user %q cannot %s it in the namespace %q", t.user, asked.Verb, asked.Namespace)).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	refusal, err = json.Marshal(status)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(refusal)), -1
	response.Header = http.Header{"Content-Type": {"application/json"}}
	return response, err
}

// attributesOf returns the right that a read takes, or that a request of May asks about. For any other request, it returns nil.
func (t reviewed) attributesOf(request *http.Request) (_ *authorizationv1.ResourceAttributes, isQuestion bool) {
	path := strings.TrimPrefix(request.URL.Path, t.prefix)
	if path == reviewsPath+"selfsubjectaccessreviews" && request.GetBody != nil {
		var question authorizationv1.SelfSubjectAccessReview
		if body, err := request.GetBody(); err != nil || json.NewDecoder(body).Decode(&question) != nil {
			return nil, false
		}
		return question.Spec.ResourceAttributes, true
	}
	parts := objectsPath.FindStringSubmatch(path)
	if request.Method != http.MethodGet || parts == nil {
		return nil, false
	}
	asked := &authorizationv1.ResourceAttributes{
		Verb: "list", Group: parts[1], Version: parts[2], Namespace: parts[3], Resource: parts[4], Name: parts[5],
	}
	if asked.Name != "" {
		asked.Verb = "get"
	} else if request.URL.Query().Has("watch") {
		asked.Verb = "watch"
	}
	if asked.Group == "" && asked.Resource == "namespaces" {
		asked.Namespace = cmp.Or(asked.Namespace, asked.Name) // The server counts a namespace as being in itself.
	}
	return asked, false
}

// review asks with the credentials of the daemon's own request, and with the groups that the server gives to an account.
func (t reviewed) review(own *http.Request, asked *authorizationv1.ResourceAttributes) (*http.Response, error) {
	spec := authorizationv1.SubjectAccessReviewSpec{User: t.user, Groups: []string{"system:authenticated"}, ResourceAttributes: asked}
	if account, found := strings.CutPrefix(t.user, "system:serviceaccount:"); found {
		namespace, _, _ := strings.Cut(account, ":")
		spec.Groups = append(spec.Groups, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
	}
	body, err := json.Marshal(authorizationv1.SubjectAccessReview{Spec: spec})
	if err != nil {
		return nil, err
	}
	address := own.URL.Scheme + "://" + own.URL.Host + t.prefix + reviewsPath + "subjectaccessreviews"
	request, err := http.NewRequestWithContext(own.Context(), http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = own.Header.Clone()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	return t.next.RoundTrip(request)
}
