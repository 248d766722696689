// Package githubtest is a double for GitHub at the level of HTTP. It serves real git repositories, issues workload
// tokens, and fails the test if a request or one of its own answers departs from GitHub's OpenAPI description.
package githubtest

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
)

type (
	answer = hostapitest.Answer
	object = hostapitest.Object
)

// Options choose which kind of GitHub the server imitates.
type Options struct {
	// Host is github.com if empty. A name below ghe.com is GHE.com, and any other an Enterprise Server.
	Host string
	// NoRunDetails makes the server reject a request for the id of a dispatched run, as Enterprise Server 3.19 does.
	NoRunDetails bool
	// MaxTreeEntries is the length at which a tree listing is truncated. The default is GitHub's 100,000.
	MaxTreeEntries int
	// Now is [time.Now] if nil.
	Now func() time.Time
}

// Server is one GitHub. It is an [http.Handler], and safe for concurrent use.
type Server struct {
	*hostapitest.Server
	// OnDispatch, if set before the first dispatch, is called for each new run before the dispatch is answered. To
	// execute the workflow as GitHub would, start a goroutine in it, and call [Server.End] when that is done.
	OnDispatch func(Run)

	t       testing.TB
	options Options
	api     string
	issuer  *authtest.Issuer
	// token is the personal access token.
	token string

	mu           sync.Mutex
	lastID       int64
	repositories map[string]*Repository
	runs         []*Run
	installed    map[string]time.Time
	withheld     map[Permission]bool
	admin        administration
	// subjectKeys is the subject template of every organization.
	subjectKeys atomic.Pointer[[]string]
}

// call is a request to the API that has been validated and authorized.
type call struct {
	*http.Request
	repo *Repository
	body []byte
	// started is the run that the call has made.
	started *Run
}

type route struct {
	pattern string
	needs   Permission
	serve   func(*Server, *call) answer
}

const repoPath = "/repos/{owner}/{repo}"

// routes spells its paths as the OpenAPI description does.
var routes = append([]route{
	{"POST /app/installations/{installation_id}/access_tokens", asApp, (*Server).issueInstallationToken},
	{"GET /user", asUser, (*Server).getUser},
	{"GET /users/{username}", asUser, (*Server).findUser},
	{"GET " + repoPath + "/activity", Contents, (*Server).listActivity},
	{"GET " + repoPath + "/pulls", PullRequests, (*Server).listPulls},
	{"GET " + repoPath, Metadata, (*Server).getRepository},
	{"GET " + repoPath + "/actions/workflows/{workflow_id}", ReadActions, (*Server).getWorkflow},
	{"POST " + repoPath + "/actions/workflows/{workflow_id}/dispatches", WriteActions, (*Server).dispatch},
	{"GET " + repoPath + "/actions/workflows/{workflow_id}/runs", ReadActions, (*Server).listRuns},
	{"GET " + repoPath + "/actions/runs/{run_id}", ReadActions, (*Server).getRun},
	{"POST " + repoPath + "/actions/runs/{run_id}/cancel", WriteActions, (*Server).cancelRun},
	{"GET " + repoPath + "/actions/oidc/customization/sub", ReadActions, (*Server).getSubjectTemplate},
	{"GET /orgs/{org}/actions/oidc/customization/sub", asUser, (*Server).getOrganizationTemplate},
	{"GET " + repoPath + "/contents/{path...}", Contents, (*Server).getContent},
	{"GET " + repoPath + "/commits", Contents, (*Server).listCommits},
	{"GET " + repoPath + "/commits/{ref}", Contents, (*Server).getCommit},
	{"GET " + repoPath + "/compare/{basehead}", Contents, (*Server).compareCommits},
	{"GET " + repoPath + "/git/blobs/{file_sha}", Contents, (*Server).getBlob},
	{"GET " + repoPath + "/git/trees/{tree_sha}", Contents, (*Server).getTree},
	{"GET " + repoPath + "/git/ref/{ref...}", Contents, (*Server).getRef},
	{"GET " + repoPath + "/git/tags/{tag_sha}", Contents, (*Server).getTag},
	{"GET " + repoPath + "/tags", Metadata, (*Server).listTags},
	{"GET " + repoPath + "/tarball/{ref}", Contents, (*Server).linkTarball},
	{"POST " + repoPath + "/statuses/{sha}", Statuses, (*Server).createStatus},
	{"GET " + repoPath + "/issues/{issue_number}/comments", PullRequests, (*Server).listComments},
	{"POST " + repoPath + "/issues/{issue_number}/comments", PullRequests, (*Server).createComment},
	{"PATCH " + repoPath + "/issues/comments/{comment_id}", PullRequests, (*Server).editComment},
}, setupRoutes...)

