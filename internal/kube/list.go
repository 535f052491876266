package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// pageSize bounds the memory that one reply takes.
const pageSize = 500

// Scope is the set of objects that one list or watch covers.
type Scope struct {
	Kind Kind
	// These are empty for all.
	Namespace, Selector, Name string
	// MetadataOnly cuts each item's JSON down to its metadata.
	MetadataOnly bool
}

// accept is the media type to ask for, given the kind that stands for metadata in the reply.
func (s Scope) accept(as string) string {
	if s.MetadataOnly {
		return "application/json;as=" + as + ";g=meta.k8s.io;v=v1,application/json"
	}
	return "application/json"
}

type itemList struct {
	metav1.TypeMeta
	metav1.ListMeta `json:"metadata"`
	Items           []*Item `json:"items"`
}

func (l *itemList) DeepCopyObject() runtime.Object { return new(*l) }

func (c *Client) collection(scope Scope, options metav1.ListOptions) *rest.Request {
	if options.LabelSelector = scope.Selector; scope.Name != "" {
		options.FieldSelector = "metadata.name=" + scope.Name
	}
	return c.request(http.MethodGet, scope.Kind, scope.Namespace, "").
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// List returns the current objects of the scope.
func (c *Client) List(ctx context.Context, scope Scope) ([]*Item, error) {
	return itemsOf(c.list(ctx, scope, ""))
}

// ListCached returns what the server's watchers have been told, without the wait
// of up to 100 ms that it takes the server to prove its cache current.
func (c *Client) ListCached(ctx context.Context, scope Scope) ([]*Item, error) {
	return itemsOf(c.list(ctx, scope, "0"))
}

// ListMetadata is List with each item's JSON cut down to its metadata.
func (c *Client) ListMetadata(ctx context.Context, scope Scope) ([]*Item, error) {
	scope.MetadataOnly = true
	return c.List(ctx, scope)
}

func itemsOf(list *itemList, err error) ([]*Item, error) {
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c *Client) list(ctx context.Context, scope Scope, version string) (*itemList, error) {
	all := &itemList{}
	options := metav1.ListOptions{Limit: pageSize, ResourceVersion: version}
	for {
		body, _, err := do(ctx, c.collection(scope, options).SetHeader("Accept", scope.accept("PartialObjectMetadataList")))
		if err != nil {
			return nil, err
		}
		var page itemList
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("decode the list of %s: %w", scope.Kind.Resource, err)
		}
		for _, item := range page.Items {
			item.addType(scope.Kind)
		}
		all.Items, all.ResourceVersion = append(all.Items, page.Items...), page.ResourceVersion
		if options.Continue, options.ResourceVersion = page.Continue, ""; options.Continue == "" {
			return all, nil
		}
	}
}
