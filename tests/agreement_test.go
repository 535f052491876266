package tests

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// commitsPerRound stays below what would make the daemon pace its writes to GitHub.
const commitsPerRound = 4

// Each round has a repository and a daemon of its own, and follows from its seed alone.
// HOLDFAST_SEED is the first round's seed, and HOLDFAST_AGREEMENT_ROUNDS the number of rounds.
func TestDiffAndPreviewSayWhatTheSyncThenDoes(t *testing.T) {
	t.Parallel()
	first, err := strconv.ParseUint(cmp.Or(os.Getenv("HOLDFAST_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	rounds, err := strconv.ParseUint(cmp.Or(os.Getenv("HOLDFAST_AGREEMENT_ROUNDS"), "6"), 10, 64)
	require.NoError(t, err)
	for seed := first; seed < first+rounds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			a := &agreement{Env: New(t), random: rand.New(rand.NewPCG(seed, 0)), overridden: map[string]bool{}}
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("HOLDFAST_SEED=%d HOLDFAST_AGREEMENT_ROUNDS=1 repeats this round:\n%s", seed, strings.Join(a.story, "\n"))
				}
			})
			a.start([]string{"", "env=prod", "env=test"}[seed%3])
			for range commitsPerRound {
				a.intervene()
				a.mergeAndCompare(a.propose())
			}
		})
	}
}

// agreement is one round. It knows what Git declares, and has no opinion on what a sync should do about that.
type agreement struct {
	*Env
	random *rand.Rand
	github *githubserver.Server
	daemon *Daemon
	client kubernetes.Interface

	declared declarations
	// commits lists the heads of the main branch, and overridden the paths that are suspended or pinned.
	commits    []string
	overridden map[string]bool
	// serial makes names and values unique.
	serial int
	// now is what the cluster held when the daemon last came to rest.
	now restingState
	// story is all that the round has done, for whoever has to explain a failure.
	story []string
}

// declarations is the content of one commit. Objects are keyed by name, which for a claim starts with "claim".
type declarations struct {
	paths   map[string]declaredPath
	objects map[string]declaredObject
}

type declaredPath struct {
	drift, prune, pruneLimit, dependsOn, clusters, apply, namespace, ignoreFields string
	dropped                                                                       bool
}

type declaredObject struct{ path, value, mark string }

// The paths depend only on earlier ones, so there is no cycle. Only the last is ever dropped, so no dependency dangles.
var agreementPaths = []string{"a", "b", "c", "d"}

// otherNamespace ends the name of a round's second namespace. In what the round notes, it also ends the names of the objects there.
const otherNamespace = "-other"

const keepMark = "helm.sh/resource-policy: keep"

func (d declarations) files() Files {
	var entries []string
	for _, name := range agreementPaths {
		if path := d.paths[name]; !path.dropped {
			entries = append(entries, fmt.Sprintf("path: %s, notify: [], %s", name, path))
		}
	}
	files := Files{"holdfast.yaml": Config(entries...)}
	for _, name := range slices.Sorted(maps.Keys(d.objects)) {
		object := d.objects[name]
		manifest := ConfigMap(name, object.value)
		if strings.HasPrefix(name, "claim") {
			manifest = strings.Replace(Claim(name), "metadata: {", "metadata: {labels: {value: "+object.value+"}, ", 1)
		}
		if object.mark != "" {
			manifest = annotated(object.mark, manifest)
		}
		files[object.path+"/"+name+".yaml"] = manifest
	}
	return files
}

func (p declaredPath) String() string {
	return fmt.Sprintf("drift: %s, prune: %s, pruneLimit: %s, dependsOn: [%s], clusters: %q, apply: %s, namespace: %s, ignoreFields: [%s]",
		p.drift, p.prune, p.pruneLimit, p.dependsOn, p.clusters, p.apply, p.namespace, p.ignoreFields)
}

func (a *agreement) tell(format string, args ...any) {
	a.story = append(a.story, fmt.Sprintf(format, args...))
}

