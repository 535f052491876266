package config

import (
	"path/filepath"
	"slices"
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

// FoldersBelow returns those of Folders that lie in the folder, without itself.
func (c *Config) FoldersBelow(folder string) []string {
	if folder == "." {
		return slices.DeleteFunc(slices.Clone(c.Folders), func(other string) bool { return other == folder })
	}
	first, _ := slices.BinarySearch(c.Folders, folder+"/")
	end, _ := slices.BinarySearch(c.Folders, folder+string('/'+1))
	return c.Folders[first:end:end]
}

// User is who the path acts as, or "" for a path that acts as the daemon.
func (p Path) User() string {
	if account := p.ServiceAccount; account.Name != "" {
		return "system:serviceaccount:" + account.Namespace + ":" + account.Name
	}
	return ""
}
