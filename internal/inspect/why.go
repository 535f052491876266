package inspect

import (
	"context"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/remedy"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/table"
)

// origin is where an object or a path comes from in one cluster, and what has become of it. Its JSON form is documented.
type origin struct {
	Cluster string `json:"cluster"`
	// Object is nil where a path was named.
	Object *lookup.Object `json:"object,omitempty"`
	// Path has only the object's drift and holds.
	Path    status.Path              `json:"path"`
	Commits map[string]status.Commit `json:"commits,omitempty"`
	History []audit.Entry            `json:"history"`

	match lookup.Match
}

// Why prints, for each cluster that has the object or the path, its origin and its newest entries in the history.
func (in Inspector) Why(ctx context.Context, target string, entries int) error {
	clusters, err := in.Query.Clusters(ctx)
	if err != nil {
		return err
	}
	for _, c := range clusters {
		_ = c.ReadWriter(ctx) // Without it, every object is read live.
	}
	matches, err := lookup.Find(ctx, clusters, target)
	if err != nil {
		return err
	}
	origins := make([]origin, len(matches))
	for i, match := range matches {
		if origins[i], err = in.trace(ctx, match, entries); err != nil {
			return err
		}
	}
	if in.JSON {
		return table.JSON(in.Out, struct {
			Origins []origin `json:"origins"`
		}{origins})
	}
	for i, o := range origins {
		if i > 0 {
			in.Out.Linef("")
		}
		in.printOrigin(o)
	}
	return nil
}

func (in Inspector) trace(ctx context.Context, m lookup.Match, limit int) (origin, error) {
	o := origin{Cluster: m.Cluster.Name(), Path: m.Narrow(m.Path), Commits: m.Cluster.Status.Commits, match: m}
	if m.IsObject() {
		object, err := m.Describe(ctx)
		if err != nil {
			return o, err
		}
		o.Object = &object
	}
	entries, err := in.entries(ctx, m.Cluster)
	o.History = newest(slices.DeleteFunc(entries, func(entry audit.Entry) bool { return !m.Concerns(entry) }), limit)
	return o, err
}

func (in Inspector) printOrigin(o origin) {
	c, ready := o.match.Cluster, o.Path.Condition(status.Ready)
	var lines labelled
	if o.Object != nil && o.match.Child.Name != "" {
		lines.add("Object", o.Object.String()+", which owns "+o.match.Child.String())
	} else if o.Object != nil {
		lines.add("Object", o.Object.String())
	}
	lines.add("Cluster", o.Cluster+", in context "+in.Context)
	lines.add("Path", o.Path.Path+", with `drift: "+string(o.Path.Drift)+"`")
	lines.add("Declared by", o.Path.Parent)
	if o.Object != nil {
		lines.add("File", o.Object.File)
		lines.add("Applied from", commitText(c, o.Object.Revision))
	}
	if o.Object == nil || o.Object.Revision != o.Path.Revision {
		lines.add("Path's commit", commitText(c, o.Path.Revision))
	}
	for _, source := range o.Path.Sources {
		lines.add("Source", source.Source+" at "+source.Revision)
	}
	if o.Object != nil {
		lines.add("Health", healthText(*o.Object, false))
		lines.add("Images", strings.Join(o.Object.Images, ", "))
		lines.add("Not read live", o.Object.Unread)
	}
	lines.add("Path's state", strings.TrimSuffix(string(ready.Reason)+": "+ready.Message, ": "))
	for _, override := range o.Path.Overrides {
		lines.add("Override", override.String())
	}
	lines.add("Drift", driftText(c.Status, o.Path))
	in.tables().Rows(lines)
	in.tables().Remarks(c.Status)

	if steps := plan.Outstanding(o.Path, false); len(steps) > 0 {
		in.Out.Linef("")
		plan.Printer{Out: in.Out, Now: now(c)}.Steps(steps...)
	}
	if len(o.History) > 0 {
		in.tables().Section("Recent history:")
		in.tables().History(o.History, false)
	}
	var steps []remedy.Step
	if o.Object != nil {
		// What is left to the path is its failure and its overrides.
		steps = remedy.ForObject(c.Store.Instance, o.Path, o.Object.ID)
		o.Path.Drifted, o.Path.Held = nil, nil
	}
	in.steps("Next steps:", append(steps, remedy.For(c.Store.Instance, o.Path)...))
}

func driftText(cluster status.Cluster, path status.Path) string {
	switch synced := path.Condition(status.Synced); {
	case len(path.Drifted) > 0:
		return "yes, as below"
	case cluster.Left || cluster.Unreachable+cluster.Refused != "":
		return "unknown: the cluster is not watched now"
	case len(path.Unknown) > 0:
		return "unknown: " + path.Unknown[0].Message
	case synced.Reason == status.DriftOff || synced.Reason == status.NotRunning:
		return "unknown: " + synced.Message
	case !path.Checked || path.Omitted > 0:
		return "unknown: the status does not tell of every object"
	}
	return "none"
}
