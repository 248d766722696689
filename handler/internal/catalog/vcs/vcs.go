// Package vcs describes what Plangate hears from a git host and what it says back: pushes, pull requests, commit
// statuses and comments.
package vcs

import (
	"context"
	"net/http"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// Account is a person's account on a git host.
type Account struct {
	// ID is the host's own id for it, which unlike a login never passes to someone else.
	ID    string `json:"id"`
	Login string `json:"login"`
}

// Event is one delivery of a webhook. It has neither pushes nor a pull request if it is of no interest.
type Event struct {
	// Delivery is the same when the host delivers the event again.
	Delivery string `json:"delivery"`
	// Repository is the HTTPS clone URL, without a user name.
	Repository  string       `json:"repository"`
	Sender      Account      `json:"sender"`
	Pushes      []Push       `json:"pushes,omitempty"`
	PullRequest *PullRequest `json:"pull_request,omitempty"`
}

// Push is one ref that was created or moved. A deleted ref is not reported.
type Push struct {
	// Ref is in full, such as "refs/heads/release/1.x" or "refs/tags/v1.2.0".
	Ref    string `json:"ref"`
	Commit string `json:"commit"`
	// Before is where the ref was until then, or empty if it is new.
	Before string `json:"before,omitempty"`
}

// PullRequest is one that was opened, reopened, given new commits, aimed at another branch or merged.
type PullRequest struct {
	Number int `json:"number"`
	// Opener is not the sender of an event that someone else caused.
	Opener Account `json:"opener,omitzero"`
	// Base is the branch that it would be merged into, without "refs/heads/".
	Base string `json:"base"`
	// Branch is its own, named likewise, and Commit was the head of that when the event happened.
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Fork is true unless that branch is known to be in the same repository.
	Fork bool `json:"fork,omitempty"`
	// Merge is set if it has been merged.
	Merge *Merge `json:"merge,omitempty"`
}

// Merge is how a pull request went into its base. A commit is empty if the host does not name it.
type Merge struct {
	// Onto is a commit that the base was at before, and Commit the one that the merge left it at.
	Onto   string `json:"onto,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// State is the state of a commit status.
type State string

// The states of a commit status.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// Status is a verdict on a commit.
type Status struct {
	// Context tells this status from others on the commit, such as "plangate/billing-prod".
	Context string
	State   State
	// Description is cut to the host's limit.
	Description string
	URL         string
}

// Host is a git host with webhooks and pull requests. Its errors are classed as those of a dispatch.Platform are.
type Host interface {
	// Receive checks a delivery against the webhook's secret, in constant time, and only then reads it.
	Receive(header http.Header, body []byte, key secret.Value) (Event, error)
	// SetStatus reports on a commit.
	SetStatus(ctx context.Context, tenant string, repo source.Repository, commit string, status Status) error
	// Comment writes Markdown to a pull request, and returns the comment's id. Given the id of an earlier comment it
	// edits that one, unless it has been deleted.
	Comment(ctx context.Context, tenant string, repo source.Repository, pullRequest int, id, text string) (string, error)
	// FindComment returns the id of a pull request's first comment that holds a text, or "".
	FindComment(ctx context.Context, tenant string, repo source.Repository, pullRequest int, text string) (string, error)
	// Pushers returns those who pushed to a pull request, if the host does not name them as its events' senders.
	Pushers(ctx context.Context, tenant string, repo source.Repository, pullRequest int) ([]Account, error)
	// CommentLimit is the size in bytes of the largest comment that the host is sure to take.
	CommentLimit() int
}
