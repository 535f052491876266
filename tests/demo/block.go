package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

var labelNamespace = []string{"label", "namespace/shop", "incident=open"}

// await returns once a holdfast command prints the text.
func (d *demo) await(ctx context.Context, text string, args ...string) error {
	var output []byte
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		output, _ = d.command(ctx, d.holdfast, args...).CombinedOutput() // The text tells.
		return strings.Contains(string(output), text), nil
	})
	if err != nil {
		return fmt.Errorf("holdfast %s does not print %q, but %s: %w", args[0], text, output, err)
	}
	return nil
}

func (d *demo) denyEdit(ctx context.Context) error {
	if err := d.await(ctx, "SyncActive", "status", "infra", "-o", "json"); err != nil {
		return err
	}
	if d.show(ctx, d.kubectl, labelNamespace...) == nil {
		return errors.New("the edit went through")
	}
	return d.await(ctx, "denied", "history", "--type", "denial")
}

func (d *demo) breakGlass(ctx context.Context) error {
	err := d.show(ctx, d.holdfast, "unlock", "infra", "--for", "15m", "--reason", "the shop is down")
	if err == nil {
		err = d.show(ctx, d.kubectl, labelNamespace...)
	}
	if err == nil {
		err = d.await(ctx, "incident", "status", "infra")
	}
	if err == nil {
		err = d.show(ctx, d.holdfast, "lock", "infra")
	}
	if err != nil {
		return err
	}
	return d.await(ctx, "incident", "history", "infra", "--type", "revert")
}

func (d *demo) showHistory(ctx context.Context) error {
	return d.show(ctx, d.holdfast, "history", "--type", "drift,revert,denial,unlock,lock,rollback")
}
