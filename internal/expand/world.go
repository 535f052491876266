package expand

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
)

// world answers a reader's questions about one object, and notes what the answers depend on.
type world struct {
	x      *expansion
	parent *node
	object unit.Object
	// account is the parent's or, where it is imposed, the one that all values are read with.
	account config.ServiceAccount
	imposed bool

	// readAs lists the accounts that values were read with.
	readAs    []config.ServiceAccount
	sensitive []string
	decoded   map[*byte]map[string][]byte
	// standIns says that an object with stand-ins was read, and hoped that one was missed which a later round may declare.
	standIns, hoped bool
	// unknown says that values were asked for which only a cluster or a key has.
	unknown bool
	// live says that the cluster was read, and fickle that this or another source was, so that an error may pass with no commit.
	live, fickle bool
	// unanswered is why a declaration could not be judged, or a folder listed. A reader may have taken that for its absence.
	unanswered error
}

func (x *expansion) newWorld(parent *node, from *outcome, object unit.Object, account config.ServiceAccount) *world {
	w := &world{x: x, parent: parent, object: object, account: account, decoded: map[*byte]map[string][]byte{}}
	w.note(declared{Object: object, from: from})
	return w
}

// note takes on the secrets that were put into an object, and reports whether there are any.
func (w *world) note(d declared) (isSensitive bool) {
	found := d.from.sensitiveIn(d.Object)
	w.sensitive, w.standIns = append(w.sensitive, found...), w.standIns || d.from.standIns && len(found) > 0
	return len(found) > 0
}

func userOf(account config.ServiceAccount) string { return config.Path{ServiceAccount: account}.User() }

// accountFor returns the one that a child acts as which names an account, or none. It is to have only the rights that both that
// and its parent have. A request carries one account, so this takes the lesser, which is known where the other may do everything.
// Without a cluster nothing is done with either, and the named one stands.
func (w *world) accountFor(named config.ServiceAccount) (config.ServiceAccount, error) {
	above := w.parent.Settings.ServiceAccount
	switch {
	case w.imposed:
		return w.account, nil
	case named.Name == "" || named == above:
		return above, nil
	case above.Name == "" || w.Offline():
		return named, nil
	}
	w.fickle = true
	everything := resource.ID{Group: "*", Kind: "*"}
	if isAdmin, err := w.x.cluster.may(userOf(above), "*", everything); isAdmin {
		return named, nil
	} else if err != nil {
		return above, err
	}
	if isAdmin, err := w.x.cluster.may(userOf(named), "*", everything); isAdmin || err != nil {
		return above, err
	}
	return above, fmt.Errorf("it names the account %s/%s, which may have rights that its parent's, %s/%s, lacks; name that one, or none",
		named.Namespace, named.Name, above.Namespace, above.Name)
}

func (w *world) hasReadAsOtherThan(account config.ServiceAccount) bool {
	return slices.ContainsFunc(w.readAs, func(used config.ServiceAccount) bool { return used != account })
}

func (w *world) Inherited() config.Path  { return w.parent.heritage }
func (w *world) Cluster() config.Cluster { return w.x.in.Cluster }
func (w *world) Offline() bool           { return w.x.in.Client == nil }

// lookUp returns what Git declares, for one who reads as the user. A team's declaration counts for others only if the team could
// apply it, or it could hand a source or a variable to a path with more rights than its own.
func (w *world) lookUp(id resource.ID, user string) (_ declared, found bool, _ error) {
	for _, d := range w.x.declared.Load().byID[id] {
		if w.Offline() || d.user == user {
			return d, true, nil
		}
		if d.user != "" {
			w.fickle = true
			if allowed, err := w.x.cluster.mayApply(d.user, id); err != nil {
				w.unanswered = fmt.Errorf("asking whether %s may declare %s: %w", d.Path, id, err)
				return declared{}, false, err
			} else if !allowed {
				continue
			}
		}
		if kind := id.GroupKind(); user != "" && (kind == resource.Secret || kind == resource.ConfigMap) {
			w.live, w.fickle = true, true
			if allowed, err := w.x.cluster.may(user, "get", id); !allowed {
				w.unanswered = cmp.Or(w.unanswered, err)
				return declared{}, false, cmp.Or(err, fmt.Errorf("%s may not read it; grant that right, or name another", user))
			}
		}
		return d, true, nil
	}
	return declared{}, false, nil
}

