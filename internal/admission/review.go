package admission

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"time"

	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	// maxReview has room for two objects of the size that the API server takes.
	maxReview   = 8 << 20
	probeAnswer = "Holdfast's probe has arrived"
)

// judge rules for a cluster. Whoever does not know the token is not the API server, and could otherwise forge who did what.
type judge struct {
	cluster *installation.Cluster
	// standsBy says that the cluster is only as it was stored.
	standsBy bool
	token    string
	// kinds tells what a Scale is of.
	kinds map[schema.GroupResource]string
}

// request has its objects decoded in the same pass as the rest, which is a good part of an answer's time.
type request struct {
	admissionv1.AdmissionRequest
	Object    fields.Object `json:"object"`
	OldObject fields.Object `json:"oldObject"`
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	j, deputy, token := s.judge.Load(), s.standby.Load(), ""
	switch {
	case j != nil:
		token = j.token
	case deputy != nil && r.Header.Get(forwardedHeader) == "":
		token = deputy.token
	default:
		http.Error(w, "this process is not the cluster's writer", http.StatusServiceUnavailable)
		return
	}
	if subtle.ConstantTimeCompare([]byte(path.Base(path.Dir(r.URL.Path))), []byte(token)) != 1 {
		http.NotFound(w, r)
		return
	}
	var asked struct {
		metav1.TypeMeta
		Request *request `json:"request"`
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxReview))
	if err != nil || kubejson.Unmarshal(body, &asked) != nil || asked.Request == nil {
		http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	if j == nil && deputy.forward(w, r, body) {
		return
	} else if j == nil {
		j, err = deputy.stored.judge(r.Context())
	}
	var answer ruling
	if err == nil {
		answer, err = j.rule(entry(path.Base(r.URL.Path)), asked.Request)
	}
	if err != nil {
		s.log.Warn("cannot judge a write, so the failure policy does", zap.String("name", asked.Request.Name), zap.Error(err))
		http.Error(w, "the write cannot be judged", http.StatusInternalServerError)
		return
	}
	review := admissionv1.AdmissionReview{
		TypeMeta: asked.TypeMeta, Response: &admissionv1.AdmissionResponse{UID: asked.Request.UID, Allowed: answer.denial == ""},
	}
	if answer.denial != "" {
		review.Response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: answer.denial}
	}
	if answer.warning != "" {
		review.Response.Warnings = []string{fields.Printable(answer.warning)}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // If the API server has gone, it has decided without us.
}

// rule tells of a denial, and notes who makes the edits that it lets through.
func (j *judge) rule(name entry, request *request) (r ruling, err error) {
	if name == probeEntry {
		return ruling{denial: probeAnswer}, nil
	}
	a := attempt{
		before: request.OldObject, after: request.Object, scale: name == scaleEntry,
		user: request.UserInfo.Username, manager: managerOf(request), unannounced: j.standsBy,
	}
	deleting, dryRun := request.Operation == admissionv1.Delete, request.DryRun != nil && *request.DryRun
	a.exempt = slices.Contains(cleaners, a.user) || deleting && a.user == controllerManager
	// Those of `holdfast diff` and of previews ask what a commit would do.
	if dryRun && a.manager == resource.Manager {
		return r, nil
	} else if (a.before == nil) != (name == createEntry) || (a.after == nil) != deleting {
		return r, errors.New("the request lacks its object")
	}
	// The request has no name where a whole collection is deleted, and gives a Namespace itself as its namespace.
	subject := a.before
	if subject == nil {
		subject = a.after
	}
	a.id = resource.ID{
		Group: request.Resource.Group, Kind: request.Kind.Kind,
		Namespace: resource.Text(subject, "metadata", "namespace"), Name: resource.Text(subject, "metadata", "name"),
	}
	if a.scale {
		a.id.Kind = j.kinds[schema.GroupResource{Group: request.Resource.Group, Resource: request.Resource.Resource}]
	}
	v := j.cluster.View()
	switch name {
	case containersEntry:
		r = ruleOnContainer(v, a)
	case createEntry:
		r = ruleOnCreation(v, a)
	default:
		r, err = ruleOnObject(v, a, time.Now().UTC())
	}
	switch {
	case dryRun:
	case r.denial != "":
		if j.cluster.Journal.Record(r.entry); r.denied != nil {
			declared, message := v.Object(a.id).AsApplied(), "denied: "+r.denied.Summary()
			j.cluster.Journal.ObjectEvent(r.entry.Path, declared, a.before, corev1.EventTypeWarning, "EditDenied", message)
		}
	case r.created != "":
		j.cluster.Update(func(c *managed.Change) { c.EditAdmission().HearCreation(r.created, a.user) })
	case len(r.authors) > 0:
		j.cluster.EditObject(a.id, func(obj *managed.Object) { obj.Hear(r.authors) })
	}
	return r, err
}

func managerOf(request *request) string {
	var options metav1.UpdateOptions
	_ = json.Unmarshal(request.Options.Raw, &options) // Without them, it names none.
	return options.FieldManager
}
