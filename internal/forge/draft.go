package forge

import (
	"net/url"
	"strings"
)

// maxDraft is a length of address that browsers and proxies take.
const maxDraft = 4000

// Draft returns a link to a page that shows a line of text, and for which nothing is written to the host: the form for a new
// issue, filled in. It returns "" for GitLab, whose statuses take no link that is long enough.
func (h Host) Draft(repositoryURL, title, line string) string {
	if h.Kind == GitLab || repositoryURL == "" {
		return ""
	}
	// Should someone submit the form, the text mentions nobody.
	text := []rune(strings.ReplaceAll(line, "`", "'"))
	for end := ""; ; text, end = text[:len(text)*9/10], "…" {
		query := url.Values{"title": {title}, "body": {"```\n" + string(text) + end + "\n```"}}
		if link := repositoryURL + "/issues/new?" + query.Encode(); len(link) <= maxDraft || len(text) == 0 {
			return link
		}
	}
}
