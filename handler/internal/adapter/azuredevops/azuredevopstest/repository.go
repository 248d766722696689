package azuredevopstest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const defaultRef = "refs/heads/main"

// Repository is a repository of the project. Its default branch is main.
type Repository struct {
	Name, ID, CloneURL string

	server   *Server
	git      hostapitest.Git
	checkout *testenv.Repo
	statuses []Status
	comments []*Comment
	pushes   hostapitest.Pushes
	// pulls and iterations are keyed by the number of the pull request.
	pulls      map[string]object
	iterations map[string][]*iteration
	// pushers is keyed by the email address of the author whose commits the account pushes.
	pushers map[string]vcs.Account
}

// Status is a commit status as it was sent.
type Status struct {
	Commit string
	// Context is the genre, if there is one, a slash and the name.
	Context, State, Description, URL string
}

// Comment is the first comment of a pull request's thread.
type Comment struct {
	// ID is the thread's and the comment's, joined by a dot.
	ID          string
	PullRequest int
	Text        string
	// ThreadStatus is empty for a thread that nobody is asked to resolve.
	ThreadStatus string

	deleted bool
}

// AddRepository serves a git repository. Later commits show at once.
func (s *Server) AddRepository(name string, git *testenv.Repo) *Repository {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addRepository(name, git)
}

func (s *Server) addRepository(name string, git *testenv.Repo) *Repository {
	r := &Repository{
		Name: name, ID: uuid.NewString(), server: s, git: hostapitest.Git(git.Dir), pulls: map[string]object{},
		iterations: map[string][]*iteration{}, pushers: map[string]vcs.Account{}, checkout: git,
		CloneURL: s.OrganizationURL + "/" + url.PathEscape(Project) + "/_git/" + url.PathEscape(name),
	}
	s.repositories[strings.ToLower(name)] = r
	return r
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
	var comments []Comment
	for _, c := range r.comments {
		if c.PullRequest == pullRequest && !c.deleted {
			comments = append(comments, *c)
		}
	}
	return comments
}

// DeleteComment deletes a comment, as a person could.
func (r *Repository) DeleteComment(id string) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	for _, c := range r.comments {
		c.deleted = c.deleted || c.ID == id
	}
}

// describe puts a user name in the clone URL, as Azure DevOps does.
func (r *Repository) describe() object {
	return object{
		"id": r.ID, "name": r.Name, "defaultBranch": defaultRef, "project": object{"id": ProjectID, "name": Project},
		"remoteUrl": strings.Replace(r.CloneURL, "://", "://example@", 1),
	}
}

func (*Server) getRepository(c *call) answer {
	described := c.repo.describe()
	if len(c.repo.git.Refs("")) == 0 {
		delete(described, "defaultBranch")
	}
	return hostapitest.OK(described)
}

func (*Server) listRefs(c *call) answer {
	var refs []object
	for _, ref := range c.repo.git.Refs("refs/" + c.FormValue("filter")) {
		described := object{"name": ref.Name, "objectId": ref.Object}
		if ref.Type == "tag" && c.FormValue("peelTags") == "true" {
			described["peeledObjectId"] = ref.Commit
		}
		refs = append(refs, described)
	}
	return paginate(c, refs)
}

func paginate(c *call, all []object) answer {
	offset, _ := strconv.Atoi(c.FormValue("continuationToken")) // None is the start.
	size, err := strconv.Atoi(cmp.Or(c.FormValue("$top"), "1000"))
	if err != nil || size < 1 || size > 1000 {
		return invalid("$top is out of range.")
	}
	return collection(hostapitest.Page(all, offset, size))
}

// skipAndTop pages a list that has no continuation token.
func skipAndTop(c *call, all []object) answer {
	skip, _ := strconv.Atoi(c.FormValue("$skip")) // None is the start.
	top, err := strconv.Atoi(c.FormValue("$top"))
	if err != nil {
		return invalid("The double serves only bounded lists.")
	}
	page, _ := hostapitest.Page(all, skip, top)
	return collection(page, 0)
}

func (*Server) listPushes(c *call) answer {
	var all []object
	for _, push := range c.repo.pushes.Of(c.FormValue("searchCriteria.refName")) {
		described := object{"pushedBy": identity(push.By), "date": push.At}
		if c.FormValue("searchCriteria.includeRefUpdates") == "true" {
			described["refUpdates"] = []object{{"name": push.Ref, "oldObjectId": push.Before, "newObjectId": push.Commit}}
		}
		all = append(all, described)
	}
	return skipAndTop(c, all)
}

// AddAccount makes an account the pusher of every commit whose author has the email address.
func (r *Repository) AddAccount(email string, account vcs.Account) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.pushers[email] = account
}

func listHistory(c *call, head string) answer {
	log, ok := c.repo.git.Log(head, strings.TrimPrefix(c.FormValue("searchCriteria.itemPath"), "/"))
	if !ok {
		return notFound("TF401175: The version descriptor <Commit: %s> could not be resolved.", head)
	}
	top, err := strconv.Atoi(c.FormValue("searchCriteria.$top"))
	if err != nil || c.FormValue("searchCriteria.itemVersion.versionType") != "commit" {
		return invalid("The double serves only a bounded history of a commit.")
	}
	var commits []object
	for _, commit := range log[:min(len(log), top)] {
		described := object{"commitId": commit.ID, "author": object{"name": commit.Author.Name, "email": commit.Author.Email}}
		if pusher, ok := c.repo.pushers[commit.Author.Email]; ok && c.FormValue("searchCriteria.includePushData") == "true" {
			described["push"] = object{"pushedBy": identity(pusher)}
		}
		commits = append(commits, described)
	}
	return collection(commits, 0)
}

