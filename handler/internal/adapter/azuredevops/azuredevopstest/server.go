// Package azuredevopstest is a double for an Azure DevOps organization and its Entra tenant, at the level of HTTP. It
// serves real git repositories and issues workload tokens. It fails the test if a request or one of its own answers
// does not fit the models that Microsoft generates for its SDK.
package azuredevopstest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
)

// The organization's one project, and the account that its credentials act as.
const (
	Project   = "Platform Team"
	ProjectID = "9a0c1ec7-0000-4000-8000-000000000001"
	AccountID = "acc00000-0000-4000-8000-000000000002"
)

type (
	answer = hostapitest.Answer
	object = hostapitest.Object
)

// Options choose how a server behaves.
type Options struct {
	// BuildsHideParameters leaves templateParameters out of builds, so that only the API for pipelines shows them.
	BuildsHideParameters bool
	// Now is [time.Now] if nil.
	Now func() time.Time
}

// Server is one organization. It is an [http.Handler], and safe for concurrent use.
type Server struct {
	*hostapitest.Server
	// OrganizationURL is new for each server, because the SDK keeps an organization's routes for the whole process.
	OrganizationURL string
	OrganizationID  string
	// OnDispatch, if set before the first dispatch, is called for each new run before the dispatch is answered. To
	// execute the pipeline as Azure DevOps would, start a goroutine in it, and call [Server.End] when that is done.
	OnDispatch func(Run)

	t                   testing.TB
	options             Options
	issuer              *authtest.Issuer
	entra               map[int]authtest.Entra
	token, clientSecret string

	mu           sync.Mutex
	lastID       int
	repositories map[string]*Repository
	pipelines    []*Pipeline
	runs         []*Run
	accessTokens map[string]time.Time
	admin        administration
}

// call is a request to the API that has been authorized.
type call struct {
	*http.Request
	repo *Repository
	// started is the run that the call has made.
	started *Run
}

// location is an entry of the list of routes that the SDK asks for first.
type location struct {
	id, area, resource, template string
	version                      int
}

const (
	buildArea = "{project}/_apis/{area}/"
	oneBuild  = buildArea + "builds/{buildId}/"
	gitArea   = "{project}/_apis/{area}/repositories/{repositoryId}"
	oneCommit = "{project}/_apis/{area}/repositories/{repositoryNameOrId}/commits/{commitId}/"
	threads   = gitArea + "/pullRequests/{pullRequestId}/"
)

var locations = append([]location{
	{"00d9565f-ed9c-4a06-9a50-00e7896ccab4", "Location", "ConnectionData", "_apis/{resource}", 1},
	{"dbeaf647-6167-421a-bda9-c9327b25e2e6", "build", "definitions", buildArea + "{resource}/{definitionId}", 7},
	{"0cd358e1-9217-4d94-8269-1c1ee6f93dcf", "build", "builds", buildArea + "{resource}/{buildId}", 7},
	{"8baac422-4c6e-4de5-8532-db96d92acffa", "build", "timeline", oneBuild + "{resource}/{timelineId}", 2},
	{"7859261e-d2e9-4a68-b820-a5d84cc5bb3d", "pipelines", "runs", buildArea + "{pipelineId}/{resource}/{runId}", 1},
	{"53df2d18-29ea-46a9-bee0-933540f80abf", "pipelines", "preview", buildArea + "{pipelineId}/{resource}", 1},
	{"225f7195-f9c7-4d14-ab28-a83f7ff77e1f", "git", "repositories", gitArea, 1},
	{"2d874a60-a811-4f62-9c9f-963a6ea0a55b", "git", "refs", gitArea + "/{resource}/{*filter}", 1},
	{"fb93c0db-47ed-4a31-8c20-47552878fb44", "git", "items", gitArea + "/{resource}/{*path}", 1},
	{"c2570c3b-5b3f-41b8-98bf-5407bfde8d58", "git", "commits", gitArea + "/{resource}/{commitId}", 1},
	{"428dd4fb-fda5-4722-af02-9313b80305da", "git", "statuses", gitArea + "/commits/{commitId}/{resource}", 1},
	{"7cf2abb6-c964-4f7e-9872-f78c66e72e9c", "git", "mergeBases", oneCommit + "{resource}", 1},
	{"ab6e2e5d-a0b7-4153-b64a-a4efe0d49449", "git", "threads", threads + "{resource}/{threadId}", 1},
	{"d43911ee-6958-46b0-a42b-8445b8a0d004", "git", "iterations", threads + "{resource}/{iterationId}", 2},
	{"965a3ec7-5ed8-455a-bdcb-835a5ea7fe7b", "git", "comments", threads + "threads/{threadId}/{resource}/{commentId}", 1},
	{"ea98d07b-3c87-4971-8ede-a613694ffb55", "git", "pushes", gitArea + "/{resource}/{pushId}", 2},
	{"9946fd70-0d40-406e-b686-b4744cbbcc37", "git", "pullRequests", gitArea + "/{resource}/{pullRequestId}", 1},
	{"75cf11c5-979f-4038-a76e-058a06adf2bf", "git", "statuses", threads + "iterations/{iterationId}/{resource}", 1},
}, setupLocations...)

