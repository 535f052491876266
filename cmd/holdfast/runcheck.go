package main

import (
	"cmp"
	"net"
	"net/url"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
)

// check refuses the flags of run that are wrong whatever the secrets and files are. It reads neither.
func (c *runCommand) check(inPod bool) error {
	if c.options.Poll <= 0 {
		return usage("--poll must be above zero, since a lost delivery is not repeated")
	}
	if c.historyAge <= 0 || c.historySize < 16<<10 {
		return usage("--history-max-age must be above zero, and --history-max-size at least 16Ki")
	}
	if err := c.options.Admission.Check(); err != nil {
		return usageError{err}
	}
	if _, err := labels.Parse(c.selector); err != nil || c.selector != "" && !c.hub {
		return usage("--cluster-selector needs --hub, and a label selector such as region=eu")
	}
	if c.readOnly && c.options.Admission.Listen != "" {
		return usage("--read-only registers no webhook; leave out --admission-listen")
	}
	if c.terraform.local && inPod {
		return usage("with --terraform, a plan could read this pod's token; run plans in a pod of their own, with --terraform-runner")
	}
	return nil
}

// checkDaemon says what would stop a pod with these arguments and settings at its start.
func checkDaemon(args []string, settings map[string]string) (*runCommand, error) {
	c := &runCommand{}
	flags := c.command().Flags()
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	for name, value := range settings {
		if flags.Changed(name) {
			continue
		}
		if err := flags.Set(name, value); err != nil {
			return nil, err
		}
	}
	_, logErr := c.log.logger()
	return c, cmp.Or(c.check(true), logErr, c.checkPorts(), c.checkParts())
}

func (c *runCommand) checkPorts() error {
	addresses := [][2]string{{"listen", c.options.Listen}}
	if address := c.options.Admission.Listen; address != "" {
		addresses = append(addresses, [2]string{"admission-listen", address})
	}
	if !c.options.Dashboard.IsOff() {
		addresses = append(addresses, [2]string{"ui-listen", c.options.Dashboard.Listen})
	}
	taken := map[uint64]bool{}
	for _, address := range addresses {
		_, text, _ := net.SplitHostPort(address[1]) // Without a port, the number is refused.
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || taken[port] {
			return usage("--%s must be HOST:PORT or :PORT, with a port of its own", address[0])
		}
		taken[port] = true
	}
	return nil
}

// checkParts covers what run learns only by opening a part, for which it needs the pod's secrets and files.
func (c *runCommand) checkParts() error {
	if c.sync.concurrency < 1 || c.sync.remote.Timeout < 0 {
		return usage("--concurrency must be above zero, and --git-timeout not below it")
	}
	for name, text := range map[string]string{"events-url": c.eventsURL, "terraform-runner": c.terraform.url} {
		if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
			return usage("--%s must be an http or https URL", name)
		}
	}
	if err := c.sync.forge.check(c.sync.remote.URL); err != nil {
		return err
	}
	rendering := c.sync.renderFlags
	rendering.registryConfig, rendering.options.CacheDir = "", ""
	renderer, err := rendering.rendererWith(nil)
	if err == nil {
		renderer.Close()
	}
	return err
}
