package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// rollBack uses a commit that the server refuses in part, since the demo's cluster may run no Pods that could fail.
func (d *demo) rollBack(ctx context.Context) error {
	const deployment, service, badImage = "apps/web/deployment.yaml", "apps/web/service.yaml", "registry.k8s.io/pause:broken"
	good, bad := map[string]string{}, map[string]string{}
	for _, file := range []string{deployment, service} {
		content, err := os.ReadFile(filepath.Join(d.repo.Dir(), file))
		if err != nil {
			return err
		}
		good[file] = string(content)
		bad[file] = strings.NewReplacer(newImage, badImage, " port: 80", " port: 80000").Replace(good[file])
	}
	fmt.Println("   $ git commit -am 'Break the shop' && git push   # another image, and a port that cannot be")
	revision, err := d.repo.Commit("Break the shop", bad)
	if err == nil {
		err = d.await(ctx, "RolledBack", "status", "apps/web")
	}
	if err != nil {
		return err
	} else if d.show(ctx, d.holdfast, "status", "apps/web", "--wait", "--revision", revision[:7]) == nil {
		return errors.New("the bad commit counts as live")
	} else if err := d.showField(ctx, "deployment/web", image, newImage); err != nil {
		return err
	}
	fmt.Println("   $ git revert HEAD && git push")
	if revision, err = d.repo.Commit("Revert the change to the shop", good); err != nil {
		return err
	}
	return d.showStatusAt(ctx, revision)
}
