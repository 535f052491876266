package state

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/webhook"
)

// Action is what a request asks for.
type Action string

// The actions of requests.
const (
	// Approve releases the held deletions that the request lists.
	Approve Action = "approve"
	// Revert undoes the drift of a path.
	Revert Action = "revert"
	// Fetch asks for a sync now.
	Fetch Action = "fetch"
	// Accept asks for a pull request with the drift of a path.
	Accept Action = "accept"
	// ProposeRollback asks for a pull request that makes Git agree with a rollback.
	ProposeRollback Action = "proposeRollback"
	// Deliver passes on what GitHub told a standby.
	Deliver Action = "deliver"

	// Scanned hands over the entries of a scan, for the history, and its Terraform reports, for the status.
	Scanned Action = "scanned"
	// Examine asks for the checks of `holdfast doctor`.
	Examine Action = "examine"
	// These start and end overrides.
	Unlock   Action = "unlock"
	Lock     Action = "lock"
	Suspend  Action = "suspend"
	Pause    Action = "pause"
	Pin      Action = "pin"
	Rollback Action = "rollback"
	Resume   Action = "resume"
)

// Request asks the lease holder for something. The holder deletes it once it has
// acted and stored the resulting status, or adds an answer. Its JSON form is a stored format.
type Request struct {
	Action  Action        `json:"action"`
	Path    string        `json:"path,omitempty"`
	Objects []resource.ID `json:"objects,omitempty"`
	// Covers narrows an approval, a revert or an accept to what its author saw.
	Covers Coverage `json:"covers,omitzero"`
	// Only narrows the request to the objects that KIND/NAME or KIND/NAMESPACE/NAME means.
	Only string `json:"only,omitempty"`
	// AllClusters lets an accept change a folder that other clusters have too.
	AllClusters bool `json:"allClusters,omitempty"`
	// Local leaves out of an examination what a hub's clusters share.
	Local bool `json:"local,omitempty"`
	// For, Reason and Revision describe an override.
	For      time.Duration `json:"for,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	Revision string        `json:"revision,omitempty"`
	// User is who asks. It is stored as an annotation, which an admission policy can hold against the real user.
	User    string         `json:"-"`
	Event   *webhook.Event `json:"event,omitempty"`
	Entries []audit.Entry  `json:"entries,omitempty"`
	// Delivered says that a standby files the request for a delivery that its webhook took.
	Delivered bool `json:"delivered,omitempty"`
	// Plans holds a scan's Terraform reports, by path.
	Plans  map[string]terraform.Scanned `json:"plans,omitempty"`
	Answer *Answer                      `json:"answer,omitempty"`
}

// userAnnotation is checked by the policy in manifests/roles.yaml.
const userAnnotation = resource.Prefix + "user"

// IsOverride reports whether the request starts or ends one.
func (r Request) IsOverride() bool {
	return slices.Contains([]Action{Unlock, Lock, Suspend, Pause, Pin, Rollback, Resume}, r.Action)
}

// Answer is what came of a request.
type Answer struct {
	Time time.Time `json:"time"`
	// URL is that of the pull request, if there is one.
	URL string `json:"url,omitempty"`
	// Refusals say what was not done, and why.
	Refusals []string `json:"refusals,omitempty"`
	// Checks are the results of an examination.
	Checks []status.Check `json:"checks,omitempty"`
	// Plan is what a rollback changes, but for Omitted steps that did not fit, and Summary counts them all.
	Plan    plan.Plan `json:"plan,omitzero"`
	Omitted int       `json:"omitted,omitempty"`
	Summary string    `json:"summary,omitempty"`
}

// Reply stores the answer that the request now has, unless the asker has given up.
func (s *Store) Reply(ctx context.Context, configMap *corev1.ConfigMap, request Request) (err error) {
	request.Answer.Time, configMap.ResourceVersion = time.Now(), ""
	if configMap.BinaryData[blobKey], err = pack(request); err == nil {
		_, err = s.configMaps().Update(ctx, configMap, metav1.UpdateOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("answer request %s/%s: %w", configMap.Namespace, configMap.Name, err)
	}
	return nil
}

// User returns who the API server takes us for, or "" if it does not say.
func (s *Store) User(ctx context.Context) string {
	review, err := s.reviews.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

// File stores a request and returns its name.
func (s *Store) File(ctx context.Context, request Request) (string, error) {
	blob, err := pack(request)
	if err != nil {
		return "", err
	}
	configMap := blobConfigMap("", blob)
	configMap.GenerateName = "holdfast-" + strings.ToLower(string(request.Action)) + "-"
	s.mark(&configMap.ObjectMeta, requestRecord)
	configMap.Annotations[userAnnotation] = request.User
	if configMap, err = s.configMaps().Create(ctx, configMap, metav1.CreateOptions{}); err != nil {
		return "", fmt.Errorf("file the request in namespace %s: %w", s.Instance.Namespace, err)
	}
	return configMap.Name, nil
}

// IsRequest reports whether the ConfigMap holds a request.
func IsRequest(configMap *corev1.ConfigMap) bool {
	return recordType(configMap.Labels[recordLabel]) == requestRecord
}

// RequestIn reads the request that a ConfigMap holds.
func RequestIn(configMap *corev1.ConfigMap) (Request, error) {
	if err := checkFormat(configMap.ObjectMeta); err != nil {
		return Request{}, err
	}
	request, err := unpack[Request](configMap)
	request.User = configMap.Annotations[userAnnotation]
	return request, err
}

// Withdraw deletes a request.
func (s *Store) Withdraw(ctx context.Context, name string) error {
	if err := s.configMaps().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete request %s/%s: %w", s.Instance.Namespace, name, err)
	}
	return nil
}

// Ask files a request and returns once it has been dealt with, with its answer if
// it has one. If ctx ends first, it withdraws the request, which would otherwise surprise
// someone later, if it has the right to.
func (s *Store) Ask(ctx context.Context, request Request) (answer *Answer, err error) {
	name, err := s.File(ctx, request)
	if err != nil {
		return nil, err
	}
	if answer, err = s.Await(ctx, name); err != nil || answer != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewPeriod)
		defer cancel()
		_ = s.Withdraw(cleanup, name) // The holder deletes what is left.
	}
	return answer, err
}

// Await returns once a filed request has been dealt with, with its answer if it has one.
func (s *Store) Await(ctx context.Context, name string) (answer *Answer, err error) {
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		configMap, err := s.configMaps().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsForbidden(err) {
			return false, fmt.Errorf("follow request %s/%s: %w", s.Instance.Namespace, name, err)
		}
		if err == nil {
			stored, _ := RequestIn(configMap) // What cannot be read has no answer.
			answer = stored.Answer
		}
		return answer != nil || apierrors.IsNotFound(err), nil
	})
	return answer, err
}
