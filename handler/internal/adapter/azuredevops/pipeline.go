package azuredevops

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/build"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// pipeline is a runner's pipeline as its connection reaches it. Once it is prepared, calls name its project by id.
type pipeline struct {
	*session
	dispatch.Pipeline
}

func errNoPipeline() error {
	return problem.InField("pipeline", "a runner of kind azure-devops needs this")
}

func (c *Client) pipeline(ctx context.Context, tenant string, d dispatch.Definition) (pipeline, error) {
	if d.Pipeline == nil {
		return pipeline{}, errNoPipeline()
	}
	s, err := c.sessions.Open(ctx, tenant, d.Connection)
	return pipeline{s, *d.Pipeline}, err
}

func (p pipeline) String() string {
	return fmt.Sprintf("pipeline %d of the project %q", p.ID, p.Project)
}

func (p pipeline) ref() string { return "refs/heads/" + p.Branch }

func (p pipeline) read(ctx context.Context, project string) (*build.BuildDefinition, error) {
	found, err := p.builds.GetDefinition(ctx, build.GetDefinitionArgs{Project: &project, DefinitionId: &p.ID})
	if err == nil && (value(found.Project).Id == nil || value(found.Repository).Id == nil) {
		err = errIncomplete
	}
	return found, p.Explain(err, "read "+p.String(), needsBuilds)
}

// Prepare implements [dispatch.Platform].
func (c *Client) Prepare(ctx context.Context, tenant string, definition *dispatch.Definition) error {
	p, err := c.pipeline(ctx, tenant, *definition)
	if err != nil {
		return err
	}
	if err := checkPipeline(p.Pipeline); err != nil {
		return err
	}
	p.OrganizationID, _, err = p.signIn(ctx)
	if err != nil {
		return err
	}
	found, err := p.read(ctx, p.Project)
	if err != nil {
		return err
	}
	if process, _ := found.Process.(map[string]any); process["yamlFilename"] == nil {
		return hostapi.Misconfigured("Plangate needs a YAML pipeline, and %s is a classic one. Create another.", p)
	}
	p.Branch = strings.TrimPrefix(cmp.Or(p.Branch, value(found.Repository.DefaultBranch)), "refs/heads/")
	if p.Branch == "" {
		return problem.InField("pipeline.branch", "the pipeline has no default branch; name one")
	}
	p.ProjectID, p.RepositoryID = found.Project.Id.String(), *found.Repository.Id
	p.Issuer = cmp.Or(p.Issuer, "https://vstoken.dev.azure.com/"+p.OrganizationID)
	if i := p.Identity; i != nil {
		// Tokens spell their ids in lower case.
		p.Identity = &dispatch.EntraIdentity{
			TenantID: strings.ToLower(i.TenantID), ObjectID: strings.ToLower(i.ObjectID), Audience: i.Audience,
		}
	}
	definition.Pipeline = &p.Pipeline
	return nil
}

func checkPipeline(p dispatch.Pipeline) error {
	var faults problem.Fields
	if !isName(p.Project) {
		faults.Add("pipeline.project", "give the project's name or id")
	}
	if p.ID < 1 {
		faults.Add("pipeline.id", "give the number after definitionId= in the address of the pipeline's page")
	}
	if p.Branch != "" {
		source.CheckRef("pipeline.branch", p.Branch, &faults)
	}
	if err := auth.CheckIssuerURL(p.Issuer); p.Issuer != "" && err != nil {
		faults.Add("pipeline.issuer", "%s", err)
	}
	if i := p.Identity; i != nil {
		if !isGUID(i.TenantID) {
			faults.Add("pipeline.identity.tenant_id", "give the GUID of the Entra tenant")
		}
		if !isGUID(i.ObjectID) {
			faults.Add("pipeline.identity.object_id", "give the GUID of the service principal, not of its application")
		}
		if i.Audience == "" {
			faults.Add("pipeline.identity.audience", "give the aud claim of the identity's tokens, such as api://plangate")
		}
	}
	return faults.Err()
}

func isGUID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && strings.EqualFold(id.String(), text)
}
