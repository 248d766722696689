package azuredevops

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
)

const webhookFix = `In the service hook, set "Resource details to send" to All.`

// resource holds the fields that Plangate reads from a push or a pull request. The SDK's types are not used, because
// they would fail on the format of fields that Plangate does not need.
type resource struct {
	Repository struct{ RemoteURL string }

	PushedBy   identity
	RefUpdates []struct{ Name, OldObjectID, NewObjectID string }

	PullRequestID                          int
	CreatedBy                              identity
	Status, SourceRefName, TargetRefName   string
	LastMergeSourceCommit                  struct{ CommitID string }
	LastMergeTargetCommit, LastMergeCommit struct{ CommitID string }
	ForkSource                             any
}

type identity struct{ ID, UniqueName string }

func (i identity) account() vcs.Account { return vcs.Account{ID: i.ID, Login: i.UniqueName} }

// Receive implements [vcs.Host]. The key is the service hook's password for basic authentication; the user name is
// ignored.
//
// Azure DevOps reports less than GitHub does. For an annotated tag, Commit is the id of the tag object, so the caller
// must resolve the tag. Every update of an open or completed pull request is reported, even a vote, and the Sender is
// always the person who opened the pull request.
func (*Client) Receive(header http.Header, body []byte, key secret.Value) (vcs.Event, error) {
	_, password, _ := (&http.Request{Header: header}).BasicAuth()
	// Digests all have the same length, so comparing them does not reveal the length of the key.
	got, want := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(key.Reveal()))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || key.IsZero() {
		return vcs.Event{}, hostapi.Refuse("webhook_refused", "The delivery's password is missing or wrong. "+
			"Give the service hook, for basic authentication, the secret that Plangate has for it.")
	}
	var delivery struct {
		ID, EventType string
		Resource      json.RawMessage
	}
	if json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &delivery) != nil || delivery.ID == "" {
		return vcs.Event{}, hostapi.MalformedWebhook(webhookFix)
	}
	var read func(resource) (vcs.Event, bool)
	switch delivery.EventType {
	case "git.push":
		read = resource.push
	case "git.pullrequest.created", "git.pullrequest.updated":
		read = resource.pullRequest
	default:
		return vcs.Event{Delivery: delivery.ID}, nil
	}
	var r resource
	err := json.Unmarshal(delivery.Resource, &r)
	event, complete := read(r)
	if err != nil || !complete {
		return vcs.Event{}, hostapi.MalformedWebhook(webhookFix)
	}
	event.Delivery, event.Repository = delivery.ID, r.Repository.RemoteURL
	return hostapi.ValidateEvent(event, webhookFix)
}

func (r resource) push() (event vcs.Event, complete bool) {
	event.Sender = r.PushedBy.account()
	for _, update := range r.RefUpdates {
		if hostapi.IsBranchOrTag(update.Name) && !hostapi.IsDeletion(update.NewObjectID) {
			event.Pushes = append(event.Pushes,
				vcs.Push{Ref: update.Name, Commit: update.NewObjectID, Before: update.OldObjectID})
		}
	}
	return event, len(r.RefUpdates) > 0
}

func (r resource) pullRequest() (event vcs.Event, complete bool) {
	var merge *vcs.Merge
	if r.Status == "completed" {
		merge = &vcs.Merge{Onto: r.LastMergeTargetCommit.CommitID, Commit: r.LastMergeCommit.CommitID}
	} else if r.Status != "active" {
		return event, r.Status != ""
	}
	event.Sender = r.CreatedBy.account()
	branch, isBranch := strings.CutPrefix(r.SourceRefName, "refs/heads/")
	event.PullRequest = &vcs.PullRequest{
		Number: r.PullRequestID, Opener: event.Sender, Base: strings.TrimPrefix(r.TargetRefName, "refs/heads/"),
		Branch: branch, Commit: r.LastMergeSourceCommit.CommitID, Fork: r.ForkSource != nil || !isBranch, Merge: merge,
	}
	return event, true
}
