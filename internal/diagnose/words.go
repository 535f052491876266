package diagnose

import (
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// saying adds what the cluster said to a line: in our words if it names something missing, and otherwise quoted.
func saying(line, said, podName string) string {
	if missing := missingIn(said); missing != "" {
		return line + ": " + missing
	}
	if said = steady(said, podName); said != "" {
		return line + ": " + fields.Quote(said)
	}
	return line
}

var (
	missingObject = lazy.MustCompile(`\b(secret|configmap|serviceaccount|persistentvolumeclaim)s? "([a-z0-9.-]+)" not found`)
	missingKey    = lazy.MustCompile(`couldn't find key ([\w.-]+) in (Secret|ConfigMap) [a-z0-9-]+/([a-z0-9.-]+)`)
	kindNames     = map[string]string{
		"secret": "Secret", "configmap": "ConfigMap", "serviceaccount": "ServiceAccount", "persistentvolumeclaim": "PersistentVolumeClaim",
	}
)

func missingIn(said string) string {
	if match := missingObject.FindStringSubmatch(said); match != nil {
		return kindNames[match[1]] + " " + match[2] + " is not found"
	}
	if match := missingKey.FindStringSubmatch(said); match != nil {
		return match[2] + " " + match[3] + " has no key " + match[1]
	}
	return ""
}

var (
	// incidental matches what differs between two reports of one cause: the name of a refused
	// pod, a quota's use, the scheduler's thoughts on preemption, and the mark of merged Events.
	incidental = lazy.MustCompile(`^\(combined from similar events\): |[cC]reate Pod \S+ in StatefulSet \S+ failed error: |` +
		`Error creating: |pods "[^"]*" is forbidden: |, used: \S+[^, ]| preemption: .*`)
	generatedID = lazy.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{64}\b`)
	invalidPod  = lazy.MustCompile(`^Pod "[^"]*" is invalid: `)
)

// steady makes a message the same for each pod and each attempt.
func steady(said, podName string) string {
	said = invalidPod.ReplaceAllString(incidental.ReplaceAllString(said, ""), "")
	if podName != "" {
		// It counts as a name only where it is quoted or is part of an ID, since a pod may be called "a".
		said = strings.NewReplacer(`"`+podName+`"`, `"..."`, podName+"_", "..._", "/"+podName, "/...").Replace(said)
	}
	return strings.TrimSpace(generatedID.ReplaceAllString(said, "..."))
}