func (a *agreement) oneOf(choices ...string) string { return choices[a.random.IntN(len(choices))] }

func (a *agreement) oneIn(n int) bool { return a.random.IntN(n) == 0 }

func (a *agreement) unique(prefix string) string {
	a.serial++
	return fmt.Sprint(prefix, a.serial)
}

func (a *agreement) start(clusterLabels string) {
	var err error
	a.client, err = kubernetes.NewForConfig(Cluster.Config())
	require.NoError(a.T, err)
	a.github = startGitHub(a.Env)
	a.Kubectl("create", "namespace", "$NS"+otherNamespace)
	a.tell("cluster labels: %q", clusterLabels)
	a.declared = declarations{paths: map[string]declaredPath{}, objects: map[string]declaredObject{}}
	for _, path := range agreementPaths {
		a.configure(path)
		// The larger paths can lose more than the five objects that no pruneLimit holds.
		for range []int{1, 2, 3, 9}[a.random.IntN(4)] {
			a.add(path)
		}
	}
	revision := a.Commit(a.declared.files())
	a.daemon = a.Start("--poll", "1h", "--cluster-labels", clusterLabels)
	a.awaitRest(revision)
}

func (a *agreement) configure(name string) {
	path := declaredPath{
		drift:        a.oneOf("notify", "notify", "revert", "off"),
		prune:        a.oneOf("guarded", "guarded", "guarded", "always", "never"),
		pruneLimit:   a.oneOf("50%", "50%", "90%"),
		clusters:     a.oneOf("*", "*", "*", "*", "env!=test", "env=prod"),
		apply:        a.oneOf("always", "always", "always", "always", "once", "never"),
		namespace:    a.oneOf("$NS", "$NS", "$NS", "$NS"+otherNamespace),
		ignoreFields: a.oneOf("", "", "", "data.value"),
	}
	if name == agreementPaths[0] {
		path.clusters = "*" // The cluster is never left without a path.
	} else if a.oneIn(3) {
		path.dependsOn = a.oneOf(agreementPaths[:slices.Index(agreementPaths, name)]...)
	}
	a.declared.paths[name] = path
	a.tell("  path %s: %s", name, path)
}

func (a *agreement) add(path string) {
	a.declare(a.unique(a.oneOf("map", "map", "map", "claim")), declaredObject{path: path, value: "v0", mark: a.randomMark()})
}

func (a *agreement) randomMark() string {
	if !a.oneIn(5) {
		return ""
	}
	return a.oneOf(keepMark, "cli-utils.sigs.k8s.io/on-remove: keep", argoMark+"sync-options: Prune=confirm")
}

func (a *agreement) declare(name string, object declaredObject) {
	a.declared.objects[name] = object
	a.tell("  %s/%s: %s %s", object.path, name, object.value, object.mark)
}

func (a *agreement) remove(name string) {
	a.tell("  %s/%s: removed", a.declared.objects[name].path, name)
	delete(a.declared.objects, name)
}

// proposal is the next commit, whose content is a.declared.
type proposal struct {
	message string
	// Diff reads no commit message.
	hasTrailer bool
}

// propose makes random changes to a.declared.
func (a *agreement) propose() proposal {
	a.tell("pull request:")
	next := proposal{message: "Change"}
	for range a.random.IntN(6) {
		a.changeObjects()
	}
	switch path := a.oneOf(agreementPaths...); a.random.IntN(10) {
	case 0, 1, 4, 5, 6:
		// A pin does not keep settings back, and a preview says that it does not check what they do under it.
		if !a.overridden[path] {
			a.configure(path)
		}
	case 2:
		last := agreementPaths[len(agreementPaths)-1]
		settings := a.declared.paths[last]
		settings.dropped = true
		a.declared.paths[last] = settings
		a.tell("  path %s: dropped", last)
	case 3:
		next.message, next.hasTrailer = "Change\n\nHoldfast-Prune: "+path, true
		a.tell("  Holdfast-Prune: %s", path)
	}
	return next
}

