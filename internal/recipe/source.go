package recipe

import "time"

// Source is where files come from. The zero value is this repository, at the commit that is rendered.
type Source struct {
	Kind SourceKind `json:"kind,omitzero"`
	// URL is that of a Git repository in any spelling, of an OCI repository, or of a chart repository, which may begin with oci://.
	URL string `json:"url,omitzero"`
	Ref Ref    `json:"ref,omitzero"`
	// Interval is how long a branch, a tag or a range is taken to be unchanged. The default is five minutes.
	Interval time.Duration `json:"interval,omitzero"`
	// Ignore holds the lines that Flux adds to those of the .sourceignore files. Any rule replaces Flux's default
	// exclusions. All apply only to the tool Flux, and to charts with FilesReplaceDefaults.
	Ignore *Ignore `json:"ignore,omitzero"`
	// Layer is the media type of the layer that is taken from an OCI artifact. The default is the first layer.
	Layer string `json:"layer,omitzero"`
	// PlainHTTP reaches a registry without TLS.
	PlainHTTP bool `json:"plainHTTP,omitzero"`
	// Login goes to the host of URL alone.
	Login Login `json:"-"`
	// Copies make up a composition, in order.
	Copies []Copy `json:"copies,omitzero"`
}

// SourceKind says what a source is.
type SourceKind string

// The kinds of source.
const (
	ThisRepository  SourceKind = ""
	Git             SourceKind = "git"
	OCI             SourceKind = "oci"
	ChartRepository SourceKind = "charts"
	// Composition is one artifact of a Flux ArtifactGenerator. With a Copy of "**" first, it is also a GitRepository with include.
	Composition SourceKind = "composition"
)

// Ref chooses a revision. The first field that is set counts. With none, it is Git's default branch or the tag latest.
type Ref struct {
	// Commit is for Git, and Digest for OCI.
	Commit string `json:"commit,omitzero"`
	Digest string `json:"digest,omitzero"`
	// Name is a full reference of Git's, or what Argo CD's targetRevision takes: HEAD, a branch, a tag, a commit or a range of tags.
	Name string `json:"name,omitzero"`
	// SemVer is a range of tags, among those that match the regular expression SemVerFilter.
	SemVer       string `json:"semver,omitzero"`
	SemVerFilter string `json:"semverFilter,omitzero"`
	Tag          string `json:"tag,omitzero"`
	Branch       string `json:"branch,omitzero"`
}

// Ignore is a text in the format of .gitignore.
type Ignore struct {
	Lines string `json:"lines"`
}

// Login is for HTTP's basic authentication, for a registry, or for SSH.
type Login struct {
	Username, Password string
	// SSHKey has a Git repository with an SSH URL fetched over SSH. KnownHosts is in the format of OpenSSH.
	SSHKey, Passphrase, KnownHosts string
}

// Copy is a copy operation of an ArtifactGenerator, without the "@alias/" and "@artifact/" of its ends.
type Copy struct {
	Source Source `json:"source,omitzero"`
	// From is a file, a folder or a pattern. To is a folder if it is empty or ends in a slash.
	From    string   `json:"from,omitzero"`
	To      string   `json:"to,omitzero"`
	Exclude []string `json:"exclude,omitzero"`
	// Optional makes it no error if From matches nothing.
	Optional bool `json:"optional,omitzero"`
	// Merge merges a YAML file into the one that is there, as Helm merges values.
	Merge bool `json:"merge,omitzero"`
}

// Revision says what a render took from another source.
type Revision struct {
	// Source is a URL without credentials, followed by the chart's name for a chart repository.
	Source string `json:"source"`
	// Revision reads "main@sha1:HASH", "1.2.3@sha256:HASH" or, for a chart, "1.2.3".
	Revision string `json:"revision"`
}
