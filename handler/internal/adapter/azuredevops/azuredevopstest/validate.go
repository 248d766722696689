package azuredevopstest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/build"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/core"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/git"
	ims "github.com/microsoft/azure-devops-go-api/azuredevops/v7/identity"
	lookup "github.com/microsoft/azure-devops-go-api/azuredevops/v7/location"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/pipelinepermissions"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/pipelines"
	policies "github.com/microsoft/azure-devops-go-api/azuredevops/v7/policy"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/serviceendpoint"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/servicehooks"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/taskagent"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
)

const identitiesRoute = "GET /_apis/identities"

// model checks the JSON of a route. Microsoft publishes its OpenAPI descriptions in no package, so the checks use the
// models that it generates from the same contracts. request is nil for a route that takes no body.
type model struct{ request, answer func([]byte) error }

// list is the form in which Azure DevOps sends every list.
type list[T any] struct {
	Count int
	Value []T
}

// models is keyed like routes.
var models = map[string]model{
	identitiesRoute:                                  {nil, fits[list[ims.Identity]]},
	"GET /_apis/ConnectionData":                      {nil, fits[lookup.ConnectionData]},
	"GET" + apis + "build/definitions/{pipeline}":    {nil, fits[build.BuildDefinition]},
	"GET" + apis + "build/builds":                    {nil, fits[list[build.Build]]},
	"GET" + apis + "build/builds/{run}":              {nil, fits[build.Build]},
	"PATCH" + apis + "build/builds/{run}":            {fits[build.Build], fits[build.Build]},
	"GET" + apis + "build/builds/{run}/timeline":     {nil, fits[build.Timeline]},
	"POST" + apis + "pipelines/{pipeline}/runs":      {fits[pipelines.RunPipelineParameters], fits[pipelines.Run]},
	"POST" + apis + "pipelines/{pipeline}/preview":   {fits[pipelines.RunPipelineParameters], fits[pipelines.PreviewRun]},
	"GET" + apis + "pipelines/{pipeline}/runs/{run}": {nil, fits[pipelines.Run]},

	"GET" + repoPath:                                 {nil, fits[git.GitRepository]},
	"GET" + repoPath + "/refs":                       {nil, fits[list[git.GitRef]]},
	"GET" + repoPath + "/items":                      {nil, fitsOneOrList[git.GitItem]},
	"GET" + repoPath + "/commits":                    {nil, fits[list[git.GitCommitRef]]},
	"GET" + repoPath + "/pushes":                     {nil, fits[list[git.GitPush]]},
	"POST" + repoPath + "/commits/{commit}/statuses": {fits[git.GitStatus], fits[git.GitStatus]},

	"GET" + repoPath + "/commits/{commit}/mergeBases": {nil, fits[list[git.GitCommitRef]]},

	"GET" + repoPath + "/pullRequests": {nil, fits[list[git.GitPullRequest]]},
	"GET" + pullPath:                   {nil, fits[git.GitPullRequest]},
	"GET" + pullPath + "/iterations":   {nil, fits[list[git.GitPullRequestIteration]]},
	"GET" + pullPath + "/threads":      {nil, fits[list[git.GitPullRequestCommentThread]]},
	"POST" + pullPath + "/threads":     {fits[git.GitPullRequestCommentThread], fits[git.GitPullRequestCommentThread]},
	"GET" + commentPath:                {nil, fits[git.Comment]},
	"PATCH" + commentPath:              {fits[git.Comment], fits[git.Comment]},

	"POST" + pullPath + "/iterations/{iteration}/statuses": {
		fits[git.GitPullRequestStatus], fits[git.GitPullRequestStatus],
	},

	// The routes for checks are missing here, because the model of a check lacks its settings.
	"GET /_apis/projects/{project}":            {nil, fits[core.TeamProject]},
	"POST" + apis + "git/repositories":         {fits[git.GitRepositoryCreateOptions], fits[git.GitRepository]},
	"POST" + repoPath + "/pushes":              {fits[git.GitPush], fits[git.GitPush]},
	"GET" + apis + "git/policy/configurations": {nil, fits[list[policies.PolicyConfiguration]]},
	"POST" + apis + "policy/configurations":    both[policies.PolicyConfiguration](),
	"GET" + apis + "build/generalsettings":     {nil, fits[build.PipelineGeneralSettings]},
	"PATCH" + apis + "build/generalsettings":   both[build.PipelineGeneralSettings](),
	"GET" + apis + "build/definitions":         {nil, fits[list[build.BuildDefinitionReference]]},
	"POST" + apis + "build/definitions":        both[build.BuildDefinition](),
	"GET" + apis + "serviceendpoint/endpoints": {nil, fits[list[serviceendpoint.ServiceEndpoint]]},
	"POST /_apis/serviceendpoint/endpoints":    both[serviceendpoint.ServiceEndpoint](),
	"GET" + apis + "distributedtask/queues":    {nil, fits[list[taskagent.TaskAgentQueue]]},
	"GET /_apis/hooks/subscriptions":           {nil, fits[list[servicehooks.Subscription]]},
	"POST /_apis/hooks/subscriptions":          both[servicehooks.Subscription](),

	"PATCH" + permissionsPath + "endpoint/{resource}": both[pipelinepermissions.ResourcePipelinePermissions](),
	"PATCH" + permissionsPath + "queue/{resource}":    both[pipelinepermissions.ResourcePipelinePermissions](),
}

// both is the model of a route whose request and answer have the same type.
func both[Model any]() model { return model{fits[Model], fits[Model]} }

func fitsOneOrList[Model any](data []byte) error {
	if fits[Model](data) == nil {
		return nil
	}
	return fits[list[Model]](data)
}

// fits refuses JSON with a property that the model lacks, or with a value of another type.
func fits[Model any](data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(new(Model))
}

// validated serves a call, and fails the test if the request or a successful answer does not fit the route's model.
func (s *Server) validated(pattern string, c *call, serve func(*Server, *call) answer) answer {
	m := models[pattern]
	if m.request != nil {
		body, _ := io.ReadAll(c.Body) // A body that is cut short does not fit.
		c.Body = io.NopCloser(bytes.NewReader(body))
		if err := m.request(body); err != nil {
			s.t.Errorf("%s %s departs from Microsoft's model: %v", c.Method, c.URL, err)
		}
	}
	a := s.serve(serve, c)
	_, isRaw := a.Body.([]byte)
	if m.answer != nil && a.Body != nil && !isRaw && a.Status < http.StatusMultipleChoices {
		if err := m.answer(hostapitest.Marshal(a.Body)); err != nil {
			s.t.Errorf("the answer to %s %s departs from Microsoft's model: %v", c.Method, c.URL, err)
		}
	}
	return a
}