func (a *agreement) changeObjects() {
	names, path := slices.Sorted(maps.Keys(a.declared.objects)), a.oneOf(agreementPaths...)
	if len(names) == 0 {
		a.add(path)
		return
	}
	name := a.oneOf(names...)
	object := a.declared.objects[name]
	switch a.oneOf("add", "add", "edit", "edit", "move", "move", "remove", "remove", "mark", "clear", "restore") {
	case "add":
		a.add(path)
	case "edit":
		a.declare(name, declaredObject{object.path, a.unique("v"), object.mark})
	case "move":
		a.declare(name, declaredObject{path, a.oneOf(object.value, a.unique("v")), object.mark})
	case "mark":
		a.declare(name, declaredObject{object.path, object.value, a.oneOf("", keepMark)})
	case "remove":
		a.remove(name)
	case "clear":
		inPath := slices.DeleteFunc(names, func(other string) bool { return a.declared.objects[other].path != object.path })
		for _, other := range inPath[a.random.IntN(2):] {
			a.remove(other)
		}
	case "restore":
		// What was held or released is declared again.
		left := slices.DeleteFunc(slices.Sorted(maps.Keys(a.now.objects)), func(other string) bool { return slices.Contains(names, other) })
		left = slices.DeleteFunc(left, func(other string) bool { return strings.HasSuffix(other, otherNamespace) })
		if len(left) > 0 {
			a.declare(a.oneOf(left...), declaredObject{path: path, value: "v0"})
		}
	}
}

// intervene does what people do between commits.
func (a *agreement) intervene() {
	if a.oneIn(2) {
		a.editByHand()
	}
	path := a.oneOf(agreementPaths...)
	var command []string
	switch known, found := a.now.paths[path]; {
	case !found:
		return
	case a.overridden[path]:
		command = []string{"resume", path}
		delete(a.overridden, path)
	case len(known.Held) > 0 && len(a.overridden) == 0 && a.oneIn(2):
		command = []string{"approve", path}
	case a.oneIn(5):
		command, a.overridden[path] = []string{"suspend", path}, true
	case a.oneIn(4):
		command, a.overridden[path] = []string{"pin", path, "--revision", a.commits[len(a.commits)-1]}, true
	default:
		return
	}
	a.tell("holdfast %s", strings.Join(command, " "))
	a.Succeed(command...)
	// Every path's result for a further commit is one that knows of the command.
	a.awaitRest(a.Commit(nil))
}

// editByHand changes a ConfigMap where the edit will stand, so that no revert races the next commit.
func (a *agreement) editByHand() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(a.now.objects)), func(name string) bool {
		object := a.declared.objects[name]
		path, settings := a.now.paths[object.path], a.declared.paths[object.path]
		drifted := slices.ContainsFunc(path.Drifted, func(drift status.Drift) bool { return drift.Name == name })
		return !strings.HasPrefix(name, "map") || object.path == "" || a.now.objects[name].path != object.path ||
			settings.drift == "revert" || settings.ignoreFields != "" || settings.namespace != "$NS" ||
			path.Condition(status.Ready).Reason != status.Applied || drifted
	})
	if len(names) == 0 {
		return
	}
	name, edit := a.oneOf(names...), a.oneOf("edit", "edit", "delete", "mark")
	if edit == "mark" && a.declared.objects[name].mark == keepMark {
		edit = "edit"
	}
	a.tell("by hand: %s %s", edit, name)
	switch edit {
	case "edit":
		setValue(a.Env, name, a.unique("hand"))
	case "delete":
		a.Kubectl("delete", "configmap", name)
	case "mark":
		a.Kubectl("annotate", "--overwrite", "configmap", name, strings.Replace(keepMark, ": ", "=", 1))
	}
	if path := a.declared.objects[name].path; a.declared.paths[path].drift != "off" {
		a.AwaitPath(path, func(c *assert.CollectT, path status.Path) {
			assert.True(c, slices.ContainsFunc(path.Drifted, func(drift status.Drift) bool { return drift.Name == name }), name)
		})
	}
	a.now.objects = a.liveObjects()
}

