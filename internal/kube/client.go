// Package kube reads, writes and watches objects of any kind.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

// requestTimeout outlasts the 30 seconds that an admission webhook may take.
const requestTimeout = time.Minute

// Client talks to one cluster as one user.
type Client struct {
	*cluster
	rest rest.Interface
	// user is empty where the client has the daemon's own rights.
	user string
}

// cluster is what the clients of all users share.
type cluster struct {
	config *rest.Config
	log    *zap.Logger
	kinds  *discoveryCache
	warned warnedObjects
	clock  Clock

	mu    sync.Mutex
	users map[string]*Client
}

// New returns a client. It sets no request rate of its own: callers bound their
// concurrency, and client-go obeys the server's flow control.
func New(config *rest.Config, log *zap.Logger) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.UserAgent = resource.Manager
	// A warning may quote a sensitive value, so Apply masks and logs them itself.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	discoveryClient, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	common := &cluster{config: config, log: log, kinds: newDiscoveryCache(discoveryClient), users: map[string]*Client{}}
	return common.As("")
}

// Config returns the settings for typed clients with the daemon's own rights.
func (c *cluster) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Since is time.Since for a time that this cluster has stamped on an object that was read from it.
func (c *cluster) Since(stamped time.Time) time.Duration { return max(c.clock.Now().Sub(stamped), 0) }

// As returns a client that impersonates the user, or for "" one that does not.
func (c *cluster) As(user string) (*Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client := c.users[user]; client != nil {
		return client, nil
	}
	config := dynamic.ConfigFor(c.clock.Follow(c.config))
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return preconditioned{next} })
	if user != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: user}
		server, _, err := rest.DefaultServerUrlFor(config)
		if err != nil {
			return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
		}
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return reviewed{next, user, strings.TrimSuffix(server.Path, "/")}
		})
	}
	restClient, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	c.users[user] = &Client{cluster: c, rest: restClient, user: user}
	return c.users[user], nil
}

// Impersonates reports whether the client has other rights than the daemon's own.
func (c *Client) Impersonates() bool { return c.user != "" }

func (c *Client) request(verb string, kind Kind, namespace, name string) *rest.Request {
	prefix := []string{"apis", kind.Group, kind.Version}
	if kind.Group == "" {
		prefix = []string{"api", kind.Version}
	}
	request := c.rest.Verb(verb).AbsPath(prefix...).NamespaceIfScoped(namespace, namespace != "").Resource(kind.Resource)
	if name != "" {
		request = request.Name(name)
	}
	return request
}

func do(ctx context.Context, request *rest.Request) ([]byte, rest.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, result, quoted(err)
	}
	body, err := result.Raw()
	return body, result, err
}

// quotedError marks the words of the server, which may repeat any value of the object or be a webhook's own.
type quotedError struct{ cause error }

func (e quotedError) Error() string { return fields.Quote(e.cause.Error()) }
func (e quotedError) Unwrap() error { return e.cause }

func quoted(err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return quotedError{err}
	}
	return err
}

// Ping asks for something small that every user may read, and nobody without credentials.
func (c *Client) Ping(ctx context.Context) error {
	_, _, err := do(ctx, c.rest.Get().AbsPath("api"))
	return err
}

// Get returns the live object as JSON, or nil if it does not exist.
func (c *Client) Get(ctx context.Context, kind Kind, id resource.ID) ([]byte, error) {
	body, _, err := do(ctx, c.request(http.MethodGet, kind, id.Namespace, id.Name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return body, err
}

// Apply sends a forced server-side apply and returns the reply. What is sensitive in hidden is kept out of the log too.
func (c *Client) Apply(
	ctx context.Context, kind Kind, id resource.ID, payload fields.Object, dryRun bool, hidden ...fields.Object,
) ([]byte, error) {
	request := c.request(http.MethodPatch, kind, id.Namespace, id.Name).
		SetHeader("Content-Type", string(types.ApplyYAMLPatchType)).Param("force", "true").
		// The server reads it as YAML, which takes fewer control characters than JSON as they are.
		Body([]byte(terminal.Escape(string(resource.Encode(payload)))))
	return c.write(ctx, request, kind, id, dryRun, append(hidden, payload))
}

// Replace is like Apply, but stores the object as it is given, if the live one is still at the given one's version.
// An object with no version is created. It is sent as a patch, so that it needs no other right than Apply does.
func (c *Client) Replace(
	ctx context.Context, kind Kind, id resource.ID, obj fields.Object, dryRun bool, hidden ...fields.Object,
) ([]byte, error) {
	body := resource.Encode(obj)
	request := c.request(http.MethodPost, kind, id.Namespace, "").SetHeader("Content-Type", "application/json").Body(body)
	if resource.Version(obj) != "" {
		request = c.request(http.MethodPatch, kind, id.Namespace, id.Name).SetHeader("Content-Type", string(types.JSONPatchType)).
			Body(fmt.Appendf(nil, `[{"op":"replace","path":"","value":%s}]`, body))
	}
	reply, err := c.write(ctx, request, kind, id, dryRun, append(hidden, obj))
	if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && resource.Version(obj) != "" {
		return nil, apierrors.NewConflict(schema.GroupResource{Group: kind.Group, Resource: kind.Resource}, id.Name, err)
	}
	return reply, err
}

func (c *Client) write(
	ctx context.Context, request *rest.Request, kind Kind, id resource.ID, dryRun bool, sensitive []fields.Object,
) ([]byte, error) {
	request = request.Param("fieldManager", resource.Manager).Param("fieldValidation", metav1.FieldValidationStrict)
	if dryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	body, result, err := do(ctx, request)
	for _, warning := range result.Warnings() {
		text := fields.MaskText(warning.Text, sensitive...)
		if c.warned.add(id) {
			c.log.Warn("the API server warns", zap.Stringer("object", id), zap.String("warning", fields.Withhold(fields.Quote(text))))
		}
	}
	if apierrors.IsNotFound(err) {
		c.kinds.forget(kind.GroupVersion())
	}
	return body, err
}

// CheckCreate reports whether the server would create the object if its name were free.
func (c *Client) CheckCreate(ctx context.Context, kind Kind, id resource.ID, payload fields.Object) error {
	_, _, err := do(ctx, c.request(http.MethodPost, kind, id.Namespace, "").
		Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict).
		SetHeader("Content-Type", "application/json").Body(resource.Encode(payload)))
	// The name is checked last, after validation and admission.
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// PatchMetadata merges into the object's metadata, if it is still at the version, and returns the reply.
func (c *Client) PatchMetadata(ctx context.Context, kind Kind, id resource.ID, version string, metadata fields.Object) ([]byte, error) {
	metadata["resourceVersion"] = version
	body, _, err := do(ctx, c.request(http.MethodPatch, kind, id.Namespace, id.Name).
		SetHeader("Content-Type", string(types.MergePatchType)).Param("fieldManager", resource.Manager).
		Body(resource.Encode(fields.Object{"metadata": metadata})))
	return body, err
}

// Delete deletes exactly the object that the caller looked at: the same UID at
// the same version. It succeeds if the object is gone already.
func (c *Client) Delete(ctx context.Context, kind Kind, id resource.ID, live fields.Object) error {
	options, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: new(types.UID(resource.UID(live))), ResourceVersion: new(resource.Version(live))},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return err
	}
	_, _, err = do(ctx, c.request(http.MethodDelete, kind, id.Namespace, id.Name).
		SetHeader("Content-Type", "application/json").Body(options))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