func newID(kind schema.GroupKind, namespace, name string) resource.ID {
	return resource.ID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

func (w *world) Find(kind schema.GroupKind, namespace, name string) (unit.Object, bool) {
	d, found, _ := w.lookUp(newID(kind, namespace, name), userOf(w.account)) // What may not be read is not found.
	if found {
		w.note(d)
	}
	return d.Object, found
}

func (w *world) List(kind schema.GroupKind) (objects []unit.Object) {
	for _, id := range w.x.declared.Load().byKind[kind] {
		if d, found, _ := w.lookUp(id, userOf(w.account)); found {
			objects = append(objects, d.Object)
		}
	}
	return objects
}

func (w *world) Get(kind schema.GroupKind, namespace, name string) (unit.Object, error) {
	d, err := w.get(newID(kind, namespace, name), userOf(w.account))
	if d.from != nil {
		w.note(d)
	}
	return d.Object, err
}

// get asks Git and then the cluster. An object from the cluster comes from no render.
func (w *world) get(id resource.ID, user string) (declared, error) {
	switch d, found, err := w.lookUp(id, user); {
	case found || err != nil:
		return d, err
	case w.x.hopeful:
		w.hoped, w.x.hoped = true, true
		return declared{}, unit.ErrUnknown
	case w.Offline():
		return declared{}, unit.ErrUnknown
	}
	w.live, w.fickle = true, true
	objects, err := w.x.cluster.read(query{user: user, id: id})
	if len(objects) == 0 {
		return declared{}, cmp.Or(err, unit.ErrNotFound)
	}
	return declared{Object: objects[0]}, w.refuseLeftover(objects[0])
}

// refuseLeftover is for one of the tools' objects in the cluster. If Flux put it there for a path that cannot be read now, Git may
// have a newer one, since nothing updates it after a takeover. To use it would take its children back to an earlier version.
func (w *world) refuseLeftover(object unit.Object) error {
	var live metav1.PartialObjectMetadata
	if w.x.in.ReadOnly || readerOf(object.GroupKind()) == nil || json.Unmarshal(object.JSON, &live) != nil {
		return nil
	}
	const label = "kustomize.toolkit.fluxcd.io/"
	owner := unit.Name(config.Kustomization, live.Labels[label+"namespace"], live.Labels[label+"name"])
	for _, name := range slices.Backward(slices.Concat(w.x.known[owner].Ancestors, []string{owner})) {
		// A path may declare the source that it is itself rendered from.
		isSelf := w.object.Kind == "Kustomization" && name == unit.Name(config.Kustomization, w.object.Namespace, w.object.Name)
		if isRead, found := w.x.declared.Load().isRead[name]; isRead || isSelf {
			break
		} else if found {
			return fmt.Errorf("the one in the cluster may be outdated, and %s, which declared it, cannot be read; mend that first", name)
		}
	}
	return nil
}

func (w *world) Data(kind schema.GroupKind, namespace, name string, named config.ServiceAccount) (unit.Data, error) {
	account, err := w.accountFor(named)
	if err != nil {
		return unit.Data{}, err
	}
	w.readAs = append(w.readAs, account)
	d, err := w.get(newID(kind, namespace, name), userOf(account))
	if err != nil {
		w.unknown = w.unknown || errors.Is(err, unit.ErrUnknown)
		return unit.Data{}, err
	}
	spent := w.x.budgetOf(w.parent)
	if spent.bytes += len(d.JSON); spent.bytes > maxReadingBytes {
		return unit.Data{}, errTooHeavy
	}
	data := unit.Data{Sensitive: kind == resource.Secret}
	if data.Values, err = w.decode(d.Object); err != nil || d.from == nil {
		return data, err
	}
	// Of a Secret, the reader marks the values that it uses.
	if !data.Sensitive && w.note(d) && d.from.standIns || data.Sensitive && d.from.standIns {
		w.unknown = true
		return data, unit.ErrUnknown
	}
	return data, nil
}

// decode is valuesOf, once for each Secret or ConfigMap however often the world's object names it.
func (w *world) decode(object unit.Object) (values map[string][]byte, err error) {
	text := &object.JSON[0]
	if values = w.decoded[text]; values == nil {
		values, err = valuesOf(object)
		w.decoded[text] = values
	}
	return values, err
}

// valuesOf decodes a Secret's or a ConfigMap's.
func valuesOf(object unit.Object) (map[string][]byte, error) {
	var content struct {
		Data, StringData map[string]string
		BinaryData       map[string][]byte
	}
	if json.Unmarshal(object.JSON, &content) != nil {
		return nil, errors.New("one of its values is not text; put it in quotes")
	}
	values := map[string][]byte{}
	maps.Copy(values, content.BinaryData)
	for _, key := range slices.Sorted(maps.Keys(content.Data)) {
		if values[key] = []byte(content.Data[key]); object.GroupKind() == resource.Secret {
			var err error
			if values[key], err = base64.StdEncoding.DecodeString(content.Data[key]); err != nil {
				return nil, fmt.Errorf("its key %.64q is not in base64; encode it, or move it to stringData", key)
			}
		}
	}
	for key, text := range content.StringData {
		values[key] = []byte(text)
	}
	return values, nil
}

func (w *world) Secrets(namespace, selector string) (objects []unit.Object, err error) {
	wanted, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	user, inGit := userOf(w.account), map[string]bool{}
	for _, id := range w.x.declared.Load().byKind[resource.Secret] {
		if id.Namespace != namespace {
			continue
		}
		var secret metav1.PartialObjectMetadata
		if d, found, _ := w.lookUp(id, user); found && json.Unmarshal(d.JSON, &secret) == nil {
			if inGit[id.Name] = true; wanted.Matches(labels.Set(secret.Labels)) {
				objects = append(objects, d.Object)
			}
		}
	}
	if w.Offline() {
		return objects, unit.ErrUnknown
	}
	w.live, w.fickle = true, true
	live, err := w.x.cluster.read(query{user, newID(resource.Secret, namespace, ""), selector})
	objects = append(objects, slices.DeleteFunc(slices.Clone(live), func(secret unit.Object) bool { return inGit[secret.Name] })...)
	slices.SortFunc(objects, func(a, b unit.Object) int { return cmp.Compare(a.Name, b.Name) })
	return objects, err
}

// IsClusterScoped may be called by a check long after the expansion, and so notes nothing.
func (w *world) IsClusterScoped(kind schema.GroupKind) (bool, error) {
	err := unit.ErrUnknown
	if !w.Offline() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.x.ctx), clusterPatience)
		defer cancel()
		var served kube.Kind
		if served, err = w.x.in.Client.ResolveAny(ctx, kind); !errors.Is(err, kube.ErrUnknownKind) {
			return !served.Namespaced, err
		}
		err = unit.ErrNotFound
	}
	if clusterScoped, isDeclared := w.x.declared.Load().clusterScoped[kind]; isDeclared {
		return clusterScoped, nil
	}
	return false, err
}