// restingState is the cluster and the status while the daemon has nothing to do.
type restingState struct {
	objects map[string]liveObject
	paths   map[string]status.Path
}

// liveObject has no path if Holdfast does not manage it.
type liveObject struct{ uid, version, path string }

// awaitRest waits until every path has a result for the commit and nothing left to revert, and notes the state as a.now.
func (a *agreement) awaitRest(revision string) {
	a.commits = append(a.commits, revision)
	a.daemon.Deliver(WebhookSecret)
	cluster := a.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) {
		require.Equal(c, revision, cluster.Revision)
		require.Empty(c, cluster.ConfigError)
		for _, path := range cluster.Paths {
			assert.True(c, path.IsSettled(revision), "%+v", path)
			assert.True(c, path.Checked, "%s is not checked", path.Path)
			for _, drift := range path.Drifted {
				reverts := path.Drift.Reverts() && a.declared.paths[path.Path].apply != "never"
				assert.False(c, reverts && drift.Reason == "", "%s is yet to be reverted", drift.Name)
			}
		}
	})
	a.now = restingState{objects: a.liveObjects(), paths: map[string]status.Path{}}
	for _, path := range cluster.Paths {
		a.now.paths[path.Path] = path
	}
}

func keyOf(namespace, name string) string {
	if strings.HasSuffix(namespace, otherNamespace) {
		return name + otherNamespace
	}
	return name
}

