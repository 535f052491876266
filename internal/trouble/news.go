package trouble

import (
	"fmt"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// pathNews tells of the troubles that begin or end. Of the changes in between, only how a rollback has ended is news.
func pathNews(path status.Path, next status.Troubles) (news []audit.Entry) {
	switch before, now := path.Failure, next.Failure; {
	case now != nil && (before == nil || endsRollback(*before, *now)):
		news = append(news, failure(fmt.Sprintf("failed at commit %s (%s)", status.Abbreviate(now.Revision), now.Reason), *now))
	case now == nil && before != nil:
		reason := path.Condition(status.Ready).Reason
		text := fmt.Sprintf("ready again at commit %s (%s)", status.Abbreviate(path.Revision), reason)
		news = append(news, audit.Entry{Type: audit.Recovery, Revision: path.Revision, Reason: reason, Message: text})
	}
	switch before, now := path.Unchecked, next.Unchecked; {
	case now != nil && before == nil:
		news = append(news, failure("cannot be checked", *now))
	case now == nil && before != nil:
		news = append(news, audit.Entry{Type: audit.Recovery, Message: "no longer unchecked"})
	}
	for i, entry := range news {
		news[i] = about(path, entry)
	}
	return news
}

func endsRollback(before, now status.Trouble) bool {
	return now.Reason == status.RolledBack && (before.Reason != now.Reason || before.Revision != now.Revision) ||
		before.Reason == status.RollingBack && now.Reason != before.Reason && before.Revision == now.Revision
}

func removalNews(path status.Path) audit.Entry {
	return about(path, audit.Entry{Type: audit.Recovery, Message: "Holdfast no longer manages this path"})
}

func clusterNews(cluster status.Cluster, now *status.Trouble) []audit.Entry {
	var entry audit.Entry
	switch before := cluster.Failure; {
	case now != nil && (before == nil || before.Reason != now.Reason):
		entry = failure(now.Headline(), *now)
	case now != nil || before == nil:
		return nil
	case before.Reason == status.Unreachable:
		entry = audit.Entry{Type: audit.Recovery, Message: "the cluster answers again"}
	default:
		entry = audit.Entry{Type: audit.Recovery, Revision: cluster.Revision, Message: "commits are deployed again"}
	}
	entry.Notify = cluster.Notify()
	return []audit.Entry{entry}
}

func failure(what string, cause status.Trouble) audit.Entry {
	text := strings.TrimSuffix(what+": "+cause.Message, ": ")
	return audit.Entry{Type: audit.Failure, Revision: cause.Revision, Reason: cause.Reason, Message: text, Failed: true}
}

func about(path status.Path, entry audit.Entry) audit.Entry {
	entry.Path, entry.Notify, entry.ShowValues = path.Path, path.Notify, path.ShowValues
	return entry
}
