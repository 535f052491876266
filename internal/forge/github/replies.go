package github

import "time"

// These types hold what is used of GitHub's replies. Those of go-github decode every field,
// and fail on one whose form has changed since, such as a list in custom_properties.

type repositoryReply struct {
	FullName      string `json:"full_name"`
	URL           string `json:"html_url"`
	DefaultBranch string `json:"default_branch"`
	Private       bool
}

type userReply struct{ Login, Type string }

type issueReply struct {
	Number             int
	Title, Body, State string
	StateReason        string    `json:"state_reason"`
	URL                string    `json:"html_url"`
	UpdatedAt          time.Time `json:"updated_at"`
	User               userReply
	Pull               *struct{} `json:"pull_request"`
}

type commentReply struct {
	ID        int64
	Body      string
	URL       string    `json:"html_url"`
	CreatedAt time.Time `json:"created_at"`
	User      userReply
}

type pullReply struct {
	Number     int
	State      string
	URL        string `json:"html_url"`
	Head, Base struct {
		Ref, SHA string
		Repo     struct {
			FullName string `json:"full_name"`
		}
	}
}

type statusReply struct {
	Context, State, Description string
	Link                        string `json:"target_url"`
}

// objectReply is a Git object that was stored.
type objectReply struct{ SHA string }