// liveObjects waits until no claim is being deleted, so that its name is free.
func (a *agreement) liveObjects() (objects map[string]liveObject) {
	a.Eventually(func(c *assert.CollectT) {
		objects = map[string]liveObject{}
		note := func(object metav1.ObjectMeta) {
			assert.Nil(c, object.DeletionTimestamp, object.Name)
			objects[keyOf(object.Namespace, object.Name)] = liveObject{
				string(object.UID), object.ResourceVersion, object.Annotations["holdfast.dev/path"],
			}
		}
		for _, namespace := range []string{a.NS, a.NS + otherNamespace} {
			configMaps, err := a.client.CoreV1().ConfigMaps(namespace).List(a.T.Context(),
				metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"})
			require.NoError(c, err)
			for _, configMap := range configMaps.Items {
				note(configMap.ObjectMeta)
			}
			claims, err := a.client.CoreV1().PersistentVolumeClaims(namespace).List(a.T.Context(), metav1.ListOptions{})
			require.NoError(c, err)
			for _, claim := range claims.Items {
				note(claim.ObjectMeta)
			}
		}
	})
	return objects
}

// foretold is a step of a plan, as the JSON of diff has it.
type foretold struct{ Path, Namespace, Name, Action, Reason string }

func (f foretold) key() string { return keyOf(f.Namespace, f.Name) }

func (f foretold) String() string { return f.Path + "/" + f.key() + ":" + f.Action }

func (a *agreement) mergeAndCompare(next proposal) {
	before := a.now
	p := openPull(a.Env, a.github, githubserver.Issue{}, nil)
	p.push(next.message, a.declared.files(), agreementPaths...)
	p.deliver(a.daemon, "opened")
	byDiff, byPreview := a.diff(p), a.preview(p)
	require.Equal(a.T, before.objects, a.liveObjects(), "something was written between two commits")

	a.awaitRest(p.merge())
	done := actionsBetween(before, a.now)
	a.tell("diff:    %v\npreview: %v\nsync:    %v", byDiff, byPreview, done)
	for _, name := range slices.Sorted(maps.Keys(a.now.paths)) {
		if ready := a.now.paths[name].Condition(status.Ready); ready.Reason != status.Applied {
			a.tell("         %s is %s: %s", name, ready.Reason, ready.Message)
		}
	}
	if !next.hasTrailer {
		a.compare("diff", byDiff, before, done)
	}
	// A preview tells only of the change, and does not repeat the holds that stand.
	maps.DeleteFunc(done, func(name, action string) bool {
		mentioned := slices.ContainsFunc(byPreview, func(step foretold) bool { return step.key() == name })
		return action == "hold" && before.holds(name) && !mentioned
	})
	a.compare("the preview", byPreview, before, done)
}

func (a *agreement) diff(p *pull) []foretold {
	git(a.Env, "checkout", p.branch)
	result := a.Holdfast("diff", "-o", "json")
	git(a.Env, "checkout", "main")
	var printed struct{ Steps []foretold }
	require.NoError(a.T, json.Unmarshal([]byte(result.Stdout), &printed), result.Stderr)
	return printed.Steps
}

var (
	previewHeading = regexp.MustCompile("^#### `(.+)`$")
	previewStep    = regexp.MustCompile(`^\S (\w+) +(?:ConfigMap|PersistentVolumeClaim) ([^/]+)/(\S+) *(.*)`)
)

func (a *agreement) preview(p *pull) (steps []foretold) {
	var state string
	a.Eventually(func(c *assert.CollectT) {
		state = a.github.LatestStatus(p.head, previewContext).State
		assert.Contains(c, []string{"success", "failure"}, state)
	})
	_, comment := p.awaitPreview(state)
	if state == "failure" {
		a.tell("%s", comment)
	}
	var path string
	for line := range strings.SplitSeq(comment, "\n") {
		if found := previewHeading.FindStringSubmatch(line); found != nil {
			path = found[1]
		} else if found := previewStep.FindStringSubmatch(line); found != nil {
			steps = append(steps, foretold{Path: path, Namespace: found[2], Name: found[3], Action: found[1], Reason: found[4]})
		}
	}
	return steps
}

func (s restingState) holds(name string) bool {
	for _, path := range s.paths {
		if slices.ContainsFunc(path.Held, func(hold status.Hold) bool { return keyOf(hold.Namespace, hold.Name) == name }) {
			return true
		}
	}
	return false
}

// actionsBetween says what happened to each object, in the words of a plan.
func actionsBetween(before, after restingState) map[string]string {
	actions := map[string]string{}
	for name := range before.objects {
		if _, exists := after.objects[name]; !exists {
			actions[name] = "delete"
		}
	}
	for name, is := range after.objects {
		switch was, existed := before.objects[name]; {
		case !existed:
			actions[name] = "create"
		case was.uid != is.uid:
			actions[name] = "recreate"
		case was.path != "" && is.path == "":
			actions[name] = "release"
		case was.version != is.version:
			actions[name] = "update"
		case after.holds(name):
			actions[name] = "hold"
		}
	}
	return actions
}

// compare reports each object to which the sync did something other than what the steps said.
func (a *agreement) compare(teller string, steps []foretold, before restingState, done map[string]string) {
	said, reasons, done := map[string]string{}, map[string]string{}, maps.Clone(done)
	for _, step := range steps {
		step.Name = step.key()
		reasons[step.Name] = step.Reason
		_, existed := before.objects[step.Name]
		waits := a.now.paths[step.Path].Condition(status.Ready).Reason == status.WaitingForDependency
		switch {
		case step.Action == "skip", step.Action == "fail", waits:
			// The object must not be written, and an earlier hold may stand. No plan foresees the wait for a dependency.
			if done[step.Name] == "hold" && before.holds(step.Name) {
				delete(done, step.Name)
			}
		case step.Action == "delete" && a.now.paths[step.Path].Condition(status.Ready).Reason == status.Missing:
			said[step.Name] = "hold" // It waits for the path to become healthy.
		case step.Action == "drift":
		case step.Action == "revert" && existed:
			said[step.Name] = "update"
		case step.Action == "revert":
			said[step.Name] = "create"
		default:
			said[step.Name] = step.Action
		}
	}
	names := slices.Concat(slices.Collect(maps.Keys(said)), slices.Collect(maps.Keys(done)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if said[name] != done[name] {
			message := fmt.Sprintf("DISAGREEMENT on %s: %s said %q (%s), and the sync did %q",
				name, teller, said[name], reasons[name], done[name])
			a.tell("%s", message)
			a.T.Error(message)
		}
	}
}
