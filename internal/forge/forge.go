// Package forge says what Holdfast needs of a Git host, such as GitHub. Each host has a package below this one.
package forge

import (
	"context"
	"io/fs"
	"time"
)

// Client is the API of one repository. It neither retries nor waits, and it makes one request at a time: only the
// methods that make none may be called concurrently. A request that fails gives an *Error.
type Client interface {
	// Host, Name and Credentials make no request.
	Host() Host
	// Name is the repository's, such as "owner/name". It is the present one once Repository has been called.
	Name() string
	// Credentials differs once the token or key has been replaced. It may be the secret itself.
	Credentials() string
	// Quota makes no request. It is zero until a reply tells of one, which a server without limits never does.
	Quota() Quota
	Repository(ctx context.Context) (Repository, error)
	MayWrite(ctx context.Context, user string) (bool, error)
	// Lacks returns the permissions that the credentials do not have, and changes nothing. Without Metadata, it gives only that.
	Lacks(ctx context.Context) ([]Permission, error)

	// Statuses returns the commit's latest status for each context.
	Statuses(ctx context.Context, sha string) ([]Status, error)
	SetStatus(ctx context.Context, status Status) error

	// OwnIssues returns those that the client's user wrote, open or closed, oldest first.
	OwnIssues(ctx context.Context) ([]Issue, error)
	Issue(ctx context.Context, number int) (Issue, error)
	// WriteIssue creates an issue that has no number yet, and edits any other. An empty title is left as it is.
	// The result has the text that was sent, so that no tidying by the host can start a loop of edits.
	WriteIssue(ctx context.Context, issue Issue) (Issue, error)

	// EachComment visits the comments on an issue or pull request, oldest first, for as long as visit returns true.
	EachComment(ctx context.Context, on Thread, visit func(Comment) bool) error
	// WriteComment creates a comment if id is 0, and edits it otherwise.
	WriteComment(ctx context.Context, on Thread, id int64, body string) (Comment, error)

	OpenPulls(ctx context.Context, base string) ([]Pull, error)
	// Pull returns nil for one that is closed.
	Pull(ctx context.Context, number int) (*Pull, error)
	// FindPull returns the URL of the branch's open pull request, or "".
	FindPull(ctx context.Context, branch string) (string, error)
	CreatePull(ctx context.Context, base, branch, title, body string) (url string, err error)
	// PushSteps makes no request. Its steps, in order, make the commit and force the branch to it.
	PushSteps(branch string, commit Commit) []Step
}

// Quota is the hourly allowance of requests, as the host gave it at Seen. Limit is 0 if it did not say.
type Quota struct {
	Limit, Remaining int
	Reset, Seen      time.Time
}

// Repository is what the host says of the repository itself.
type Repository struct {
	Private            bool
	URL, DefaultBranch string
}

// State is that of a commit status.
type State string

// The states. Errored is for work that was cut short and so has no result.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
	Errored State = "error"
)

// Status is a commit status.
type Status struct {
	SHA, Context      string
	State             State
	Description, Link string
}

// Issue is one that the host has, or should. Number is 0 until it is created.
type Issue struct {
	Number                   int
	Title, Body, Author, URL string
	// WriteIssue adds Labels and Assignees to those that the issue has. Names that the host
	// does not take are left out, and do not keep the issue from being written.
	// Its result lists those that were taken. A read gives none.
	Labels, Assignees []string
	// Completed says that it is closed because it was solved. Only GitHub keeps that.
	Open, Completed bool
	// WrittenAt is set by WriteIssue alone, by the host's clock.
	WrittenAt time.Time
}

// Thread is an issue or a pull request, as a place for comments. A host may have one of each with the same number.
type Thread struct {
	Number int
	Pull   bool
}

// Comment is one on an issue or a pull request.
type Comment struct {
	ID                int64
	Author, Body, URL string
	CreatedAt         time.Time
	// Own says that the client's user wrote it.
	Own bool
}

// OwnComment returns the first comment that the client's user wrote and that matches, or the zero one.
func OwnComment(ctx context.Context, client Client, on Thread, matches func(body string) bool) (found Comment, err error) {
	err = client.EachComment(ctx, on, func(comment Comment) bool {
		if comment.Own && matches(comment.Body) {
			found = comment
		}
		return found.ID == 0
	})
	return found, err
}

// Pull is a change that is proposed for a branch. That of a merge queue has no Number.
type Pull struct {
	Number int
	// Base is the branch, and Head the commit to merge.
	Base, Head string
	Fork       bool
}

// Commit is one to be made. It changes Files in its parent's tree, and removes those that are nil.
type Commit struct {
	Parent, ParentTree, Message string
	Files                       map[string][]byte
	// Blobs places what the repository has already, by name.
	Blobs map[string]Blob
}

// Blob is a file or a link of an earlier commit.
type Blob struct {
	Hash string
	Mode fs.FileMode
}

// Step is one of several writes, which the caller paces. It is safe to run again.
type Step struct {
	Name string
	Run  func(context.Context) error
}
