package kube

import (
	"context"
	"encoding/json"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// May reports whether the server would let the client's user do the verb to the object.
func (c *Client) May(ctx context.Context, verb string, kind Kind, id resource.ID) (bool, error) {
	reviews := Kind{
		GroupVersionKind: authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), Resource: "selfsubjectaccessreviews",
	}
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: reviews.GroupVersion().String(), Kind: reviews.Kind},
	}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: verb, Group: kind.Group, Resource: kind.Resource, Namespace: id.Namespace, Name: id.Name,
	}
	body, err := json.Marshal(review)
	if err == nil {
		body, _, err = do(ctx, c.request(http.MethodPost, reviews, "", "").SetHeader("Content-Type", "application/json").Body(body))
	}
	if err == nil {
		err = json.Unmarshal(body, &review)
	}
	return review.Status.Allowed, err
}

// Serves reports whether the server still has the kind in this version. To a request for one
// object, it answers that it has not in the same way as that the object does not exist.
func (c *Client) Serves(ctx context.Context, kind Kind, id resource.ID) (bool, error) {
	_, err := c.ListCached(ctx, Scope{Kind: kind, Namespace: id.Namespace, Name: id.Name})
	if apierrors.IsNotFound(err) {
		c.kinds.forget(kind.GroupVersion())
		return false, nil
	}
	return err == nil, err
}
