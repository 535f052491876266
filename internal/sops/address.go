package sops

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/getsops/sops/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// leaf is a value and its place, as SOPS writes that.
type leaf struct {
	place, value string
	encrypted    bool
}

const namespacePlace = "metadata:namespace:"

// leaves returns each document's values, in the order in which the MAC covers them.
func (f *File) leaves() [][]leaf {
	documents := make([][]leaf, len(f.tree.Branches))
	for i, branch := range f.tree.Branches {
		documents[i] = appendLeaves(nil, "", branch)
	}
	return documents
}

func appendLeaves(leaves []leaf, place string, node any) []leaf {
	switch node := node.(type) {
	case nil, sops.Comment:
	case sops.TreeBranch:
		for _, item := range node {
			leaves = appendLeaves(leaves, fmt.Sprint(place, item.Key, ":"), item.Value)
		}
	case []any:
		for _, item := range node {
			leaves = appendLeaves(leaves, place, item)
		}
	default:
		leaves = append(leaves, leaf{place: place, value: fmt.Sprint(node)})
	}
	return leaves
}

// checkAddress refuses a decrypted file unless whoever encrypted it put all its objects into the namespaces.
// Stored holds its leaves from before the decryption. The errors quote nothing of the file.
func (f *File) checkAddress(stored [][]leaf, namespaces []string) error {
	for i, document := range f.leaves() {
		if len(document) != len(stored[i]) {
			return errors.New("this file has encrypted comments in a list; remove them")
		}
		for j := range document {
			document[j].encrypted = document[j].value != stored[i][j].value
		}
		document = slices.DeleteFunc(document, func(l leaf) bool { return l.value == "" })
		if len(document) == 0 {
			continue
		}
		isNamespace := func(l leaf) bool { return strings.HasSuffix(":"+l.place, ":"+namespacePlace) }
		at := slices.IndexFunc(document, func(l leaf) bool { return l.place == namespacePlace })
		switch {
		case at < 0, slices.ContainsFunc(document, func(l leaf) bool { return isNamespace(l) && !slices.Contains(namespaces, l.value) }):
			return fmt.Errorf("not all in this file have the namespace %s; name it in each before you encrypt",
				strings.Join(slices.Compact(slices.Clone(namespaces)), " or "))
		case document[at].encrypted: // The cipher binds a value to its place.
		case f.tree.Metadata.MACOnlyEncrypted:
			return errors.New("this file's MAC does not cover its namespace; encrypt it without mac_only_encrypted")
		case !hasNoFreeClearText(document):
			return errors.New("this file's MAC cannot tell its namespace from its other clear text; encrypt the whole file, " +
				"or leave only a Secret's or ConfigMap's name, then its namespace, and a standard type in the clear")
		}
	}
	return nil
}

var secretTypes = []string{
	"Opaque", "kubernetes.io/tls", "kubernetes.io/basic-auth", "kubernetes.io/ssh-auth",
	"kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg",
}

// hasNoFreeClearText reports whether the clear text has no room for another namespace. The MAC covers the clear values
// run together, without their keys, so a copy can cut them anew: it can make the name team-db in infra
// into the namespace team, if it has a label or any other free text to put the rest into.
func hasNoFreeClearText(document []leaf) bool {
	seen := map[string]bool{}
	for i, l := range document {
		fits := false
		switch {
		case l.encrypted:
			continue
		case l.place == "apiVersion:":
			fits = l.value == "v1"
		case l.place == "kind:":
			fits = l.value == "Secret" || l.value == "ConfigMap"
		case l.place == "type:":
			fits = slices.Contains(secretTypes, l.value)
		case l.place == "immutable:":
			fits = l.value == "true" || l.value == "false"
		case l.place == "metadata:name:":
			fits = len(validation.IsDNS1123Subdomain(l.value)) == 0
		case l.place == namespacePlace:
			fits = i > 0 && document[i-1].place == "metadata:name:"
		}
		if !fits || seen[l.place] {
			return false
		}
		seen[l.place] = true
	}
	return true
}
