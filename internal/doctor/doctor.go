// Package doctor checks an installation from end to end, and says what to do about each fault.
//
// Only the daemon has the credentials for Git and the forge, and its own rights. So the command line checks what is stored,
// and asks the daemon for the rest.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// part is the name of a check.
type part string

const (
	clusterPart   part = "cluster"
	daemonPart    part = "daemon"
	rightsPart    part = "rights"
	gitPart       part = "git"
	webhookPart   part = "webhook"
	forgePart     part = "forge"
	admissionPart part = "admission"
	keysPart      part = "keys"
	pathsPart     part = "paths"
)

func (p part) ok(format string, args ...any) status.Check {
	return p.ends(status.Passed, fmt.Sprintf(format, args...), "")
}

func (p part) failed(message, next string) status.Check { return p.ends(status.Failed, message, next) }

func (p part) ends(result status.Verdict, message, next string) status.Check {
	return status.Check{Name: string(p), Result: result, Message: status.Truncate(fields.Unquote(message)), Next: next}
}

const clustersAtOnce = 8

// Examine checks the clusters that the query leads to. It gives the daemon so long to answer for each.
func Examine(ctx context.Context, query lookup.Query, timeout time.Duration) ([]status.Check, error) {
	clusters, err := query.Clusters(ctx)
	if errors.As(err, new(lookup.AbsentError)) || ctx.Err() != nil {
		return nil, err
	} else if err != nil {
		return []status.Check{unreadable(err)}, nil
	}
	if len(clusters) > 1 {
		clusters = slices.DeleteFunc(clusters, func(c *lookup.Cluster) bool { return c.Status.Left || c.Status.Idle && c.IsAway(ctx) })
	}
	hasHub := slices.ContainsFunc(clusters, func(c *lookup.Cluster) bool { return !c.Status.Member })
	checks := make([][]status.Check, len(clusters))
	var examining errgroup.Group
	examining.SetLimit(clustersAtOnce)
	for i, c := range clusters {
		examining.Go(func() error {
			checks[i] = patient{Cluster: c, timeout: timeout, local: hasHub && c.Status.Member}.examine(ctx)
			for j := range checks[i] {
				checks[i][j].Cluster = c.Name()
			}
			return ctx.Err()
		})
	}
	err = examining.Wait()
	return slices.Concat(checks...), err
}

func unreadable(err error) status.Check {
	next := "check --context and the network with `kubectl get --raw /readyz`"
	if apierrors.IsForbidden(err) {
		next = "have the Role holdfast-viewer or holdfast-operator bound to you in Holdfast's namespace"
	} else if _, newer := errors.AsType[*state.NewerFormatError](err); newer {
		next = "upgrade this command to the daemon's version"
	}
	return clusterPart.failed(err.Error(), next)
}

// patient is one cluster as the command line sees it.
type patient struct {
	*lookup.Cluster
	timeout time.Duration
	// local leaves out what a hub's clusters share.
	local bool
}

func (p patient) examine(ctx context.Context) []status.Check {
	namespace := p.Store.Instance.Namespace
	switch err := p.ReadWriter(ctx); {
	case err != nil:
		return []status.Check{unreadable(err)}
	case p.Status.Cluster == "" && p.Writer.Holder == "":
		return []status.Check{daemonPart.failed("namespace "+namespace+" has neither state nor a daemon",
			"name Holdfast's namespace with --namespace, or install it with `holdfast install --repo URL --cluster NAME --apply`")}
	case p.Status.Unreachable+p.Status.Refused != "":
		return []status.Check{clusterPart.failed("the hub does not serve it: "+p.Status.Unreachable+p.Status.Refused,
			"check the kubeconfig in the cluster's Secret in namespace "+namespace+", and the network from the hub")}
	}
	own, asked := p.ask(ctx)
	if asked == nil {
		asked = p.stored(own)
	}
	_ = p.Refresh(ctx) // The one that was read will do.
	reached := clusterPart.ok("its state in namespace %s can be read", namespace)
	return slices.Concat([]status.Check{reached, own}, asked, []status.Check{p.paths()})
}

