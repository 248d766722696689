package githubtest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
)

// Status is a commit status as it was sent.
type Status struct {
	Commit                      string
	Context, State, Description string
	URL                         string `json:"target_url"`
}

// Comment is a pull request's comment.
type Comment struct {
	ID          string
	PullRequest int
	Text        string
}

// Statuses returns the statuses that were set on a commit, oldest first.
func (r *Repository) Statuses(commit string) []Status {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.statuses), func(s Status) bool { return s.Commit != commit })
}

// Comments returns a pull request's comments, oldest first.
func (r *Repository) Comments(pullRequest int) []Comment {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.comments), func(c Comment) bool { return c.PullRequest != pullRequest })
}

// DeleteComment deletes a comment, as a person could.
func (r *Repository) DeleteComment(id string) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.comments = slices.DeleteFunc(r.comments, func(c Comment) bool { return c.ID == id })
}

func (s *Server) createStatus(c *call) answer {
	status := Status{Commit: c.PathValue("sha")}
	switch {
	case json.Unmarshal(c.body, &status) != nil || utf8.RuneCountInString(status.Description) > 140:
		return invalid("Validation Failed")
	case !c.repo.git.HasCommit(status.Commit):
		return invalid("No commit found for SHA: " + status.Commit)
	}
	c.repo.statuses = append(c.repo.statuses, status)
	created := object{"id": s.newID(), "state": status.State, "context": status.Context}
	return answer{Status: http.StatusCreated, Body: created}
}

func (s *Server) createComment(c *call) answer {
	text, ok := c.commentText()
	if !ok {
		return invalid("Validation Failed")
	}
	number, _ := strconv.Atoi(c.PathValue("issue_number")) // It has been validated.
	id := s.newID()
	c.repo.comments = append(c.repo.comments, Comment{ID: strconv.FormatInt(id, 10), PullRequest: number, Text: text})
	return answer{Status: http.StatusCreated, Body: object{"id": id, "body": text}}
}

func (*Server) listComments(c *call) answer {
	all := []object{}
	for _, comment := range c.repo.comments {
		if strconv.Itoa(comment.PullRequest) == c.PathValue("issue_number") {
			all = append(all, object{"id": json.Number(comment.ID), "body": comment.Text})
		}
	}
	page, header := paginate(c, all)
	return answer{Status: http.StatusOK, Header: header, Body: page}
}

func (*Server) editComment(c *call) answer {
	id := c.PathValue("comment_id")
	i := slices.IndexFunc(c.repo.comments, func(comment Comment) bool { return comment.ID == id })
	text, ok := c.commentText()
	switch {
	case i < 0:
		return notFound()
	case !ok:
		return invalid("Validation Failed")
	}
	c.repo.comments[i].Text = text
	return hostapitest.OK(object{"id": json.Number(id), "body": text})
}

func (c *call) commentText() (string, bool) {
	var comment struct{ Body string }
	err := json.Unmarshal(c.body, &comment)
	return comment.Body, err == nil && comment.Body != "" && utf8.RuneCountInString(comment.Body) <= 65_536
}
