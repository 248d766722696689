package githubtest

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
)

func (s *Server) getTree(c *call) answer {
	id, recursive := c.PathValue("tree_sha"), c.URL.Query().Has("recursive")
	entries, ok := c.repo.git.Tree(id, recursive)
	if !ok {
		return notFound()
	}
	page, next := hostapitest.Page(entries, 0, s.options.MaxTreeEntries)
	tree := []object{}
	for _, entry := range page {
		described := object{"path": entry.Path, "mode": entry.Mode, "type": entry.Type, "sha": entry.Object}
		if entry.Type == "blob" {
			described["size"] = entry.Size
		}
		tree = append(tree, described)
	}
	return hostapitest.OK(object{"sha": id, "tree": tree, "truncated": next > 0})
}

func (s *Server) getBlob(c *call) answer {
	content, ok := c.repo.git.Blob(c.PathValue("file_sha"))
	if !ok {
		return notFound()
	}
	return s.asMediaType(c, "raw", content)
}

func (s *Server) getCommit(c *call) answer {
	commits := c.repo.git.Commits(strings.ToLower(c.PathValue("ref")))
	switch {
	case len(commits) == 1:
		return s.asMediaType(c, "sha", []byte(commits[0]))
	case len(c.repo.git.Refs("")) == 0:
		return emptyRepository()
	default:
		return invalid("No commit found for SHA: " + c.PathValue("ref"))
	}
}

// asMediaType answers with one of GitHub's own media types, which is all that the double has for these routes.
func (s *Server) asMediaType(c *call, name string, body []byte) answer {
	if strings.Replace(c.Header.Get("Accept"), ".v3.", ".", 1) != "application/vnd.github."+name {
		s.t.Errorf("the GitHub double serves %s only as the media type %s", c.URL.Path, name)
	}
	return hostapitest.OK(body)
}

func emptyRepository() answer {
	return hostapitest.Refusal(http.StatusConflict, "Git Repository is empty.")
}

// AddAccount links an email address in commits to an account. The account's id must be a number.
func (r *Repository) AddAccount(email string, account vcs.Account) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.accounts[email] = account
}

func (*Server) listCommits(c *call) answer {
	commits, ok := c.repo.git.Log(c.FormValue("sha"), c.FormValue("path"))
	if !ok {
		return notFound()
	}
	signature := func(s hostapitest.Signature) object { return object{"name": s.Name, "email": s.Email} }
	account := func(s hostapitest.Signature) any {
		if known, ok := c.repo.accounts[s.Email]; ok {
			return object{"id": json.Number(known.ID), "login": known.Login}
		}
		return nil
	}
	var all []object
	for _, commit := range commits {
		all = append(all, object{
			"sha": commit.ID, "author": account(commit.Author), "committer": account(commit.Committer),
			"commit": object{"author": signature(commit.Author), "committer": signature(commit.Committer)},
		})
	}
	page, header := paginate(c, all)
	return answer{Status: http.StatusOK, Header: header, Body: page}
}

func (*Server) compareCommits(c *call) answer {
	base, head, _ := strings.Cut(c.PathValue("basehead"), "...")
	ancestor, ok := c.repo.git.MergeBase(base, head)
	status := "diverged"
	switch {
	case !ok || ancestor == "":
		return notFound()
	case base == head:
		status = "identical"
	case ancestor == base:
		status = "ahead"
	case ancestor == head:
		status = "behind"
	}
	return hostapitest.OK(object{"status": status})
}
