package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

const (
	// batchDelay is how long the first message waits for what follows. It doubles while messages keep coming.
	batchDelay    = time.Second
	maxBatchDelay = 10 * time.Minute
	// maxText stays below the 4,000 characters at which Slack splits a message.
	maxText = 3000
	maxLine = 300
)

var chatTypes = []audit.Type{
	audit.Drift, audit.Resolved, audit.Revert, audit.Overwrite, audit.Fight, audit.Failure, audit.Recovery,
	audit.Unlock, audit.Lock, audit.Expiry, audit.Suspend, audit.Pause, audit.Pin, audit.Rollback, audit.Resume,
}

// Chat posts drift and failures to a Slack-compatible incoming webhook.
type Chat struct{ outbox *outbox }

// NewChat checks the URL. It makes no request.
func NewChat(url secretfile.Source, log *zap.Logger) (*Chat, error) {
	outbox, err := newOutbox(url, log)
	return &Chat{outbox: outbox}, err
}

// Concerns reports whether the entry is one for the chat.
func Concerns(entry audit.Entry) bool {
	return slices.Contains(entry.Notify, config.ChannelChat) && slices.Contains(chatTypes, entry.Type)
}

// Add queues an entry if it concerns the chat.
func (c *Chat) Add(entry audit.Entry) {
	if Concerns(entry) {
		c.outbox.add(entry)
	}
}

// Run sends until ctx ends. The chat counts as private while isPrivate says that the repository is known to be.
func (c *Chat) Run(ctx context.Context, isPrivate func() bool) {
	var last time.Time
	delay, sent := batchDelay, 0
	c.outbox.run(ctx, func(sending context.Context) {
		if time.Since(last) > max(time.Minute, delay) {
			delay, sent = batchDelay, 0
		}
		retry.Sleep(ctx, delay)
		entries := c.outbox.take(maxQueued)
		if len(entries) == 0 {
			return
		}
		body, _ := json.Marshal(map[string]string{"text": chatText(entries, isPrivate())}) // Text always encodes.
		c.outbox.post(sending, func() http.Header { return http.Header{} }, body)
		if last, sent = time.Now(), sent+1; sent > 3 {
			delay = min(2*delay, maxBatchDelay)
		}
	})
}

// escaper keeps text inside its code block, where it can mention and link nothing.
var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

func chatText(entries []audit.Entry, private bool) string {
	var text strings.Builder
	line := func(line string) {
		runes := []rune(fields.Printable(line))
		text.WriteString(escaper.Replace(string(runes[:min(len(runes), maxLine)])) + "\n")
	}
	several := slices.ContainsFunc(entries, func(entry audit.Entry) bool { return entry.Cluster != entries[0].Cluster })
	for i, entry := range entries {
		if text.Len() > maxText {
			line(fmt.Sprintf("and %d more; see holdfast history", len(entries)-i))
			break
		}
		entry = entry.Exposed(private)
		heading := entry.Summary()
		if entry.Path != "" {
			heading = entry.Path + ": " + heading
		}
		if several {
			heading = entry.Cluster + ", " + heading
		}
		if actor := fields.Actor(entry.User, entry.Manager); actor != "" && !entry.UndoesEdit() {
			heading += ", by " + actor
		}
		line(heading)
		for _, detail := range entry.Details() {
			if text.Len() <= maxText {
				line("    " + detail)
			}
		}
	}
	title := "cluster `" + entries[0].Cluster + "`"
	if several {
		title = "several clusters"
	}
	message := "Holdfast, " + title + ":\n```\n" + text.String() + "```"
	if fields.HidesSomething(message) {
		message += "\nFor what is hidden, see `holdfast history`."
	}
	return message
}
