package diagnose

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const refusal = "a pod cannot be created (FailedCreate)"

func replicaFailure(w workload) string {
	for _, c := range w.Status.Conditions {
		if c.Type == "ReplicaFailure" && c.Status == "True" {
			return saying(refusal, c.Message, "")
		}
	}
	return ""
}

// eventsTrouble takes the Events of the pods and of what creates them. An Event outlasts its cause, so each must fit the present.
func eventsTrouble(pods []corev1.Pod, events []corev1.Event) string {
	var causes []cause
	for _, pod := range pods {
		own := slices.DeleteFunc(slices.Clone(events), func(e corev1.Event) bool { return e.InvolvedObject.UID != pod.UID })
		// Once the kubelet turns to images, the volumes and the sandbox are there.
		isPastSetUp := pod.Status.Phase != corev1.PodPending || latest(own, "Pulling", "Pulled", "Started").Reason != ""
		for _, e := range own {
			switch {
			case isPastSetUp:
				if e.Reason == "Unhealthy" && strings.HasPrefix(e.Message, "Readiness") && pod.Status.Phase == corev1.PodRunning {
					causes = append(causes, cause{probing, "a pod does not pass its readiness probe"})
				}
			case e.Reason == "FailedMount" && missingIn(e.Message) != "":
				causes = append(causes, cause{pulling, saying("a volume cannot be mounted (FailedMount)", e.Message, pod.Name)})
			case e.Reason == "FailedMount", e.Reason == "FailedAttachVolume", e.Reason == "FailedCreatePodSandBox":
				causes = append(causes, cause{starting, saying("a pod cannot start ("+e.Reason+")", e.Message, pod.Name)})
			}
		}
	}
	if e := latest(events, "FailedCreate", "SuccessfulCreate"); e.Reason == "FailedCreate" {
		causes = append(causes, cause{scheduling, saying(refusal, e.Message, "")})
	}
	return first(causes)
}

// claimTrouble prefers a failure to the Events that are repeated for as long as a claim waits.
func claimTrouble(events []corev1.Event) string {
	for _, reason := range []string{"ProvisioningFailed", "VolumeMismatch", "FailedBinding", "ExternalProvisioning"} {
		if e := latest(events, reason); e.Reason != "" {
			return saying("it has no volume ("+reason+")", e.Message, "")
		}
	}
	return ""
}

// latest returns the zero value if no Event has one of the reasons. Times are in seconds, and names break a tie in the order of writing.
func latest(events []corev1.Event, reasons ...string) (last corev1.Event) {
	for _, e := range events {
		order := lastSeen(e).Compare(lastSeen(last))
		if slices.Contains(reasons, e.Reason) && (order > 0 || order == 0 && e.Name >= last.Name) {
			last = e
		}
	}
	return last
}

func lastSeen(e corev1.Event) time.Time {
	switch {
	case e.Series != nil:
		return e.Series.LastObservedTime.Time
	case !e.LastTimestamp.IsZero():
		return e.LastTimestamp.Time
	}
	return e.CreationTimestamp.Time
}