// ask returns how the daemon is, and its checks if it has made them.
func (p patient) ask(ctx context.Context) (status.Check, []status.Check) {
	kubectl := shell.Join("kubectl", "--namespace", p.Store.Instance.Namespace)
	look := fmt.Sprintf("look at `%s get pods` and `%[1]s logs deployment/holdfast`", kubectl)
	if p.Writer.Holder == "" {
		return daemonPart.failed("no daemon is running, so nothing is deployed and drift is not watched", look), nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	switch answer, err := p.Store.Ask(ctx, state.Request{Action: state.Examine, User: p.Store.User(ctx), Local: p.local}); {
	case apierrors.IsForbidden(err):
		return daemonPart.ends(status.Untold, p.Writer.Holder+" holds the lease, but you may not file a request for its checks",
			"have the Role holdfast-operator bound to you in Holdfast's namespace"), nil
	case errors.Is(err, context.DeadlineExceeded):
		return daemonPart.failed(fmt.Sprintf("%s holds the lease, but has not answered within %s", p.Writer.Holder, p.timeout), look), nil
	case err != nil:
		return daemonPart.ends(status.Untold, err.Error(), "run this again"), nil
	case answer == nil || len(answer.Checks) == 0:
		return daemonPart.ends(status.Untold, p.Writer.Holder+" does not know this request", "upgrade the daemon"), nil
	default:
		return daemonPart.ok("%s holds the lease, and answers", p.Writer.Holder), answer.Checks
	}
}

// stored stands in for the daemon's checks, with what it has left in the state.
func (p patient) stored(daemon status.Check) (checks []status.Check) {
	for _, name := range []part{rightsPart, gitPart, webhookPart, forgePart, admissionPart, keysPart} {
		check := name.ends(status.Untold, "only the daemon can tell", "")
		switch {
		case p.local && (name == gitPart || name == webhookPart || name == forgePart):
			continue
		case name == gitPart && p.Status.FetchError != "":
			check = gitPart.failed(p.Status.FetchError, gitStep)
		case name == gitPart && !p.Writer.Fetched.IsZero():
			check.Message = "it was last fetched " + status.Ago(p.Writer.Fetched, p.Writer.Now)
		case name == webhookPart && (p.Writer.Delivery != nil || p.Writer.Refused != nil):
			if check = deliveries(p.Writer.Pulse, p.Writer.Now); check.Result == status.Passed && daemon.Result == status.Failed {
				check.Result = status.Untold
			}
		case name == keysPart:
			if fault, found := keyFault(p.Status); found {
				check = fault
			}
		}
		checks = append(checks, check)
	}
	return checks
}

func (p patient) paths() status.Check {
	var failing, waiting []string
	var first status.Path
	for _, path := range p.Status.Paths {
		ready := path.Condition(status.Ready)
		switch {
		case ready.Status == metav1.ConditionFalse, path.CannotBeChecked():
			if ready.Status != metav1.ConditionFalse {
				ready.Reason = status.DriftUnknown
			}
			if failing = append(failing, path.Path+" ("+string(ready.Reason)+")"); len(failing) == 1 {
				first = path
			}
		case ready.Status != metav1.ConditionTrue, path.KeptBack, len(path.Overrides) > 0:
			waiting = append(waiting, path.Path+" ("+string(ready.Reason)+")")
		case len(path.Drifted) > 0:
			waiting = append(waiting, path.Path+" (drifted)")
		}
	}
	all := "see `" + shell.Holdfast(p.Store.Instance, "status", ".") + "`"
	switch {
	case p.Status.ConfigError != "":
		return pathsPart.failed("commit "+status.Abbreviate(p.Status.Revision)+" deploys nothing: "+p.Status.ConfigError,
			"push a commit that `holdfast validate` accepts")
	case len(failing) > 0:
		return pathsPart.failed("not ready: "+some(failing), "see `"+shell.Holdfast(p.Store.Instance, "status", first.Path)+"`")
	case len(waiting) > 0:
		return pathsPart.ends(status.Warning, "not in line with Git: "+some(waiting), all)
	case p.Writer.Holder == "":
		return pathsPart.ends(status.Untold, "none had failed when the status was last written", "")
	case len(p.Status.Paths) == 0 && !p.Status.Idle:
		return pathsPart.ends(status.Warning, "there is no path yet", "check that holdfast.yaml has a path that selects this cluster")
	}
	return pathsPart.ok("%d of %[1]d are ready", len(p.Status.Paths))
}

// some names the first few.
func some(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