func (w *world) Execute(job gotemplate.Job) (gotemplate.Result, error) {
	encoded, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	x, key := w.x, digest.Of(encoded)
	if result, found := x.expander.templates.cache().Get(key); found {
		return result.(gotemplate.Result), nil
	} else if done, found := x.executed[key]; found {
		return done.value, done.err
	}
	result, err := x.in.Renderer.Execute(x.ctx, job)
	size := 0
	for _, row := range result {
		for _, output := range row {
			size += len(output.Text)
		}
	}
	x.budgetOf(w.parent).bytes += size
	if x.executed[key] = (answer[gotemplate.Result]{result, err}); err == nil && size <= maxKeptTemplateBytes {
		x.expander.templates.cache().Add(key, result)
	}
	return result, err
}

func (w *world) IsOurs(url string) bool { return w.x.isOurs(url) }

func (x *expansion) isOurs(url string) bool {
	return slices.ContainsFunc(x.ours, addressOf(url).isSameAs)
}

func (w *world) Follows(ref string) bool {
	in := w.x.in
	return ref == "" || ref == "HEAD" || len(in.Refs) == 0 || ref == in.Snapshot.Revision() ||
		slices.ContainsFunc([]string{ref, "refs/heads/" + ref, "refs/tags/" + ref}, func(full string) bool {
			return slices.Contains(in.Refs, full)
		})
}

// fetched is another repository as one expansion sees it.
type fetched struct {
	source recipe.Source
	render.Fetched
	err error
}

func (w *world) Files(from recipe.Source) (fs.FS, error) {
	x := w.x
	if from.Kind == recipe.ThisRepository {
		return &listed{Snapshot: x.in.Snapshot, world: w}, nil
	}
	i := slices.IndexFunc(x.fetched, func(f fetched) bool { return reflect.DeepEqual(f.source, from) })
	if i < 0 {
		start := time.Now()
		files, err := x.in.Renderer.Fetch(x.ctx, from)
		x.budgetOf(w.parent).time -= time.Since(start)
		i, x.fetched = len(x.fetched), append(x.fetched, fetched{from, files, err})
	}
	switch f := x.fetched[i]; {
	case errors.Is(f.err, render.ErrOffline):
		return nil, unit.ErrNotFetched
	case f.err != nil:
		w.fickle = true
		return nil, f.err
	default:
		x.due = earliest(x.due, f.Due)
		return &listed{Snapshot: f.Snapshot, world: w}, nil
	}
}
