package inventory

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/cloudid"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

const (
	// guardrail names the findings about objects that another deployment manages too.
	guardrail = "shared-object"

	parallelLookups = 16
	// maxNamed is for how many findings of one plan the other deployments are remembered.
	maxNamed = 100
)

var verbs = map[plan.Action]string{
	plan.Import: "imports", plan.Update: "changes", plan.Replace: "replaces", plan.Delete: "deletes",
}

// Conflicts returns a finding for each object that a plan touches and another deployment manages. The findings do not
// name the others, because they are shown to everyone who may see this deployment. The map has their ids, by finding.
func (s *Service) Conflicts(
	ctx context.Context, d deployment.Record, p *plan.Plan,
) (findings []rules.Finding, others map[string][]string, _ error) {
	objects := p.ExistingObjects()
	owners := make([][]string, len(objects))
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for i, object := range objects {
		if id := cloudid.Of(object.Values); id != "" {
			group.Go(func() (err error) {
				owners[i], err = s.otherOwners(ctx, d, id, object.Type)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	others = map[string][]string{}
	for i, object := range objects {
		if len(owners[i]) == 0 {
			continue
		}
		finding := rules.Finding{
			Guardrail: guardrail, Level: rules.Review, Address: object.Address,
			Message: fmt.Sprintf("This plan %s `%s`, which another deployment manages too. Each would undo the other's "+
				"changes, so have one of them forget the object.", verbs[object.Action], cloudid.Of(object.Values)),
		}.WithID()
		findings = append(findings, finding)
		if len(others) < maxNamed {
			others[finding.ID] = owners[i]
		}
	}
	return findings, others, nil
}

// otherOwners compares the types too, because a resource such as one of azurerm's associations has its parent's id.
func (s *Service) otherOwners(ctx context.Context, d deployment.Record, id, kind string) (ids []string, _ error) {
	entries, err := s.withID(ctx, d.Tenant, cloudid.Key(id))
	for _, e := range entries {
		if e.Deployment.ID != d.ID && e.Type == kind && !slices.Contains(ids, e.Deployment.ID) {
			ids = append(ids, e.Deployment.ID)
		}
	}
	return ids, err
}

// NameOthers adds to the findings of [Service.Conflicts] the names of those other deployments that a caller may see.
func (s *Service) NameOthers(
	ctx context.Context, caller access.Caller, findings []rules.Finding, others map[string][]string,
) error {
	for i, finding := range findings {
		for _, id := range others[finding.ID] {
			other, err := s.Operations.Deployments.ByID(ctx, caller.Tenant, id)
			if err != nil {
				return err
			}
			if other.Authorize(caller, access.Viewer) == nil {
				findings[i].Message += fmt.Sprintf(" The other is %s, in %s.", other.Name, other.Environment)
			}
		}
	}
	return nil
}
