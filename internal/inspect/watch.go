package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// watch prints the status, and then a line for each change. In JSON, it prints the whole again.
func (in Inspector) watch(ctx context.Context, o StatusOptions) error {
	if _, err := in.read(ctx, o); err != nil && (!o.Wait || !mayYetAppear(err)) {
		return err
	}
	w := watcher{Inspector: in}
	overdue := time.AfterFunc(overdueAfter, func() { w.cutOff("no answer for " + overdueAfter.String()) })
	defer overdue.Stop()
	_, outcome, err := in.follow(ctx, o, func(s *snapshot) {
		w.see(ctx, s)
		overdue.Reset(overdueAfter)
	})
	if !o.Wait && (ctx.Err() != nil || err == nil) {
		return w.failure // To be interrupted, or to run out of time, is how it ends.
	}
	return errors.Join(cmp.Or(err, outcome), w.failure)
}

// overdueAfter is how long a watch may get no answer before it says so. A network that drops packets gives no error for far longer.
const overdueAfter = 10 * time.Second

type watcher struct {
	Inspector
	told []fact
	// statuses were the last to be completed, which is not done again before due unless they change.
	statuses []status.Cluster
	due      time.Time
	// objects are the last that could be listed, and isUnlisted says that newer ones cannot.
	objects    []lookup.Object
	isUnlisted bool
	// isCutOff is also set by a timer.
	isCutOff atomic.Bool
	failure  error
}

func (w *watcher) remark(text string) {
	w.Remarks.Linef("%s  %s", time.Now().Format(time.TimeOnly), text)
}

func (w *watcher) cutOff(cause string) {
	if !w.isCutOff.Swap(true) {
		w.remark("the status cannot be read; trying on: " + cause)
	}
}

// list completes the snapshot. The paths are worth following also where their objects cannot be listed.
func (w *watcher) list(ctx context.Context, s *snapshot) {
	err := s.complete(ctx)
	if err == nil {
		w.objects = s.objects
	} else if s.objects = w.objects; !w.isUnlisted && ctx.Err() == nil {
		w.remark("the objects cannot be listed; trying on: " + err.Error())
	}
	w.isUnlisted = err != nil
}

func (w *watcher) see(ctx context.Context, s *snapshot) {
	stored, started := s.statuses(), time.Now()
	isDue := !started.Before(w.due) || !reflect.DeepEqual(stored, w.statuses)
	if isDue && s.unread == nil {
		w.list(ctx, s)
	}
	if ctx.Err() != nil {
		return
	} else if s.unread != nil {
		w.cutOff(s.unread.Error())
		return
	} else if w.isCutOff.Swap(false) {
		w.remark("the status can be read again")
	}
	if !isDue {
		return
	}
	// A large path is read less often, so that watching it stays cheap for the API server.
	w.statuses, w.due = stored, time.Now().Add(time.Second+4*time.Since(started))
	facts := s.facts()
	news := changes(w.told, facts)
	if w.told == nil || w.JSON && len(news) > 0 {
		w.failure, news = w.print(*s), nil
		if !w.JSON {
			w.Out.Linef("")
		}
	}
	for _, line := range news {
		w.Out.Linef("%s  %s", time.Now().Format(time.TimeOnly), line)
	}
	w.told = facts
}

// fact is something that holds now. Over is what to say once no fact has its key.
type fact struct{ key, text, over string }

func changes(before, after []fact) (lines []string) {
	old, current := map[string]string{}, map[string]bool{}
	for _, f := range before {
		old[f.key] = f.text
	}
	for _, f := range after {
		if current[f.key] = true; old[f.key] != f.text {
			lines = append(lines, f.text)
		}
	}
	for _, f := range before {
		if !current[f.key] && f.over != "" {
			lines = append(lines, f.over)
		}
	}
	return lines
}

// factList puts a cluster's name before its facts.
type factList struct {
	prefix string
	facts  []fact
}

func (l *factList) add(key, text, over string) {
	if over != "" {
		over = l.prefix + over
	}
	l.facts = append(l.facts, fact{l.prefix + key, l.prefix + text, over})
}

func (l *factList) addIf(cause, text, over string) {
	if cause != "" {
		l.add(text, text+": "+cause, over)
	}
}

// facts is never nil.
func (s snapshot) facts() []fact {
	l := factList{facts: []fact{}}
	for i, cluster := range s.statuses() {
		if len(s.clusters) > 1 {
			l.prefix = cluster.Cluster + ": "
		}
		if cluster.Revision != "" {
			l.add("commit", "commit "+titled(cluster, cluster.Revision), "")
		}
		if w := s.clusters[i].Writer; w.Holder == "" {
			l.add("daemon", "no daemon is running", "a daemon is running")
		}
		l.addIf(cluster.FetchError, "the repository cannot be read", "the repository can be read again")
		l.addIf(cluster.Unreachable, "the cluster cannot be reached", "the cluster can be reached again")
		l.addIf(cluster.ConfigError, "the commit deploys nothing", "")
		for _, o := range s.objects {
			if name := o.Path + ": " + o.String(); o.Cluster == cluster.Cluster {
				l.add("object "+o.Key(), name+" is "+healthText(o, true), name+" has left the path")
			}
		}
		for _, path := range cluster.Paths {
			l.addPath(path)
		}
	}
	return l.facts
}

func (l *factList) addPath(path status.Path) {
	ready, name := path.Condition(status.Ready), path.Path+": "
	text := name + string(ready.Reason)
	if revision := path.Revision; ready.Status == metav1.ConditionTrue && revision != "" {
		text += ", and ready at " + status.Abbreviate(revision)
	}
	if ready.Message != "" && ready.Reason != status.ConfigInvalid {
		text += ": " + ready.Message
	}
	l.add("path "+path.Path, text, name+"the path is gone")
	for _, drift := range path.Drifted {
		object := name + drift.String()
		l.add("drift "+name+drift.Key(), object+" has drifted: "+drift.Summary(), object+" has no drift now")
	}
	for _, override := range path.Overrides {
		l.add(fmt.Sprint("override ", name, override.Kind, override.Object), name+override.String(), name+"no longer "+override.String())
	}
}

func healthText(o lookup.Object, withImages bool) string {
	text := string(o.Health)
	if withImages && len(o.Images) > 0 {
		text += " with " + strings.Join(o.Images, ", ")
	}
	if o.Message != "" {
		text += ": " + o.Message
	}
	return text
}
