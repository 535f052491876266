package github

import "github.com/holdfast-gitops/holdfast/internal/forge"

func (c *client) Host() forge.Host { return forge.GitHub.Host() }