func (*Server) listCommits(c *call) answer {
	if head := c.FormValue("searchCriteria.itemVersion.version"); head != "" {
		return listHistory(c, head)
	}
	from, to := c.FormValue("searchCriteria.fromCommitId"), c.FormValue("searchCriteria.toCommitId")
	if len(from) != 40 || len(to) != 40 {
		return invalid("An object ID must be 40 characters long and only have hex digits.")
	}
	var commits []object
	for _, id := range c.repo.git.Commits("") {
		if from <= id && id <= to {
			commits = append(commits, object{"commitId": id})
		}
	}
	return collection(commits, 0)
}

func (*Server) listMergeBases(c *call) answer {
	base, ok := c.repo.git.MergeBase(c.PathValue("commit"), c.FormValue("otherCommitId"))
	switch {
	case !ok:
		return notFound("TF401029: Couldn't find Git commit with ID %s.", c.FormValue("otherCommitId"))
	case base == "":
		return collection(nil, 0)
	default:
		return collection([]object{{"commitId": base}}, 0)
	}
}

func (*Server) getItems(c *call) answer {
	if c.FormValue("includeContent") == "true" {
		return getFile(c)
	}
	if c.FormValue("$format") != "" && c.FormValue("api-version") == "" {
		return invalid("$format overrides the Accept header, so api-version must be in the query.")
	}
	commit := c.FormValue("versionDescriptor.version")
	asZip := c.FormValue("$format") == "zip" || strings.HasPrefix(c.Header.Get("Accept"), "application/zip")
	if c.FormValue("path")+c.FormValue("scopePath") != "/" || !asZip && c.FormValue("recursionLevel") != "full" ||
		c.FormValue("versionDescriptor.versionType") != "commit" {
		return invalid("The double serves only the zip or the list of a whole commit.")
	}
	entries, ok := c.repo.git.Tree(commit, true)
	if !ok {
		return notFound("TF401175: The version descriptor <Commit: %s> could not be resolved.", commit)
	}
	if !asZip {
		items := []object{{"path": "/", "gitObjectType": "tree", "commitId": commit}}
		for _, entry := range entries {
			items = append(items,
				object{"path": "/" + entry.Path, "gitObjectType": entry.Type, "objectId": entry.Object, "commitId": commit})
		}
		return collection(items, 0)
	}
	data, err := zipOf(c.repo.git, entries, c.FormValue("zipForUnix") == "true" && c.FormValue("path") == "")
	if err != nil {
		return invalid("The double could not make the zip: %v", err)
	}
	return answer{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/zip"}}, Body: data}
}

func (s *Server) createStatus(c *call) answer {
	commit := c.PathValue("commit")
	if !c.repo.git.HasCommit(commit) {
		return notFound("TF401035: The object %s does not exist.", commit)
	}
	return s.addStatus(c, commit, &c.repo.statuses)
}

func (s *Server) addStatus(c *call, commit string, to *[]Status) answer {
	var sent struct {
		Context                       struct{ Genre, Name string }
		State, Description, TargetURL string
	}
	if !c.decode(&sent) || sent.Context.Name == "" ||
		!slices.Contains([]string{"pending", "succeeded", "failed", "error"}, sent.State) {
		return invalid("The status needs a context with a name, and a state.")
	}
	*to = append(*to, Status{
		Commit: commit, Context: strings.TrimPrefix(sent.Context.Genre+"/"+sent.Context.Name, "/"),
		State: sent.State, Description: sent.Description, URL: sent.TargetURL,
	})
	return answer{Status: http.StatusCreated, Body: object{"id": s.newID(), "state": sent.State}}
}

type commentRequest struct{ Content string }

func (r commentRequest) fits() bool { return r.Content != "" && len([]rune(r.Content)) <= 150_000 }

func (s *Server) createThread(c *call) answer {
	var sent struct {
		Comments []commentRequest
		Status   string
	}
	pull, err := strconv.Atoi(c.PathValue("pull"))
	if err != nil || !c.decode(&sent) || len(sent.Comments) != 1 || !sent.Comments[0].fits() {
		return invalid("A thread needs a comment of at most 150000 characters.")
	}
	thread, text := s.newID(), sent.Comments[0].Content
	c.repo.comments = append(c.repo.comments,
		&Comment{ID: strconv.Itoa(thread) + ".1", PullRequest: pull, Text: text, ThreadStatus: sent.Status})
	return hostapitest.OK(object{"id": thread, "comments": []object{{"id": 1, "content": text}}})
}

func (*Server) listThreads(c *call) answer {
	var all []object
	for _, comment := range c.repo.comments {
		if thread, _, _ := strings.Cut(comment.ID, "."); strconv.Itoa(comment.PullRequest) == c.PathValue("pull") {
			all = append(all, object{"id": json.Number(thread), "comments": []object{
				{"id": 1, "content": comment.Text, "isDeleted": comment.deleted},
			}})
		}
	}
	return collection(all, 0)
}

func (*Server) serveComment(c *call) answer {
	i := slices.IndexFunc(c.repo.comments, func(comment *Comment) bool {
		return comment.ID == c.PathValue("thread")+"."+c.PathValue("comment") &&
			strconv.Itoa(comment.PullRequest) == c.PathValue("pull")
	})
	if i < 0 {
		return notFound("The requested comment was not found.")
	}
	comment := c.repo.comments[i]
	if c.Method == http.MethodPatch {
		var sent commentRequest
		if !c.decode(&sent) || !sent.fits() || comment.deleted {
			return invalid("The comment cannot be updated.")
		}
		comment.Text = sent.Content
	}
	return hostapitest.OK(object{"id": 1, "content": comment.Text, "isDeleted": comment.deleted})
}