const (
	apis        = " /{project}/_apis/"
	repoPath    = apis + "git/repositories/{repo}"
	pullPath    = repoPath + "/pullRequests/{pull}"
	commentPath = pullPath + "/threads/{thread}/comments/{comment}"
)

var routes = withSetupRoutes(map[string]func(*Server, *call) answer{
	"OPTIONS /_apis":                                 (*Server).listLocations,
	"GET /_apis/ConnectionData":                      (*Server).describeConnection,
	"GET" + apis + "build/definitions/{pipeline}":    (*Server).getDefinition,
	"GET" + apis + "build/builds":                    (*Server).listBuilds,
	"GET" + apis + "build/builds/{run}":              withRun((*Server).getBuild),
	"PATCH" + apis + "build/builds/{run}":            withRun((*Server).updateBuild),
	"GET" + apis + "build/builds/{run}/timeline":     withRun((*Server).getTimeline),
	"POST" + apis + "pipelines/{pipeline}/runs":      (*Server).runPipeline,
	"POST" + apis + "pipelines/{pipeline}/preview":   (*Server).runPipeline,
	"GET" + apis + "pipelines/{pipeline}/runs/{run}": withRun((*Server).getRun),
	"GET" + repoPath:                                 (*Server).getRepository,
	"GET" + repoPath + "/refs":                       (*Server).listRefs,
	"GET" + repoPath + "/items":                      (*Server).getItems,
	"GET" + repoPath + "/commits":                    (*Server).listCommits,
	"POST" + repoPath + "/commits/{commit}/statuses": (*Server).createStatus,
	"GET" + pullPath + "/iterations":                 (*Server).listIterations,
	"GET" + pullPath + "/threads":                    (*Server).listThreads,
	"POST" + pullPath + "/threads":                   (*Server).createThread,
	"GET" + commentPath:                              (*Server).serveComment,
	"PATCH" + commentPath:                            (*Server).serveComment,

	"GET" + repoPath + "/commits/{commit}/mergeBases":      (*Server).listMergeBases,
	"GET" + repoPath + "/pushes":                           (*Server).listPushes,
	"GET" + repoPath + "/pullRequests":                     (*Server).listPullRequests,
	"GET" + pullPath:                                       (*Server).getPullRequest,
	"POST" + pullPath + "/iterations/{iteration}/statuses": (*Server).createIterationStatus,
})