// New starts a GitHub without repositories, which stops with the test.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	options.Host = cmp.Or(options.Host, "github.com")
	if options.Now == nil {
		options.Now = time.Now
	}
	options.MaxTreeEntries = cmp.Or(options.MaxTreeEntries, 100_000)
	s := &Server{
		Server: hostapitest.NewServer(t, options.Now), t: t, options: options, token: "ghp_" + rand.Text(),
		lastID: 5_000_000_000, repositories: map[string]*Repository{}, installed: map[string]time.Time{},
		withheld: map[Permission]bool{},
	}
	switch host := options.Host; {
	case host == "github.com":
		s.api, s.issuer = "api."+host, s.Issuers.Issuer("https://token.actions.githubusercontent.com")
	case strings.HasSuffix(host, ".ghe.com"):
		s.api, s.issuer = "api."+host, s.Issuers.Issuer("https://token.actions."+host)
	default:
		s.api, s.issuer = host+"/api/v3", s.Issuers.Issuer("https://"+host+"/_services/token")
	}
	described := loadDescription(t)
	for _, r := range routes {
		s.Route(strings.Replace(r.pattern, " ", " "+s.api, 1), s.handler(r, described.operation(r.pattern)))
	}
	s.Route(s.api+"/", func(r *http.Request) answer {
		t.Errorf("the GitHub double has no route for %s %s", r.Method, r.URL)
		return notFound()
	})
	s.Route("GET codeload."+options.Host+"/{owner}/{repo}/legacy.tar.gz/{ref}", s.download)
	s.Route("GET /_apis/distributedtask/hubs/build/plans/{plan}/jobs/{run}/idtoken", s.issueWorkloadToken)
	s.addAppPages()
	return s
}

func (s *Server) handler(r route, op operation) func(*http.Request) answer {
	return func(request *http.Request) answer {
		body, err := op.checkRequest(request)
		if err != nil {
			s.t.Errorf("%s %s departs from GitHub's description: %v", request.Method, request.URL, err)
			return hostapitest.Refusal(http.StatusBadRequest, "Invalid request.")
		}
		c := &call{Request: request, body: body}
		a := s.serve(r, c)
		a.Body, err = op.checkAnswer(request, a)
		if err != nil {
			s.t.Errorf("the answer to %s %s departs from GitHub's description: %v", request.Method, request.URL, err)
		}
		if c.started != nil && s.OnDispatch != nil {
			s.OnDispatch(*c.started)
		}
		return a
	}
}

func (s *Server) serve(r route, c *call) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.needs == asApp || r.needs == asUser {
		return r.serve(s, c)
	}
	c.repo = s.repositoryOf(c.Request)
	switch {
	case !s.accepts(bearer(c.Request)):
		return hostapitest.Refusal(http.StatusUnauthorized, "Bad credentials")
	case c.repo == nil:
		return notFound()
	case s.withheld[r.needs]:
		return hostapitest.Refusal(http.StatusForbidden, "Resource not accessible by integration")
	}
	return r.serve(s, c)
}

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

func notFound() answer { return hostapitest.Refusal(http.StatusNotFound, "Not Found") }

func invalid(message string) answer {
	return hostapitest.Refusal(http.StatusUnprocessableEntity, message)
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}
