package install

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/admission"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/fleet"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
)

const memberTimeout = 10 * time.Second

// unblockMembers removes the admission policy from each member that the hub has served, since nothing could be unlocked there
// any more. It returns why it could not for some, which this machine need not be able to reach.
func (s Site) unblockMembers(ctx context.Context, state []liveObject) ([]error, error) {
	members, err := fleet.List(ctx, s.Client, resource.Instance{Namespace: s.Namespace})
	if err != nil {
		return nil, fmt.Errorf("list the hub's members: %w", err)
	}
	problems := make([]error, len(members))
	var removals sync.WaitGroup
	for i, member := range members {
		instance := resource.Instance{Namespace: s.Namespace, Cluster: member.Name}
		isIts := func(object liveObject) bool { return object.GetLabels()[resource.StateLabel] == instance.Label() }
		if !slices.ContainsFunc(state, isIts) {
			continue
		}
		removals.Go(func() {
			if err := unblock(ctx, member, instance); err != nil {
				command := shell.Join("kubectl", "delete", "validatingadmissionpolicybinding,validatingadmissionpolicy",
					"--selector", resource.StateLabel+"="+instance.Label())
				problems[i] = fmt.Errorf("cluster %s may go on denying edits: %w; run this again, or run `%s` there",
					member.Name, fields.MaskError(err), command)
			}
		})
	}
	removals.Wait()
	return slices.DeleteFunc(problems, func(err error) bool { return err == nil }), nil
}

func unblock(ctx context.Context, member fleet.Member, instance resource.Instance) error {
	config, err := member.Config()
	if err != nil {
		return err
	}
	client, err := kube.New(config, zap.NewNop())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	return admission.RemovePolicy(ctx, client, instance)
}
