package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

const maxSuspects = 50

// suspects returns the pods that may explain a workload's trouble, newest first: its own, that do not work,
// and of the newest revision that has such pods. revisions has the number of each object that may own one.
func suspects(w workload, revisions map[types.UID]int, pods []corev1.Pod) (found []corev1.Pod) {
	newest := 0
	for _, pod := range pods {
		owner := metav1.GetControllerOf(&pod)
		if owner == nil || pod.DeletionTimestamp != nil && pod.Status.Phase != corev1.PodFailed || works(pod) {
			continue
		}
		revision, isOwn := revisions[owner.UID]
		if generation, err := strconv.Atoi(pod.Labels["pod-template-generation"]); err == nil && w.Kind == "DaemonSet" {
			revision = generation
		} else if w.Status.UpdateRevision != "" && pod.Labels[appsv1.StatefulSetRevisionLabel] == w.Status.UpdateRevision {
			revision = 1
		}
		switch {
		case !isOwn, revision < newest:
		case pod.Status.Phase == corev1.PodFailed && w.Kind != "Job": // It was evicted, perhaps long ago, and has been replaced.
		case revision > newest:
			newest, found = revision, []corev1.Pod{pod}
		default:
			found = append(found, pod)
		}
	}
	slices.SortStableFunc(found, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return found[:min(len(found), maxSuspects)]
}

func works(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodRunning &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
}

// stage is how far a pod got. Trouble at an earlier stage is told first.
type stage int

const (
	scheduling stage = iota
	pulling
	starting
	running
	probing
)

type cause struct {
	stage stage
	line  string
}

// first chooses by the causes alone, so that it does not matter which pod has which.
func first(causes []cause) string {
	if len(causes) == 0 {
		return ""
	}
	return slices.MinFunc(causes, func(a, b cause) int { return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.line, b.line)) }).line
}

// podsTrouble takes the pods newest first. Of those that have failed, it looks at the last attempt only.
func podsTrouble(pods []corev1.Pod) string {
	var causes []cause
	sawFailure := false
	for _, pod := range pods {
		hasFailed := pod.Status.Phase == corev1.PodFailed
		if !hasFailed || !sawFailure {
			causes = append(causes, podCauses(pod)...)
		}
		sawFailure = sawFailure || hasFailed
	}
	return first(causes)
}

func podCauses(pod corev1.Pod) (causes []cause) {
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return []cause{{running, "a pod was stopped (" + fields.QuoteUnlessWord(pod.Status.Reason) + ")"}}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			reason := fields.QuoteUnlessWord(cmp.Or(c.Reason, corev1.PodReasonUnschedulable))
			causes = append(causes, cause{scheduling, saying("a pod cannot be scheduled ("+reason+")", c.Message, pod.Name)})
		}
	}
	add := func(noun string, specs []corev1.Container, statuses []corev1.ContainerStatus) {
		for _, status := range statuses {
			spec := corev1.Container{Image: status.Image}
			if i := slices.IndexFunc(specs, func(c corev1.Container) bool { return c.Name == status.Name }); i >= 0 {
				spec = specs[i]
			}
			if at, trouble := containerTrouble(pod, spec, status); trouble != "" {
				causes = append(causes, cause{at, noun + " " + status.Name + " " + trouble})
			}
		}
	}
	add("init container", pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	add("container", pod.Spec.Containers, pod.Status.ContainerStatuses)
	return causes
}

// containerTrouble words alike the states that a container goes round in while the kubelet retries.
func containerTrouble(pod corev1.Pod, spec corev1.Container, status corev1.ContainerStatus) (stage, string) {
	waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	ended, before := status.State.Terminated, status.LastTerminationState.Terminated
	isLastRun := pod.Status.Phase == corev1.PodFailed || pod.Spec.RestartPolicy == corev1.RestartPolicyNever
	switch reason := waiting.Reason; {
	case status.Ready:
		return running, ""
	case reason == "ErrImagePull", reason == "ImagePullBackOff":
		return pulling, "cannot pull the image " + spec.Image + " (ErrImagePull, ImagePullBackOff)"
	case reason == "InvalidImageName", reason == "ErrImageNeverPull":
		return pulling, "cannot use the image " + spec.Image + " (" + reason + ")"
	case reason == "CrashLoopBackOff":
		return running, crashLoop(before)
	case reason != "" && reason != "ContainerCreating" && reason != "PodInitializing":
		return starting, saying("cannot start ("+fields.QuoteUnlessWord(reason)+")", waiting.Message, pod.Name)
	case ended != nil && ended.ExitCode != 0 && isLastRun:
		return running, "failed with " + exit(ended)
	case ended != nil && (ended.ExitCode != 0 || before != nil && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways):
		return running, crashLoop(ended)
	case status.State.Running == nil:
		return running, ""
	case status.RestartCount > 1 && before != nil && before.FinishedAt.Sub(before.StartedAt.Time) < kubeletForgivesAfter:
		return running, crashLoop(before)
	case spec.StartupProbe != nil && (status.Started == nil || !*status.Started):
		return probing, "has not passed its startup probe"
	case spec.ReadinessProbe != nil:
		return probing, "does not pass its readiness probe"
	}
	return running, ""
}

// kubeletForgivesAfter is how long a container must have run for the kubelet to end its back-off.
const kubeletForgivesAfter = 10 * time.Minute

func crashLoop(last *corev1.ContainerStateTerminated) string {
	if last == nil {
		return "is in CrashLoopBackOff"
	}
	return "is in CrashLoopBackOff with " + exit(last)
}

// exit leaves out the termination message, which may be the end of the container's log.
func exit(ended *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("exit code %d", ended.ExitCode)
	if ended.Reason != "" && ended.Reason != "Error" {
		text += " (" + fields.QuoteUnlessWord(ended.Reason) + ")"
	}
	return text
}
