package config

import (
	"path/filepath"
	"strings"
)

// CleanPath spells a path as the configuration does.
func CleanPath(name string) string {
	return filepath.ToSlash(filepath.Clean(strings.ReplaceAll(strings.TrimSpace(name), `\`, "/")))
}

// Contains reports whether name is the folder or lies in it.
func Contains(folder, name string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}

// User is who the path acts as, or "" for a path that acts as the daemon.
func (p Path) User() string {
	if account := p.ServiceAccount; account.Name != "" {
		return "system:serviceaccount:" + account.Namespace + ":" + account.Name
	}
	return ""
}