// New starts an organization with one project and no repositories, which stops with the test.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	if options.Now == nil {
		options.Now = time.Now
	}
	id := uuid.NewString()
	base := "dev.azure.com/example-" + id[:8]
	s := &Server{
		Server: hostapitest.NewServer(t, options.Now), OrganizationURL: "https://" + base, OrganizationID: id,
		t: t, options: options, token: rand.Text(), clientSecret: rand.Text(),
		repositories: map[string]*Repository{}, accessTokens: map[string]time.Time{},
	}
	s.issuer = s.Issuers.Issuer("https://vstoken.dev.azure.com/" + id)
	for pattern, serve := range routes {
		s.Route(strings.Replace(pattern, " ", " "+base, 1), func(r *http.Request) answer {
			c := &call{Request: r}
			a := s.validated(pattern, c, serve)
			if c.started != nil && s.OnDispatch != nil {
				s.OnDispatch(*c.started)
			}
			return a
		})
	}
	s.Route("GET vssps."+base+"/_apis/identities", func(r *http.Request) answer {
		return s.validated(identitiesRoute, &call{Request: r}, (*Server).searchIdentities)
	})
	s.Route(base+"/", func(r *http.Request) answer {
		t.Errorf("the Azure DevOps double has no route for %s %s", r.Method, r.URL)
		return notFound("The controller for the path was not found.")
	})
	s.Route("POST /"+ProjectID+"/_apis/distributedtask/hubs/build/plans/{plan}/jobs/{run}/oidctoken", s.issueWorkloadToken)
	s.addEntra()
	return s
}

var versionPattern = regexp.MustCompile(`api-version=7\.1(-preview\.\d)?$`)

func (s *Server) serve(serve func(*Server, *call) answer, c *call) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	project, name := c.PathValue("project"), c.PathValue("repo")
	c.repo = s.repositories[strings.ToLower(name)]
	switch {
	case !s.accepts(c.Request) && c.Header.Get("X-TFS-FedAuthRedirect") == "Suppress":
		return answer{Status: http.StatusUnauthorized}
	case !s.accepts(c.Request):
		return SignInPage()
	case c.Method != http.MethodOptions && !versionPattern.MatchString(c.Header.Get("Accept")) &&
		!versionPattern.MatchString("api-version="+c.URL.Query().Get("api-version")):
		return invalid("No api-version was supplied for the request.")
	case project != "" && project != ProjectID && !strings.EqualFold(project, Project):
		return notFound("TF200016: The following project does not exist: %s.", project)
	case name != "" && c.repo == nil:
		return notFound("TF401019: The Git repository with name or identifier %s does not exist.", name)
	}
	return serve(s, c)
}

// SignInPage returns what a bad credential can get instead of a 401. Inject it with a [hostapitest.Fault].
func SignInPage() hostapitest.Answer {
	return answer{
		Status: http.StatusNonAuthoritativeInfo, Header: http.Header{"Content-Type": {"text/html; charset=utf-8"}},
		Body: []byte("<!DOCTYPE html><html><head><title>Azure DevOps Services | Sign In</title></head></html>"),
	}
}

func (*Server) listLocations(*call) answer {
	var list []object
	for _, l := range locations {
		list = append(list, object{
			"id": l.id, "area": l.area, "resourceName": l.resource, "routeTemplate": l.template,
			"resourceVersion": l.version, "minVersion": "1.0", "maxVersion": "7.2", "releasedVersion": "7.1",
		})
	}
	return collection(list, 0)
}

func (s *Server) describeConnection(*call) answer {
	return hostapitest.OK(object{"instanceId": s.OrganizationID, "authenticatedUser": object{"id": AccountID}})
}

func (s *Server) newID() int {
	s.lastID++
	return s.lastID
}

func (c *call) decode(into any) bool { return json.NewDecoder(c.Body).Decode(into) == nil }

func collection(page []object, next int) answer {
	a := hostapitest.OK(object{"count": len(page), "value": append([]object{}, page...)})
	if next > 0 {
		a.Header = http.Header{"X-Ms-Continuationtoken": {fmt.Sprint(next)}}
	}
	return a
}

func notFound(format string, args ...any) answer {
	return hostapitest.Refusal(http.StatusNotFound, fmt.Sprintf(format, args...))
}

func invalid(format string, args ...any) answer {
	return hostapitest.Refusal(http.StatusBadRequest, fmt.Sprintf(format, args...))
}
