package hostapi

import (
	"net/url"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
)

// Finish checks an event that was read from a delivery, and takes the user name out of its repository's URL. fix says
// how to set the webhook up.
func Finish(event vcs.Event, fix string) (vcs.Event, error) {
	if len(event.Pushes) == 0 && event.PullRequest == nil {
		return vcs.Event{Delivery: event.Delivery}, nil
	}
	address, err := url.Parse(event.Repository)
	whole := err == nil && address.Scheme == "https" && address.Host != "" && event.Delivery != "" && event.Sender.ID != ""
	for i, push := range event.Pushes {
		whole = whole && isLive(push.Commit)
		if !isLive(push.Before) {
			event.Pushes[i].Before = ""
		}
	}
	if pull := event.PullRequest; pull != nil {
		whole = whole && pull.Number > 0 && pull.Base != "" && pull.Branch != "" && isLive(pull.Commit)
	}
	if !whole {
		return vcs.Event{}, Unreadable(fix)
	}
	address.User = nil
	event.Repository = address.String()
	return event, nil
}

func isLive(commit string) bool { return source.IsCommit(commit) && !IsDeletion(commit) }

// IsDeletion reports whether a push's new commit is the one of zeros that stands for a deleted ref.
func IsDeletion(commit string) bool { return commit == strings.Repeat("0", 40) }

// Unreadable returns the problem of a genuine delivery that is not as its host documents it.
func Unreadable(fix string) error {
	return problem.New(problem.Malformed, "webhook_malformed",
		"The delivery is not JSON, or lacks its repository, its sender or a commit. %s", fix)
}

// CheckStatus refuses a status that no host would take.
func CheckStatus(commit string, status vcs.Status) error {
	var faults problem.Fields
	if !source.IsCommit(commit) {
		faults.Add("commit", "give all 40 digits of the commit's id")
	}
	if status.Context == "" {
		faults.Add("context", "name the status")
	}
	if status.State != vcs.Pending && status.State != vcs.Success && status.State != vcs.Failure {
		faults.Add("state", "choose pending, success or failure")
	}
	return faults.Err()
}

// CheckComment refuses a comment that is empty or past a host's limit. Cutting it could leave markup open.
func CheckComment(text string, limit int) error {
	if strings.TrimSpace(text) == "" || len(text) > limit {
		return problem.InField("comment", "give between 1 and %d bytes of text; this has %d", limit, len(text))
	}
	return nil
}
