package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/remedy"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func (in Inspector) print(s snapshot) error {
	if in.JSON {
		return in.printJSON(s)
	}
	in.header(s)
	in.Out.Linef("")
	in.tables().Status(s.statuses(), in.Query.Store.Instance.Namespace)
	in.objects(s.objects, len(s.clusters) > 1)
	in.nextSteps(s)
	in.noteNamespace(s.clusters)
	return nil
}

// labelled collects lines that start with a label.
type labelled []string

func (l *labelled) add(label, text string) {
	if text != "" {
		*l = append(*l, label+":\t"+fields.Printable(text))
	}
}

// header says where the status is from. The clusters of a fleet share the lines that they agree on.
func (in Inspector) header(s snapshot) {
	var lines labelled
	var names []string
	for _, c := range s.clusters {
		names = append(names, c.Name())
	}
	lines.add("Context", fmt.Sprintf("%s (%s), namespace %s", in.Context, in.Server, in.Query.Store.Instance.Namespace))
	lines.add("Cluster", strings.Join(names, ", "))
	present := slices.DeleteFunc(slices.Clone(s.clusters), func(c *lookup.Cluster) bool {
		return c.Status.Cluster == "" || c.Status.Left && len(s.clusters) > 1
	})
	for _, group := range groupBy(present, func(c *lookup.Cluster) string { return c.Status.Revision }) {
		lines.add("Commit", commitText(group[0], group[0].Status.Revision)+among(group, present))
	}
	for _, group := range groupBy(present, func(c *lookup.Cluster) string { return c.Status.Source.String() }) {
		newest := slices.MaxFunc(group, func(a, b *lookup.Cluster) int { return a.Writer.Fetched.Compare(b.Writer.Fetched) })
		lines.add("Git", gitText(newest)+among(group, present))
	}
	if matches := s.selection.Matches; len(matches) > 0 && matches[0].IsObject() {
		lines.add("Object", matches[0].String())
	} else if len(matches) == 1 && !matches[0].Path.Healthy {
		lines.add("Last healthy", commitText(matches[0].Cluster, matches[0].Path.LastHealthyRevision))
	}
	in.tables().Rows(lines)
}

func groupBy(clusters []*lookup.Cluster, key func(*lookup.Cluster) string) (groups [][]*lookup.Cluster) {
	for _, c := range clusters {
		if i := slices.IndexFunc(groups, func(group []*lookup.Cluster) bool { return key(group[0]) == key(c) }); i >= 0 {
			groups[i] = append(groups[i], c)
		} else if key(c) != "" {
			groups = append(groups, []*lookup.Cluster{c})
		}
	}
	return groups
}

// among names the group's clusters, unless those are all.
func among(group, all []*lookup.Cluster) string {
	if len(group) == len(all) {
		return ""
	}
	var names []string
	for _, c := range group {
		names = append(names, c.Name())
	}
	return ", for " + strings.Join(names, ", ")
}

// titled is a commit's first digits, and its subject where that is known.
func titled(cluster status.Cluster, revision string) string {
	return strings.TrimSpace(status.Abbreviate(revision) + " " + cluster.Commits[revision].Subject)
}

func commitText(c *lookup.Cluster, revision string) string {
	commit, known := c.Status.Commits[revision]
	if !known || commit.Time.IsZero() {
		return titled(c.Status, revision)
	}
	return fmt.Sprintf("%s (%s, %s)", titled(c.Status, revision), commit.Author, status.Ago(commit.Time, now(c)))
}

// now is by the daemon's clock, where the lease tells.
func now(c *lookup.Cluster) time.Time { return cmp.Or(c.Writer.Now, time.Now()) }

func gitText(c *lookup.Cluster) string {
	text := c.Status.Source.String()
	if c.Status.Branch != "" {
		text = status.Source{Repo: c.Status.Source.Repo, Ref: c.Status.Branch}.String()
	}
	if c.Writer.Fetched.IsZero() {
		return text + ", not known when last fetched"
	}
	return text + ", last fetched " + status.Ago(c.Writer.Fetched, now(c))
}

func (in Inspector) objects(objects []lookup.Object, isFleet bool) {
	if len(objects) == 0 {
		return
	}
	rows := [][]string{{"CLUSTER", "KIND", "NAMESPACE", "NAME", "HEALTH", "IMAGES", "MESSAGE"}}
	var unread []string
	for _, o := range objects {
		rows = append(rows, []string{o.Cluster, o.Kind, o.Namespace, o.Name, string(o.Health), strings.Join(o.Images, ","), o.Message})
		if o.Unread != "" {
			unread = append(unread, o.Unread)
		}
	}
	for i := range rows {
		if !isFleet {
			rows[i] = rows[i][1:]
		}
	}
	in.Out.Linef("")
	if in.tables().Cells(rows); len(unread) > 0 {
		in.Remarks.Linef("note: %d of the objects cannot be read, so their images are Git's and their health is the daemon's word: %s",
			len(unread), unread[0])
	}
}

// fewPaths is how many paths get their next steps in one status.
const fewPaths = 5

func (in Inspector) nextSteps(s snapshot) {
	titles, steps := []string{}, [][]remedy.Step{}
	for i, cluster := range s.statuses() {
		for _, path := range cluster.Paths {
			title := path.Path
			if len(s.clusters) > 1 {
				title += " in " + path.Cluster
			}
			if own := remedy.For(s.clusters[i].Store.Instance, path); len(own) > 0 && !cluster.Left {
				titles, steps = append(titles, title), append(steps, own)
			}
		}
	}
	if len(steps) > fewPaths {
		in.tables().Section("`holdfast status PATH` gives the next steps for one path.")
		return
	}
	for i, title := range titles {
		in.steps("Next steps for "+title+":", steps[i])
	}
}

func (in Inspector) steps(title string, steps []remedy.Step) {
	var lines []string
	for _, step := range steps {
		command := step.Command
		if len(in.Flags) > 0 && strings.HasPrefix(command, "holdfast ") && command != "holdfast validate" {
			command += " " + shell.Join(in.Flags...)
		}
		lines = append(lines, fields.Printable(step.Purpose), "    "+command)
	}
	if len(lines) > 0 {
		in.tables().Section(title, lines...)
	}
}
